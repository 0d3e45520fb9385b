"""Outages: days whose rows are known to be bad. They are left out of every figure but `rows` and `age_days`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from evalsteps.config import Config, Gate
from evalsteps.config.auditing import Outage
from evalsteps.gates.judge import undefined_verdict
from evalsteps.metrics.built_in.freshness import AGE_DAYS
from evalsteps.pipeline.windows import outages_on, window_of, without_outages
from evalsteps.result import Note
from evalsteps.result.doubts import RowSource
from evalsteps.result.origin import OUTAGE
from evalsteps.result.rows import Verdict
from evalsteps.support.words import figure
from evalsteps.table.days.window import Dated, Window

_LEAST_LEFT = 0.5


@dataclass(frozen=True)
class Losses:
    """What a run's outages take from its windows."""

    config: Config
    notes: Sequence[Note]  # one for each outage that touches a window
    left: Mapping[RowSource, float]  # the share of each window's rows, or of its days if that is less

    @classmethod
    def of(cls, config: Config, dated: Dated) -> Self:
        masks: tuple[RowSource, ...] = ("mature", "recent")
        windows = {mask: window_of(config, mask, dated.as_of) for mask in masks}
        notes = list(map(_note_on, outages_on(config, dated.as_of)))
        return cls(config, notes, {mask: _share_left(config, window, dated) for mask, window in windows.items()})

    def is_counted(self, gate: Gate) -> bool:
        return self.config.catalog.find(gate.metric).is_row_count

    def unjudged(self, gate: Gate) -> Verdict | None:
        """The verdict of a gate for which too little is left."""
        metric = self.config.catalog.find(gate.metric)
        if metric.is_row_count or metric is AGE_DAYS:
            return None
        is_recent = metric.estimate_of or metric.needs in ("columns", "reference")
        # An estimate is checked against the mature rows.
        is_unchecked = metric.estimate_of and not self.left["mature"]
        if self.left["recent" if is_recent else "mature"] >= _LEAST_LEFT and not is_unchecked:
            return None
        return undefined_verdict(gate, metric, "cannot be judged: outages leave less than half of its window.")

    def of_whole_window(self, verdict: Verdict) -> Verdict:
        """A total that is within its limit only for the lack of the outages' rows does not pass."""
        metric = self.config.catalog.find(verdict.metric)
        left = self.left["recent" if metric.estimate_of or verdict.window else "mature"]
        if verdict.status != "pass" or verdict.value is None or verdict.unit == "share" or not metric.is_total:
            return verdict
        if (
            not left
            or verdict.versus in ("previous", "reference")
            or replace(verdict, value=verdict.value / left).margin >= 0
        ):
            return verdict
        why = f"But outages leave {figure(left, 'share')} of its window, and the whole would be beyond it."
        return replace(verdict, status="undefined").with_remarks(why, first=True)

    def for_the_rest(self, gates: Sequence[Gate]) -> Config:
        """The config of the figures that leave the outages out, without those that have no row left."""
        if all(self.left.values()):
            return self.config
        config = self.config.model_copy(update={"gates": tuple(gates)})
        return config if self.left["recent"] else without_drift(config)

    def for_counting(self) -> Config:
        """The config of the numbers of rows, which include the outages' rows."""
        counts = [gate for gate in self.config.gates if self.is_counted(gate)]
        return without_drift(self.config.model_copy(update={"gates": tuple(counts), "outages": None}))


def without_drift(config: Config) -> Config:
    return config.model_copy(update={"drift": None}).watching(())


def _note_on(outage: Outage) -> Note:
    days = f"from {outage.first} to {outage.last}"
    return Note(OUTAGE, f"The rows {days} are left out as an outage ({outage.reason}), but for rows and age_days.")


def _share_left(config: Config, window: Window, dated: Dated) -> float:
    """A window without any row loses nothing, and is refused as empty."""
    rest, rows = without_outages(config, window), dated.rows_in(window)
    share = dated.rows_in(rest) / rows if rows else 1.0
    if rows and window.first and window.last:
        share = min(share, rest.day_count / window.day_count)
    return share
