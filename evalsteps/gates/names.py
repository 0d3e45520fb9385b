"""Whether two names mean the same metric or baseline: a config, the data and an earlier run may each spell a class."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from evalsteps.metrics import Catalog, Metric
from evalsteps.support.spellings import LabelRule
from evalsteps.tasks import ALWAYS


@dataclass(frozen=True)
class Names:
    catalog: Catalog
    rule: LabelRule
    _identities: dict[str, Hashable] = field(default_factory=dict)

    def is_metric(self, name: str, metric: Metric) -> bool:
        return self._identity(name) == self._identity(metric.name)

    def is_baseline(self, name: str, other: str) -> bool:
        if self.catalog.task.has_named_classes and name.startswith(ALWAYS) and other.startswith(ALWAYS):
            return self.rule.key(name.removeprefix(ALWAYS)) == self.rule.key(other.removeprefix(ALWAYS))
        return name == other

    def _identity(self, name: str) -> Hashable:
        if name not in self._identities:
            self._identities[name] = self._look_up(name)
        return self._identities[name]

    def _look_up(self, name: str) -> Hashable:
        try:
            metric = self.catalog.find(name)
        except LookupError:  # an earlier run may have been of another task
            return name
        if metric.of_class is not None:
            return metric.family, self.rule.key(metric.of_class)
        return name if metric.parameter is None else (metric.family, metric.parameter)
