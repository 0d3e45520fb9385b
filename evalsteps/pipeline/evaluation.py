"""An evaluation: named models on a population. It becomes a study once the table's classes are known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from evalsteps.baselines.by_task import (
    baselines_for,
)
from evalsteps.campaigns.trials.arms import Arms
from evalsteps.campaigns.trials.controls import ControlWeights
from evalsteps.config import Gate, Model, roles
from evalsteps.config.campaign import NO_CAPS
from evalsteps.config.sections import Baseline
from evalsteps.config.trial import Trial
from evalsteps.engine.sides import SHARED, Side
from evalsteps.engine.study import Baselines, Study
from evalsteps.metrics import Catalog, Metric, Need
from evalsteps.metrics.base import OF_ANALYSES
from evalsteps.metrics.built_in.money import TREATED
from evalsteps.metrics.built_in.realised import realised
from evalsteps.metrics.built_in.trial import OUTCOME, TREATMENT, effect
from evalsteps.policies.models import ModelSide, RuleSide
from evalsteps.policies.policy import policy_of
from evalsteps.policies.pricing import Pricing
from evalsteps.result import leading
from evalsteps.result.rows import CHAMPION, DIFFERENCE, MODEL
from evalsteps.table import Population, Selection

_READ_BY_NOTES = (leading.ROWS, leading.PREVALENCE, leading.COST, leading.SAVINGS_SHARE)


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    population: Population
    catalog: Catalog
    models: Mapping[str, Model]
    needs_met: Mapping[str, set[Need]]  # by model
    gates: Sequence[Gate]
    pricing: Pricing | None
    baselines: Sequence[Baseline]
    exact: bool
    trial: Trial | None
    lacks_value: bool
    is_lean: bool = False  # of the default metrics, it has only those that gates name or notes read

    def study(self, selection: Selection, labels_are_due: bool = True, waiting: int = 0) -> Study:
        """Without a label, or before any is due, the study has only the figures that need none.

        `waiting` are the rows of the data's trial whose outcomes are not due yet.
        """
        classes = selection.reader.classes.names
        sides = self._sides()
        is_waiting = not labels_are_due and self.population.source != "reference"
        has_labels = roles.LABEL in self.population.roles and not is_waiting
        controls = self._controls(selection, sides) if not is_waiting else None
        wanted = self._metrics(classes)  # declared once, so that both models have the same sums
        if controls:
            own = {metric.name: metric for metric in realised(controls.arms.treated)}
            wanted = [own.get(each.name, each) if each.is_of_trial else each for each in wanted]
            wanted += self._effects(controls, selection)
        wanted = [metric for metric in wanted if self._can_measure(metric, has_labels, controls is not None)]
        metrics = {
            name: [each for each in wanted if each.needs in self.needs_met[name] - OF_ANALYSES] for name in sides
        }
        has_baselines = has_labels and self.models and not self.population.only_explains
        return Study(
            population=self.population,
            sides=sides,
            metrics=metrics,
            differences={DIFFERENCE: (MODEL, CHAMPION)} if CHAMPION in sides else {},
            outputs=self.models,
            pricing=self.pricing,
            baselines=self._baselines(classes, metrics[MODEL]) if has_baselines else Baselines(),
            controls=controls,
            more_sums=controls.sums() if controls else {},
            waiting=waiting if controls and self.population.source != "reference" else 0,
            exact=self.exact,
            has_labels=has_labels,
        )

    def _sides(self) -> dict[str, Side]:
        if not self.models:  # a trial alone
            return {MODEL: SHARED}
        caps, has_policy = self.pricing.caps if self.pricing else NO_CAPS, self.catalog.task.has_policy
        sides = {
            name: ModelSide(name, policy_of(name, model, caps) if has_policy else None)
            for name, model in self.models.items()
        }
        champion = sides.get(CHAMPION)
        return {name: side if side is champion else replace(side, rival=champion) for name, side in sides.items()}

    def _metrics(self, classes: Sequence[str]) -> list[Metric]:
        """The defaults, those that gates name, and the loss of each quantile that the model forecasts."""
        gated = [self._measured(gate.metric) for gate in self.gates]
        if MODEL in self.models and not self.is_lean:
            gated += [self.catalog.find(f"pinball@{share}") for share in self.models[MODEL].quantiles or ()]
        wanted = {metric.name: metric for metric in self.catalog.defaults(classes)}
        if self.is_lean:
            kept = {*_READ_BY_NOTES, self.catalog.task.plain_metric, *(metric.name for metric in gated)}
            families = {metric.family for metric in gated if metric.of_class}
            wanted = {name: each for name, each in wanted.items() if name in kept or each.family in families}
        wanted |= {metric.name: metric for metric in gated if metric.of_class is None and metric.name not in wanted}
        return list(wanted.values())

    def _measured(self, name: str) -> Metric:
        """For an estimate, the metric itself. In the reference it takes the estimate's name, which gates look for."""
        metric = self.catalog.find(name)
        if metric.estimate_of is None:
            return metric
        measured = self.catalog.find(metric.estimate_of)
        return replace(measured, name=name) if self.population.source == "reference" else measured

    def _can_measure(self, metric: Metric, has_labels: bool, has_trial: bool) -> bool:
        if metric.is_of_trial:
            return has_trial
        if self.lacks_value and metric.basis == "projected" and metric.needs_labels:
            return False
        return has_labels or not metric.reads_labels

    def _controls(self, selection: Selection, sides: Mapping[str, Side]) -> ControlWeights | None:
        given, models = selection.reader.columns.roles, {name: sides[name] for name in self.models}
        if self.trial and selection.groups and (OUTCOME in given or roles.LABEL in self.population.roles):
            offers = self.pricing.offers if self.pricing else ()
            arms = Arms.of(self.trial, selection, models.get(MODEL), bool(models or self.pricing), offers)
        elif TREATED in given and roles.LABEL in self.population.roles:
            arms = Arms(model=models[MODEL])
        else:
            return None
        columns = selection.reader.columns
        after_the_fact = columns.names([roles.LABEL, *roles.OF_A_TRIAL])
        return ControlWeights(
            arms=arms,
            models=models,
            rules=tuple(RuleSide(baseline.name) for baseline in self.baselines if baseline.rule),
            pricing=self.pricing,
            after_the_fact=tuple(
                column
                for cut in self.population.cuts
                for column in cut.columns
                if after_the_fact & columns.names([roles.slice_key(column)])
            ),
        )

    def _effects(self, controls: ControlWeights, selection: Selection) -> list[Metric]:
        of_outcome = OUTCOME in selection.reader.columns.roles
        treated = enumerate(controls.arms.names[1:], TREATMENT)
        return [effect(f"effect[{name}]", name, arm, of_outcome) for arm, name in treated]

    def _baselines(self, classes: tuple[str, ...], metrics: Sequence[Metric]) -> Baselines:
        pricing = None if self.lacks_value else self.pricing
        return baselines_for(self.catalog.task, self.baselines, pricing, classes, metrics)
