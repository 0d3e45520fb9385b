"""The window of days behind each mask, and what the days of the rows say of the feed."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from evalsteps.config import Config
from evalsteps.config.auditing import Outage
from evalsteps.config.roles import slice_key
from evalsteps.config.spans import before
from evalsteps.metrics.built_in.freshness import AGE, AGE_DAYS
from evalsteps.metrics.built_in.trial import ARM
from evalsteps.pipeline.label_feed import LabelFeed
from evalsteps.result import Note
from evalsteps.result.doubts import RowSource, found_in
from evalsteps.result.origin import WindowRow
from evalsteps.sources.cells.numbers import parse_text
from evalsteps.support.bad_data import BadData
from evalsteps.support.spill import Spill
from evalsteps.table import Masked, TableSpec
from evalsteps.table.columns import LazyBatch
from evalsteps.table.days.feed import doubts_on_silence, notes_on_empty_periods, whole_periods
from evalsteps.table.days.window import Dated, Window, empty_window, window_ending
from evalsteps.table.no_labels import NoLabels


@dataclass(frozen=True)
class Windowed:
    rows: Masked
    notes: Sequence[Note] = ()
    window: WindowRow | None = None  # of the first population
    recent_window: WindowRow | None = None  # if that is needed too, and is another
    periods: Mapping[RowSource, Sequence[str]] = field(default_factory=dict)  # in which each window's rows were due
    too_young: NoLabels | None = None  # set where no row is mature yet, and the recent ones are judged instead


def window_of(config: Config, mask: RowSource, as_of: datetime.date) -> Window:
    span, wait = config.data.window, config.labels.mature_after if config.labels else None
    if mask == "all" or not (span or wait):
        return Window()
    return window_ending(before(as_of, wait) if wait and mask == "mature" else as_of, span)


def without_outages(config: Config, window: Window) -> Window:
    return replace(window, gaps=tuple((outage.first, outage.last) for outage in config.outages or ()))


def outages_on(config: Config, as_of: datetime.date) -> list[Outage]:
    """The outages that touch the mature or the recent window of that day."""
    windows = [window_of(config, "mature", as_of), window_of(config, "recent", as_of)]

    def touches(outage: Outage, window: Window) -> bool:
        return outage.first <= (window.last or as_of.max) and (window.first or as_of.min) <= outage.last

    return [outage for outage in config.outages or () if any(touches(outage, window) for window in windows)]


@dataclass(frozen=True)
class DaysOfRuns:
    """What the config says of the windows of earlier runs, by their as-of days."""

    config: Config

    def overlap(self, earlier: str, later: str) -> bool:
        """Whether their windows share a day. Without `data.window` they are taken not to."""
        first, second = (window_of(self.config, "mature", datetime.date.fromisoformat(day)) for day in (earlier, later))
        return bool(first.last and second.first and first.last >= second.first)

    def outages(self, as_of: str) -> int:
        day = datetime.date.fromisoformat(as_of)
        return sum(outage.first <= day for outage in outages_on(self.config, day))


def in_windows(config: Config, spec: TableSpec, dated: Dated, feed: LabelFeed, spill: Spill) -> Windowed:
    """An empty window is invalid, but a model too young to have mature rows is judged on its recent ones."""
    data, first = config.data, spec.populations[0].source
    windows = {each.source: window_of(config, each.source, dated.as_of) for each in spec.populations}
    recent, too_young = window_of(config, "recent", dated.as_of), None
    if feed.due and not dated.rows_in(windows["mature"]):
        too_young = feed.empty(f"no row is in the window {windows['mature']}, whose labels are due")
        windows["mature"] = recent
    needed = {population.source for population in spec.populations if not population.is_second_look}
    whole = {"all", *([first] if spec.populations[0].only_counts else [])}  # these keep the rows of outages
    kept = {mask: window if mask in whole else without_outages(config, window) for mask, window in windows.items()}
    kept = {mask: window for mask, window in kept.items() if mask in needed or dated.rows_in(window)}
    windows = {mask: windows[mask] for mask in kept}

    notes: list[Note] = []
    periods: dict[RowSource, Sequence[str]] = {}
    for mask, window in windows.items():
        if not dated.rows_in(kept[mask]):
            raise BadData(*dated.dataset.problems, empty_window(data.time, window, dated.days))
        if data.period and mask != "all":
            notes += found_in(mask, notes_on_empty_periods(data.period, window, dated.days))
            periods[mask] = whole_periods(data.period, window, dated.days)
    described = {mask: window.described(dated.rows_in(window), dated.dataset.rows) for mask, window in kept.items()}
    return Windowed(
        rows=dated.masked(kept, spill),
        notes=[*notes, *_doubts_on_silence(config, first, dated.as_of, dated.days)],
        window=described[first],
        recent_window=described.get("recent") if recent != windows[first] else None,
        periods=periods,
        too_young=too_young,
    )


def waiting_in_trial(config: Config, spec: TableSpec, dated: Dated | None) -> int:
    """The rows of a trial that are too young for their outcome, or come after the as-of day."""
    last = dated and window_of(config, "mature", dated.as_of).last
    if not (dated and last and config.has_trial and config.labels and config.labels.mature_after):
        return 0
    key, waiting = slice_key(ARM), 0
    for row_group in dated.dataset.row_groups:
        is_young = row_group.read([AGE])[AGE] < (dated.as_of - last).days
        if key in spec.roles and is_young.any():
            arms = spec.columns([key], dated.dataset).read(LazyBatch((row_group,)), [key]).frame[key]
            is_young &= ~spec.label_rule.are_missing(parse_text(arms)).fill_null(True)
        waiting += int(is_young.sum())
    return waiting


def _doubts_on_silence(config: Config, judged: RowSource, as_of: datetime.date, days: pl.Series) -> list[Note]:
    """Unless something watches over time, the rows may be of any past. A gate on their age says how old is old."""
    recent = window_of(config, "recent", as_of)
    if not (recent.last or config.schedule.cron or any(gate.judge == "sequential" for gate in config.gates)):
        return []
    of_age = [gate for gate in config.gates if gate.metric == AGE_DAYS.name and not (gate.by or gate.where)]
    allowed = max((gate.max for gate in of_age if gate.max is not None and not gate.versus), default=None)
    # A query may fetch no earlier rows than these, and a file must give the same result.
    since = Window(first=window_of(config, judged, as_of).first)
    found = doubts_on_silence(replace(recent, last=as_of), days.filter(since.holds(days)), allowed)
    return [replace(each, sources=each.sources - {"all"}) for each in found]
