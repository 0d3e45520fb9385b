"""A gate that needs no labels is judged on the newest rows too, and the worse entry counts."""

from dataclasses import replace

from evalsteps.gates.judge import Judgement
from evalsteps.result.origin import WindowRow
from evalsteps.result.rows import Verdict
from evalsteps.validate.slices import slice_identity


def worse_of(mature: Judgement, recent: Judgement, window: WindowRow) -> Judgement:
    verdicts = list(mature.verdicts)
    places = {slice_identity(verdict.slice): place for place, verdict in enumerate(verdicts)}
    for verdict in recent.verdicts:
        place = places.get(slice_identity(verdict.slice))
        if place is None:
            verdicts.append(_of_recent_rows(verdict, window))
        elif verdict.is_breach and not verdicts[place].is_breach:
            verdicts[place] = _of_recent_rows(verdict, window)
    return Judgement(verdicts, [*mature.notes, *recent.notes])


def _of_recent_rows(verdict: Verdict, window: WindowRow) -> Verdict:
    days = f"from {window.first} to {window.last}" if window.first else f"up to {window.last}"
    return replace(verdict, message=f"{verdict.message} That is of the newest rows, {days}.", window="recent")
