"""What earlier runs mean for a gate: which ones `versus = "previous"` compares with, and which breaches stand."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import Protocol

from evalsteps.config import Config, Gate
from evalsteps.history import location
from evalsteps.history.runs import History, Run
from evalsteps.result import BaseResult
from evalsteps.result.entry import Entry
from evalsteps.result.leading import ROWS
from evalsteps.result.rows import GateOutcome, Slice, Verdict
from evalsteps.support.errors import ConfigError


def require_history(config: Config) -> None:
    """A container without its volume must not be a first run for ever."""
    path = config.history.path
    is_needed = any(gate.versus == "previous" for gate in config.gates)
    if path and is_needed and not location.exists(path, config.folder_of("history")):
        raise ConfigError(
            f'history.path: {path} does not exist, and versus = "previous" needs it. Mount it, or create it if this '
            "really is the first run"
        )


def _may_be_bad(outcome: GateOutcome) -> bool:
    """A run whose pass a doubt withheld takes its doubts along on its figures, so it can serve where they have none."""
    return outcome.is_breach and (not outcome.is_withheld or "sizes_differ" in (outcome.doubts or ()))


class Days(Protocol):
    """What the config says of the windows of as-of days."""

    def overlap(self, earlier: str, later: str) -> bool: ...

    def outages(self, as_of: str) -> int:
        """How many outages touch that day's windows."""


