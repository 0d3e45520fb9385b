"""When a run goes on without its labels: before they are due, and where `min_label_coverage` asks for none."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from evalsteps.config import Config
from evalsteps.config.roles import LABEL
from evalsteps.metrics.built_in.money import REDEEMED
from evalsteps.result import Note
from evalsteps.sources import Dataset
from evalsteps.support.bad_data import BadData
from evalsteps.support.errors import TransientError
from evalsteps.table import Population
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
    def of(cls, config: Config, judged: Population, as_of: datetime.date) -> Self:
        if config.data.label is None:
            return cls()
        first_due = config.labels.first_due if config.labels else None
        sources = {read.name for read in judged.reads([LABEL])}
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
        """There may be labels that cannot be seen, so their being young is no excuse."""
        return replace(self.empty(cause), due=None)

    def after(self, error: BadData) -> NoLabels | None:
        """None if the run cannot go on after this fault of the labels' source."""
        codes, cause = {problem.code for problem in error.problems}, error.problems[0].without_cells
        if self.may_be_empty and codes <= _NOTHING_THERE:
            return self.empty(cause)
        return self.down(cause) if self.may_be_down and codes <= _DOWN else None

    def among(self, judged: Population, rows: Dataset, are_joined: bool) -> NoLabels | None:
        """None if some row has a label, or if their lack is for validation to refuse."""
        if not self.may_be_empty or has_any_label(judged, rows):
            return None
        label = judged.roles[LABEL].shown
        if are_joined:
            return self.empty(f"the labels' source has no {label} for any row that is judged")
        return self.empty(f"{label} is empty in every row that is judged")


def with_empty_columns(dataset: Dataset, names: Iterable[str]) -> Dataset:
    """In place of those that it lacks. Unlike absent ones they are validated, where a cost or a schema reads them."""
    lacking = dataset.absent.intersection(names)
    empty = dict.fromkeys(lacking)
    row_groups = tuple(replace(each, constants={**empty, **each.constants}) for each in dataset.row_groups)
    return replace(dataset, row_groups=row_groups, absent=dataset.absent - lacking)


def note_on(no_labels: NoLabels) -> Note:
    cause = no_labels.cause
    if no_labels.due:
        return Note("labels_not_due", f"There are no labels yet, which is a fault from {no_labels.due} on: {cause}")
    return Note("label_feed_down", f"There are no labels, so only gates that need none are judged: {cause}")


def without_outcomes(population: Population) -> Population:
    """A formula could make labels out of empty cells, so the label is not read at all."""
    if population.source == "reference":
        return population
    return replace(
        population, roles={key: role for key, role in population.roles.items() if key not in (LABEL, REDEEMED)}
    )
