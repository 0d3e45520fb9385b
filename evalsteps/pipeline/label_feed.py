"""When a run goes on without its labels: before they are due, and where `min_label_coverage` asks for none."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from evalsteps.config import Config
from evalsteps.config.roles import LABEL
from evalsteps.result import Note
from evalsteps.sources import Dataset
from evalsteps.support.bad_data import BadData
from evalsteps.support.errors import TransientError
from evalsteps.table import Masked, TableSpec
from evalsteps.table.no_labels import NoLabels, has_any_label

# The problems of a source that has nothing in it. Anything else may hide labels, or be a mistake in the config.
_NOTHING_THERE = frozenset({"missing_file", "no_files", "no_rows"})
_DOWN = _NOTHING_THERE | {"missing_bucket"}


class LabelsUnreachable(TransientError):
    """The run can go on without them, once it has been given its retries."""


@dataclass(frozen=True, kw_only=True)
class LabelFeed:
    due: datetime.date | None = None  # labels.first_due, if that is still to come
    may_be_down: bool = False
    columns: frozenset[str] = frozenset()

    @classmethod
    def of(cls, config: Config, spec: TableSpec, as_of: datetime.date) -> Self:
        if config.data.label is None:
            return cls()
        first_due = config.labels.first_due if config.labels else None
        sources = spec.names([LABEL])
        return cls(
            due=first_due if first_due and as_of < first_due else None,
            may_be_down=config.data.min_label_coverage == 0,
            # Of several columns that a label is derived from, some may be the predictions' own.
            columns=frozenset({config.data.label, *(sources if len(sources) == 1 else ())}),
        )

    @property
    def may_be_empty(self) -> bool:
        return self.due is not None or self.may_be_down

    def empty(self, cause: str) -> NoLabels:
        return NoLabels(cause=cause if cause.endswith((".", "?")) else f"{cause}.", due=self.due, columns=self.columns)

    def down(self, cause: str) -> NoLabels:
        """Why there are no labels during an outage. Some may exist unseen, so young rows do not excuse their lack."""
        return replace(self.empty(cause), due=None)

    def after(self, error: BadData) -> NoLabels | None:
        """Why there are no labels after this fault of their source, or None if the run cannot go on."""
        codes, cause = {problem.code for problem in error.problems}, error.problems[0].without_cells
        if self.may_be_empty and codes <= _NOTHING_THERE:
            return self.empty(cause)
        return self.down(cause) if self.may_be_down and codes <= _DOWN else None

    def among(self, spec: TableSpec, rows: Masked, are_joined: bool) -> NoLabels | None:
        """Why no row has a label. None if some row has one, or if validation is to refuse their lack."""
        if not self.may_be_empty or has_any_label(spec, rows.under("mature")):
            return None
        label = spec.roles[LABEL].shown
        if are_joined:
            return self.empty(f"the labels' source has no {label} for any row that is judged")
        return self.empty(f"{label} is empty in every row that is judged")


def with_empty_columns(dataset: Dataset, names: Iterable[str]) -> Dataset:
    """The dataset with empty columns for those it lacks.

    Unlike absent ones, they are validated where a cost or a schema reads them.
    """
    lacking = dataset.absent.intersection(names)
    empty = dict.fromkeys(lacking)
    row_groups = tuple(replace(each, constants={**empty, **each.constants}) for each in dataset.row_groups)
    return replace(dataset, row_groups=row_groups, absent=dataset.absent - lacking)


def note_on(no_labels: NoLabels) -> Note:
    cause = no_labels.cause
    if no_labels.due:
        return Note("labels_not_due", f"There are no labels yet, which is a fault from {no_labels.due} on: {cause}")
    return Note("label_feed_down", f"There are no labels, so only gates that need none are judged: {cause}")
