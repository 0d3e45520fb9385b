"""`history.keep`: deleting whole old runs, but none that a gate or an open alert may still need."""

import datetime
from collections.abc import Sequence

from evalsteps.config import Config, Gate
from evalsteps.config.spans import before
from evalsteps.history.runs import History, Run
from evalsteps.result.entry import Entry

_GOOD_RUNS_KEPT = 12  # as many as a thin slice is looked for in


def prune(history: History, config: Config, today: datetime.date) -> int:
    """Returns how many runs were deleted. One that cannot be read stays."""
    if config.history.keep is None:
        return 0
    runs = list(history.newest_first(today.isoformat()))
    judged = [run for run in runs if run.entry.gates]
    regular = [run for run in runs if not run.entry.aside]
    needed = [*regular[:1], *judged[:1]]
    needed += [run for gate in config.gates for run in _oldest_needed(config, gate, judged)]
    first_kept = min([before(today, config.history.keep).isoformat(), *(run.entry.as_of for run in needed)])
    old = [run for run in runs if run.entry.as_of < first_kept]
    for run in reversed(old):
        history.store.remove_run(run.folder)
    return len(old)


def _oldest_needed(config: Config, gate: Gate, judged: Sequence[Run]) -> Sequence[Run]:
    """The gate's last good run, where its open breach begins; or for `previous`, its last possible yardstick.

    `judged` is newest first. A gate without such a run needs all that it has.
    """
    is_previous = gate.versus == "previous"
    own = [run for run in judged if is_previous or any(each.name == gate.title for each in run.entry.gates)]
    good = [run for run in own if _is_good(run.entry, gate)]
    if not is_previous or not good:
        return good[:1] or own[-1:]
    span = gate.window or config.data.window
    latest = datetime.date.fromisoformat(good[0].entry.as_of)
    apart = [run for run in good if not span or run.entry.as_of <= before(latest, span).isoformat()]
    return apart[_GOOD_RUNS_KEPT - 1 : _GOOD_RUNS_KEPT] or own[-1:]


def _is_good(entry: Entry, gate: Gate) -> bool:
    """Whether the gate passed. A gate against `previous` may have had another title, so all such gates must have."""
    own = [each for each in entry.gates if each.name == gate.title or each.versus == gate.versus == "previous"]
    return any(each.status == "pass" for each in own) and not any(each.is_breach for each in own)
