"""A gate that needs no labels is judged on the newest rows too, and the worse entry counts."""

from collections.abc import Sequence
from dataclasses import replace

from evalsteps.gates.judge import Judgement
from evalsteps.result.origin import WindowRow
from evalsteps.result.rows import PERIOD, Verdict
from evalsteps.table.slices import slice_identity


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


def in_whole_periods(judgement: Judgement, whole: Sequence[str]) -> Judgement:
    """The newest window may cut a period at either end, and a total of what is left says nothing."""
    kept = [each for each in judgement.verdicts if PERIOD not in each.slice or each.slice[PERIOD] in whole]
    return replace(judgement, verdicts=kept)


def _of_recent_rows(verdict: Verdict, window: WindowRow) -> Verdict:
    return replace(verdict, window="recent").with_remarks(f"Newest rows, {window.days}.", first=True)
