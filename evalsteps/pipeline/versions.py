"""Model versions. Each is judged on its own rows, and is held to the reference's rows of that version."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from evalsteps.config import Config, Gate
from evalsteps.config.roles import slice_key, slice_roles
from evalsteps.config.spans import after
from evalsteps.gates.judge import undefined_verdict
from evalsteps.metrics import Metric, drifting_column
from evalsteps.metrics.built_in.drift import EVERY_COLUMN
from evalsteps.metrics.built_in.freshness import AGE
from evalsteps.pipeline.inputs import Loaded
from evalsteps.pipeline.judged_window import AsOfDay
from evalsteps.pipeline.outages import Losses, without_drift
from evalsteps.pipeline.windows import window_of, without_outages
from evalsteps.result import ResultFields
from evalsteps.result.rows import Verdict
from evalsteps.schemas import Problem
from evalsteps.sources import Dataset
from evalsteps.sources.assembly.derived import derive
from evalsteps.sources.dataset import RowGroup
from evalsteps.sources.request import folded
from evalsteps.support.spill import Spill
from evalsteps.support.words import slice_name
from evalsteps.table import Masked
from evalsteps.table.columns import Columns, LazyBatch
from evalsteps.table.days.window import Window

MOST_VERSIONS = 20  # in a run's windows
_MOST_UNJUDGED = 0.1  # of the rows may be of versions that are too small to judge


@dataclass(frozen=True)
class Version:
    name: str | None
    mature_rows: int
    recent_rows: int
    first_day: datetime.date


def is_by_version(config: Config, gate: Gate) -> bool:
    """A total against a plain limit is judged whole, since each version's part of it could pass alone."""
    if (column := drifting_column(gate.metric)) is not None:
        return bool(output_columns(config)) if column == EVERY_COLUMN else is_output(config, column)
    metric = config.catalog.find(gate.metric)
    is_of_rows = metric.needs in ("rows", "labels", "time") or not metric.is_of_model
    is_sliced_so = config.model.version in (*gate.by, *gate.where) and not metric.estimate_of
    return not (is_of_rows or is_sliced_so or (metric.is_total and gate.versus in (None, "previous", "reference")))


def is_output(config: Config, column: str | None) -> bool:
    return column is not None and folded(column) in map(folded, config.model.columns)


def output_columns(config: Config) -> list[str]:
    return [column for column in config.drift_columns if is_output(config, column)]


