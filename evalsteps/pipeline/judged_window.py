"""The steps after loading, for the gates of one window on one as-of day: validate, measure and judge."""

import datetime
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol, TypeVar

from evalsteps.config import Config, Gate
from evalsteps.config.auditing import Outage
from evalsteps.engine.measure import Measurements
from evalsteps.engine.study import Findings
from evalsteps.gates import Context
from evalsteps.gates.close_calls import settle_close_calls
from evalsteps.history.previous import PreviousRuns
from evalsteps.history.runs import History
from evalsteps.pipeline.inputs import Loaded
from evalsteps.pipeline.judging import context_of, judge
from evalsteps.pipeline.outages import Losses
from evalsteps.pipeline.planner import Planner
from evalsteps.pipeline.thresholds import Thresholds
from evalsteps.pipeline.window_rows import WindowRows
from evalsteps.pipeline.windows import DaysOfRuns
from evalsteps.result import Note, ResultFields, leading
from evalsteps.result.doubts import as_notes
from evalsteps.result.rows import MetricRow, Slice
from evalsteps.support.bad_data import BadData
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Workers

Output = TypeVar("Output")


class Step(Protocol):
    """Runs one step's work."""

    def __call__(self, name: str, work: Callable[[], Output]) -> Output: ...


def directly(name: str, work: Callable[[], Output]) -> Output:
    return work()


@dataclass(frozen=True, kw_only=True)
class AsOfDay:
    """All that the windows of one run share."""

    day: datetime.date
    loaded: Loaded
    draft: ResultFields  # the result if the data turns out to be invalid, and otherwise what judging starts from
    history: History
    outages: tuple[Outage, ...] | None  # all of the audit's, whichever rows are judged
    thresholds: Thresholds
    spill: Spill
    workers: Workers
    step: Step = directly
    verdicts_only: bool = False  # leaves out what no verdict depends on
    version: Slice | None = None  # of the model, if `loaded` has the rows of one alone
    is_choosing: bool = False  # measures all candidates at once, for their verdicts alone
    _windows: dict[Hashable, WindowRows] = field(default_factory=dict)  # that candidates share, as do all copies

    def judged(self, config: Config, gates: Sequence[Gate]) -> ResultFields:
        """The figures of the config's window, and the verdicts of these of its gates."""
        losses = Losses.of(config, self.loaded.dated) if config.outages and self.loaded.dated else None
        if losses is None or not losses.notes:
            return self._once(config, gates)
        unjudged = [verdict for gate in gates if (verdict := losses.unjudged(gate))]
        others = [gate for gate in gates if not (losses.is_counted(gate) or losses.unjudged(gate))]
        rest = self._once(losses.for_the_rest(others), others, only_counts=not losses.left["mature"])
        counts = self._once(losses.for_counting(), list(filter(losses.is_counted, gates)), only_counts=True)
        if invalid := next((each for each in (rest, counts) if each.problems), None):
            return replace(invalid, notes=(*invalid.notes, *losses.notes))
        return replace(
            rest,
            gates=(*map(losses.of_whole_window, rest.gates), *counts.gates, *unjudged),
            notes=as_notes([*(note for note in rest.notes if note.code != "no_gates" or not gates), *losses.notes]),
            metric_rows=_with_counts(rest.metric_rows, counts.metric_rows),
            recent_metrics=_with_counts(rest.recent_metrics or (), counts.recent_metrics or ()) or None,
        )

    @property
    def main_window(self) -> WindowRows:
        """The rows of `data.window`, which are judged first. Only a run with candidates keeps them."""
        return next(iter(self._windows.values()))

    def _once(self, config: Config, gates: Sequence[Gate], only_counts: bool = False) -> ResultFields:
        draft, candidate = self.draft, config.candidate

        def context(measurements: Measurements) -> Context:
            days = DaysOfRuns(config.model_copy(update={"outages": self.outages}))
            previous = partial(PreviousRuns, self.history, draft.as_of, days, self.version)
            return context_of(config, plan, inputs, measurements, previous)

        def validated() -> list[Note]:
            notes = rows.validate(candidate, self.workers)
            return [*notes, *self.thresholds.doubts_on(config, rows.judged_rows(candidate))]

        def measured() -> tuple[Measurements, list[Findings]]:
            found = rows.measured_for_choosing[candidate] if self.is_choosing else rows.measure_in_full(candidate)
            # Before the findings, so that every interval in the result is the one that was judged.
            of_gates = context(found)
            for gate in gates:
                settle_close_calls(gate, found.judged, of_gates)
            return found, [analysis.findings(found) for analysis in found.analyses]

        try:
            rows = self._window_of(config, only_counts)
            plan, inputs, windows = rows.plans[candidate], rows.inputs, rows.inputs.data
            notes = (*inputs.notes, *draft.notes)
            draft = replace(draft, window=windows.window, recent_window=windows.recent_window, notes=notes)
            noticed = self.step("validate", validated)
            measurements, findings = self.step("measure", measured)
        except BadData as error:
            return replace(draft, problems=error.problems, notes=as_notes(draft.notes))
        draft = replace(draft, notes=(*draft.notes, *noticed))
        return self.step(
            "judge", lambda: judge(config, gates, plan, draft, inputs, measurements, findings, context(measurements))
        )

    def _window_of(self, config: Config, only_counts: bool) -> WindowRows:
        """The first candidate that comes to a window plans it for all."""
        key = (config.data.window, config.outages, only_counts, self.verdicts_only, *(g.title for g in config.gates))
        if key in self._windows:
            return self._windows[key]
        configs = config.for_each_candidate
        planners = {each.candidate: Planner(each, only_counts, self.verdicts_only) for each in configs}
        rows = WindowRows(planners, config, self.loaded, self.day, self.spill)
        return self._windows.setdefault(key, rows) if config.candidates else rows


def _with_counts(rows: Sequence[MetricRow], counts: Sequence[MetricRow]) -> tuple[MetricRow, ...]:
    return (
        *(row for row in counts if row.metric == leading.ROWS),
        *(row for row in rows if row.metric != leading.ROWS),
    )
