"""How an audit's runs follow one another."""

from collections.abc import Sequence
from itertools import islice
from typing import TypeVar

from evalsteps.history.runs import History
from evalsteps.result import BaseResult, Note, leading
from evalsteps.result.entry import Entry
from evalsteps.result.trend import TrendRun
from evalsteps.support.errors import RunError

TREND_RUNS = 60
TREND_METRICS = 2
AnyResult = TypeVar("AnyResult", bound=BaseResult)


def changed_settings(entries: Sequence[Entry]) -> list[tuple[str, ...]]:
    """For each run, which of the costs, the gates, the policy and the version are new. Oldest first."""
    changes = []
    before, versions = None, set[str | None]()
    for entry in entries:
        changed = [kind for kind in entry.settings if before and _differs(kind, before, entry)]
        changed += ["version"] if versions and not versions.issuperset(entry.versions or ()) else []
        changes.append(tuple(changed))
        versions = set(entry.versions or versions)
        if entry.settings:  # a run that could not be done has none
            before = entry
    return changes


def _differs(kind: str, before: Entry, now: Entry) -> bool:
    earlier, later = before.settings_in_any_order, now.settings_in_any_order
    if not (earlier and later):  # the first release stored none
        earlier, later = before.settings, now.settings
    return kind in earlier and earlier[kind] != later.get(kind)


def with_trend(result: AnyResult, history: History) -> AnyResult:
    """Adds the runs so far, for the report to chart. A history that cannot be read does not stop a report."""
    try:
        earlier = [run.entry for run in islice(history.newest_first(result.as_of), TREND_RUNS - 1)]
    except RunError as error:
        return result.with_trend(None, (Note("history_unreadable", f"There is no trend: {error}."),))
    # An estimate is drawn with the metric that it is of.
    pairs = [(name, each.estimate_of) for name, each in result.definitions.items() if each.estimate_of]
    trend = _trend([*reversed(earlier), Entry.of(result)], [name for pair in pairs for name in pair])
    return result.with_trend(trend, tuple(history.notes))


def _trend(entries: Sequence[Entry], also: Sequence[str]) -> tuple[TrendRun, ...]:
    names = [name for name in leading.IN_TRENDS if name in entries[-1].metrics][:TREND_METRICS]
    names = names or [name for name in leading.WITHOUT_LABELS if name in entries[-1].metrics][:1]
    names += also
    return tuple(
        TrendRun(
            as_of=entry.as_of,
            created=entry.created,
            status=entry.status,
            rows=entry.rows,
            gates=entry.gates,
            changed=changed,
            metrics={name: entry.metrics[name] for name in names if name in entry.metrics},
        )
        for entry, changed in zip(entries, changed_settings(entries), strict=True)
    )