class Versions:
    """The versions that have rows in a config's windows, the oldest first."""

    def __init__(self, config: Config, run: AsOfDay) -> None:
        self._config, self._run, self._column = config, run, str(config.model.version)
        self.found = self._in_windows()
        self._losses = Losses.of(config, run.loaded.dated) if config.outages and run.loaded.dated else None
        self._too_thin: list[tuple[Version, Verdict]] = []

    @property
    def problem(self) -> Problem | None:
        message = f"{self._column}: {len(self.found):,} versions have rows, and the limit is {MOST_VERSIONS}"
        return Problem(self._column, 1, (), message, "too_many_versions") if len(self.found) > MOST_VERSIONS else None

    def judged(self, version: Version, gates: Sequence[Gate]) -> ResultFields:
        """The version's figures, and its verdicts, whose slices name it."""
        config, loaded = self._config, self._loaded(version)
        metrics = {gate.title: config.catalog.find(gate.metric) for gate in gates}
        in_use = [gate for gate in gates if version.recent_rows or not _is_of_recent_rows(metrics[gate.title])]
        lost = {gate.title: each for gate in in_use if self._losses and (each := self._losses.unjudged(gate))}
        in_use = [gate for gate in in_use if gate.title not in lost]
        lacking = [gate for gate in in_use if not loaded.reference and _needs_reference(gate, metrics[gate.title])]
        judged = [gate for gate in in_use if gate not in lacking]
        named = {self._column: version.name}
        run = replace(self._run, loaded=loaded, verdicts_only=True, version=named)
        found = run.judged(self._variant(version, judged), judged)
        verdicts, needed = (
            [self._of(version, each) for each in found.gates],
            {gate.title: gate.min_rows for gate in gates},
        )
        self._too_thin += [
            (version, each) for each in verdicts if each.status == "undefined" and each.rows < needed[each.name]
        ]
        unjudged = [*lost.values(), *(self._without_reference(version, each, metrics[each.title]) for each in lacking)]
        return replace(found, gates=(*verdicts, *(self._of(version, each) for each in unjudged)))

    def without_thin_ones(self, verdicts: Sequence[Verdict]) -> Iterator[Verdict]:
        """Versions that are being phased in or out are skipped on too few rows, if together they hold few."""
        judged, spared = {each.name for each in verdicts if each.status in ("pass", "fail")}, set()
        for name in judged:
            thin = [(version, each) for version, each in self._too_thin if each.name == name]
            rows = sum(version.mature_rows for version in {version for version, _ in thin})
            if rows <= _MOST_UNJUDGED * sum(version.mature_rows for version in self.found):
                spared |= {id(verdict) for _, verdict in thin}
        return (replace(each, status="skipped") if id(each) in spared else each for each in verdicts)

    def _of(self, version: Version, verdict: Verdict) -> Verdict:
        named = {self._column: version.name}
        verdict = replace(
            verdict, slice={**named, **verdict.slice}, message=f"For {slice_name(named)}, {verdict.message}"
        )
        # The run as a whole has labels, unless no version has mature rows.
        return replace(verdict, labels_due=None) if self._is_young(version) else verdict

    def _is_young(self, version: Version) -> bool:
        return not version.mature_rows and any(each.mature_rows for each in self.found)

    def _without_reference(self, version: Version, gate: Gate, metric: Metric) -> Verdict:
        if metric.needs_labels and not version.mature_rows:
            return replace(undefined_verdict(gate, metric, "is skipped: no label is due yet."), status="skipped")
        return undefined_verdict(gate, metric, "cannot be judged: the reference has no rows of this version. Add some.")

    def _variant(self, version: Version, gates: Sequence[Gate]) -> Config:
        config = self._config.model_copy(update={"gates": tuple(gates), "outages": None})  # their rows are gone
        if self._is_young(version) and config.labels and config.labels.mature_after:
            due = max(after(version.first_day, config.labels.mature_after), after(self._run.day, "1d"))
            config = config.model_copy(update={"labels": config.labels.model_copy(update={"first_due": due})})
        watches = any(drifting_column(gate.metric) for gate in gates)
        return config.watching(output_columns(config)) if watches else without_drift(config)

    def _loaded(self, version: Version) -> Loaded:
        loaded, spill = self._run.loaded, self._run.spill
        dataset = self._rows_of(version, self._sound_rows, spill)
        reference = self._rows_of(version, loaded.reference.dataset, spill) if loaded.reference else None
        return replace(
            loaded,
            dataset=dataset,
            dated=loaded.dated and loaded.dated.narrowed(dataset),
            reference=Masked.whole(reference, ["reference"]) if reference and reference.row_groups else None,
        )

    @cached_property
    def _sound_rows(self) -> Dataset:
        """The data without its outages."""
        loaded = self._run.loaded
        if loaded.dated and self._config.outages:
            return loaded.dated.masked({"all": without_outages(self._config, Window())}, self._run.spill).dataset
        return loaded.dated.dataset if loaded.dated else loaded.dataset

    def _rows_of(self, version: Version, dataset: Dataset, spill: Spill) -> Dataset:
        places = ((each, self._names(dataset, each).eq_missing(version.name).arg_true()) for each in dataset.row_groups)
        return replace(dataset, row_groups=tuple(derive(each, spill, at.to_numpy()) for each, at in places if len(at)))

    def _names(self, dataset: Dataset, row_group: RowGroup) -> pl.Series:
        """Each row's version as it is written, since 1.10 is not 1.1. A table without the column has none."""
        config, key = self._config, slice_key(self._column)
        roles = slice_roles([self._column], "model.version")
        recipes = {key: roles[key].recipe(config.derived)}
        if any(read.name in dataset.absent for read in recipes[key].reads):
            return pl.repeat(None, row_group.rows, dtype=pl.String, eager=True)
        columns = Columns(roles, recipes, dataset.decimal_marks, config.data.label_rule, config.derived)
        cells = columns.read(LazyBatch((row_group,)), [key]).frame[key]
        texts = cells.cast(pl.String)
        return texts.str.strip_suffix(".0") if cells.dtype.is_float() else texts

    def _in_windows(self) -> list[Version]:
        loaded, day = self._run.loaded, self._run.day
        if not (dataset := self._sound_rows).row_groups:
            return []
        counts = pl.concat(
            pl.DataFrame({"name": self._names(dataset, each), "age": each.read([AGE])[AGE] if loaded.dated else 0})
            .group_by("name", "age")
            .len()
            for each in dataset.row_groups
        )
        days = pl.select(pl.lit(day) - pl.duration(days=pl.lit(counts["age"]))).to_series()
        mature, recent = (window_of(self._config, mask, day).holds(days) for mask in ("mature", "recent"))
        by_name = counts.with_columns(day=days, mature=mature * counts["len"], recent=recent * counts["len"])
        totals = by_name.filter(mature | recent).group_by("name").agg(pl.sum("mature", "recent"), pl.min("day"))
        return [Version(*row) for row in totals.sort("day", "name").rows()]


def _is_of_recent_rows(metric: Metric) -> bool:
    return bool(metric.estimate_of or metric.of_column)


def _needs_reference(gate: Gate, metric: Metric) -> bool:
    return gate.versus == "reference" or bool(metric.estimate_of) or metric.needs == "reference"