class PreviousRuns:
    """The runs with a gate's metric that did not breach it: a bad run never becomes the norm.

    A window that overlaps this run's already holds part of any fall, and would cut it into steps too small to see. So
    the runs without overlap come first, from the latest on, and then the others from the oldest on. While the gate
    keeps failing, overlap with its first failure counts too, or the start of the fall would become the yardstick.
    """

    def __init__(
        self,
        history: History,
        as_of: str,
        days: Days,
        version: Slice | None,
        gate: Gate,
        is_its_metric: Callable[[str], bool],
    ) -> None:
        """With a `version` of the model, its own runs come first, and then those of the model that it replaced."""
        self._history = history
        self._days = days
        self._version = version
        self._as_of = as_of
        self._gate = gate
        self._is_its_metric = is_its_metric
        self._some_failed = False

    def __iter__(self) -> Iterator[BaseResult]:
        yield from self._good_runs()
        if self._version:
            of_any = PreviousRuns(self._history, self._as_of, self._days, None, self._gate, self._is_its_metric)
            yield from of_any
            self._some_failed |= of_any._some_failed

    def _good_runs(self) -> Iterator[BaseResult]:
        overlapping: list[Run] = []
        failing_since, has_passed = self._as_of, False
        for run in self._runs():
            statuses = {outcome.status for outcome in self._outcomes_in(run)}
            self._some_failed |= "fail" in statuses
            has_passed |= "pass" in statuses and "fail" not in statuses
            if self._days.overlap(run.entry.as_of, failing_since):
                overlapping.append(run)
            else:
                yield from self._if_good(run)
            if "fail" in statuses and not has_passed:
                failing_since = run.entry.as_of
        for run in reversed(overlapping):
            yield from self._if_good(run)

    def verdicts(self) -> Iterator[tuple[str, list[Verdict]]]:
        """For each run that has the gate, latest first: its as-of day, and the gate's verdict in each slice."""
        for run in self._runs():
            names = {each.name for each in run.entry.gates if each.name == self._gate.title}
            if names := names or {each.name for each in run.entry.gates if self._was_edited(each)}:
                verdicts = (each for each in self._verdicts_in(run) if each.name in names)
                yield run.entry.as_of, [each for each in verdicts if self._is_its_metric(each.metric)]

    def _runs(self) -> Iterator[Run]:
        wanted = set((self._version or {}).values())
        return (run for run in self._history.newest_first(self._as_of) if wanted.issubset(run.entry.versions or ()))

    def _verdicts_in(self, run: Run) -> Iterator[Verdict]:
        """All gates' verdicts of the version, whose slices then do not name it."""
        result, version = self._history.result_in(run.folder, lambda name: False), self._version or {}
        for verdict in () if result is None else result.gates:
            if version.items() <= verdict.slice.items():
                own = [column for column in version if column not in (*self._gate.by, *self._gate.where)]
                yield replace(verdict, slice={key: value for key, value in verdict.slice.items() if key not in own})

    def _was_edited(self, outcome: GateOutcome) -> bool:
        """Whether this may be the gate before a change of its settings, which changes the title of an unnamed one."""
        gate = self._gate
        is_same_figure = outcome.gated_metric == gate.metric or self._is_its_metric(outcome.metric)
        is_same_rival = (outcome.versus, outcome.baseline) == (gate.versus_in_words, gate.baseline)
        return gate.name is None and is_same_figure and is_same_rival

    def _if_good(self, run: Run) -> Iterator[BaseResult]:
        bad = list(filter(_may_be_bad, self._outcomes_in(run)))
        has_bad_rows = len(run.entry.outages or ()) < self._days.outages(run.entry.as_of)  # declared since
        if self._has_figure(run.entry) and not has_bad_rows and all(map(self._was_in_doubt, bad)):
            result = self._history.result_in(run.folder, lambda name: name == ROWS or self._is_its_metric(name))
            result = None if result is None else self._part_of(result)
            # A sound figure that fell short only of a doubted one is the better yardstick of the two.
            if result is not None and not (bad and self._has_doubts_of_its_own(result)):
                yield result

    def _part_of(self, result: BaseResult) -> BaseResult | None:
        """The nearest figures that the run has, so that a new window or version is no first run.

        A number of rows says nothing of another window's.
        """
        spans = [self._gate.window] if self._is_its_metric(ROWS) else [self._gate.window, None]
        newest_first = [part.version for part in reversed(result.parts or ()) if part.version]
        for span, version in product(spans, [self._version] if self._version else [*newest_first, None]):
            part = result.part(span, version)
            rows = () if part is None else [*part.metric_rows, *(part.recent_metrics or ())]
            if any(row.value is not None and self._is_its_metric(row.metric) for row in rows):
                return part
        return None

    def _was_in_doubt(self, outcome: GateOutcome) -> bool:
        standing = set(outcome.doubts or ()) - set(self._gate.accept or ())
        return outcome.status == "fail" and bool(standing) and "sizes_differ" not in standing

    def _has_doubts_of_its_own(self, result: BaseResult) -> bool:
        rows = [*result.metric_rows, *(result.recent_metrics or ())]
        return any(row.doubts for row in rows if self._is_its_metric(row.metric))

    @property
    def lost(self) -> str | None:
        """Why this is not a first run although the search found nothing, or None."""
        if self._history.unreadable:
            return "the earlier runs that may have it cannot be read. Restore them, or remove them to start afresh"
        if self._some_failed:
            return "every earlier run that has it failed this gate. To accept a new level, give the gate a new name"
        return None

    def _has_figure(self, entry: Entry) -> bool:
        """A slice may have a value where all rows have none."""
        is_sliced = bool(self._gate.by or self._gate.where)
        figures = (figure for name, figure in entry.metrics.items() if self._is_its_metric(name))
        return any(is_sliced or figure.value is not None for figure in figures)

    def _outcomes_in(self, run: Run) -> list[GateOutcome]:
        # In a gate on every column, each column has its own last good run.
        known = [*run.entry.gates, *(run.entry.breached_columns or ())]
        known = list(self._verdicts_in(run)) if self._version else known
        known = [each for each in known if each.column is None or self._is_its_metric(each.metric)]
        outcomes = [outcome for outcome in known if outcome.name == self._gate.title]
        if outcomes or self._gate.name is not None:
            return outcomes
        # Its title has changed with its settings, which must not excuse a breach.
        return [each for each in known if each.versus == "previous" and self._is_its_metric(each.metric)]
