"""Where and since when a column has drifted, from the figures of the run's slices and periods."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from evalsteps.config.roles import PERIOD
from evalsteps.result import Note
from evalsteps.result.origin import ESTIMATE_SUSPECT
from evalsteps.result.rows import MODEL, MetricRow, Verdict
from evalsteps.support.words import figure, listing, slice_name

_FEWEST_ROWS = 30


def located(verdict: Verdict, rows: Sequence[MetricRow]) -> Verdict:
    """Adds the worst slice and the first period to a failure of all rows. `rows` are those of the verdict's metric."""
    if verdict.status != "fail" or verdict.slice or verdict.versus or verdict.max is None:
        return verdict
    limit, sentences = verdict.max, []
    known = [row for row in rows if row.model == MODEL and row.value is not None and row.rows >= _FEWEST_ROWS]

    def is_beyond(row: MetricRow) -> bool:
        return (row.value or 0) > max(limit, row.noise or 0)

    slices = [row for row in known if row.slice and PERIOD not in row.slice]
    if beyond := list(filter(is_beyond, slices)):
        worst = max(beyond, key=lambda row: row.value or 0)
        best = min((row for row in slices if row.slice.keys() == worst.slice.keys()), key=lambda row: row.value or 0)
        against = "" if is_beyond(best) else f", against {figure(best.value, digits=2)} for {slice_name(best.slice)}"
        sentences.append(f"It is worst for {slice_name(worst.slice)}: {figure(worst.value, digits=2)}{against}.")
    periods = sorted((row for row in known if list(row.slice) == [PERIOD]), key=lambda row: row.slice[PERIOD] or "")
    if beyond := list(filter(is_beyond, periods)):
        since = " or earlier" if beyond[0] is periods[0] else ""
        ended = list(takewhile(lambda row: not is_beyond(row), reversed(periods)))
        until = f", and is back within it from that of {ended[-1].slice[PERIOD]}" if ended else ""
        sentences.append(f"It went beyond the limit in the period of {beyond[0].slice[PERIOD]}{since}{until}.")
    return replace(verdict, message=" ".join([verdict.message, *sentences]))


def notes_on_estimates(drifted: Sequence[str], has_estimates: bool) -> list[Note]:
    """Broken inputs often make a model surer of itself, which raises every estimate."""
    if not (drifted and has_estimates):
        return []
    message = (
        f"The estimates are suspect, and a good one is no good news: drift is breached in {listing(drifted)}, so the "
        "scores may no longer mean what they did in the reference."
    )
    return [Note(ESTIMATE_SUSPECT, message)]
