"""Runs whose config names a label, and whose rows have none."""

import datetime
from dataclasses import dataclass

from evalsteps.config.roles import LABEL
from evalsteps.sources import Dataset
from evalsteps.table.classes import Classes, count_spellings
from evalsteps.table.columns import lazy_batches_of
from evalsteps.table.population import TableSpec


@dataclass(frozen=True, kw_only=True)
class NoLabels:
    cause: str  # ends a sentence
    due: datetime.date | None  # when labels become required, if that is still to come
    columns: frozenset[str]  # the names that the label goes by


def has_any_label(spec: TableSpec, dataset: Dataset) -> bool:
    """A cell that cannot be read counts, so that validation gets to refuse it. As a rule the first batch tells."""
    rule, settings = spec.label_rule, spec.classes
    columns = spec.columns([LABEL], dataset)
    key = Classes(binary=bool(settings and settings.is_binary), rule=rule).key
    named = filter(None, (settings.positive, *settings.declared, *settings.priced)) if settings else ()
    classes = set(map(key, named))  # NA is no missing label where it is one of these
    for lazy_batch in lazy_batches_of(dataset):
        parsed = columns.read(lazy_batch, [LABEL])
        texts = count_spellings(parsed.frame[LABEL].drop_nulls())
        if parsed.unreadable or any(key(text) in classes or not rule.is_missing(text) for text in texts):
            return True
    return False
