"""What a breach of drift says: where and since when, and that estimates beside it are suspect."""

from collections.abc import Iterable, Sequence

from evalsteps.result import Note
from evalsteps.result.origin import ESTIMATE_SUSPECT
from evalsteps.result.rows import MetricRow, Verdict
from evalsteps.result.whereabouts import whereabouts
from evalsteps.support.words import figure, listing, slice_name


def located(verdict: Verdict, rows: Iterable[MetricRow]) -> Verdict:
    """Adds the worst slice and the first period to a failure of all rows."""
    if verdict.slice or verdict.versus:
        return verdict
    found, remarks = whereabouts(verdict, rows, "number", {}), []
    if worst := found.worst:
        best = found.best
        against = f", against {figure(best.value, digits=2)} for {slice_name(best.slice)}" if best else ""
        remarks.append(f"Worst for {slice_name(worst.slice)}: {figure(worst.value, digits=2)}{against}.")
    if found.since:
        until = f", until that of {found.until}" if found.until else ""
        remarks.append(f"Since the period of {found.since}{' or earlier' if found.may_be_earlier else ''}{until}.")
    return verdict.with_remarks(*remarks)


def notes_on_estimates(drifted: Sequence[str], has_estimates: bool) -> list[Note]:
    """Broken inputs often make a model surer of itself, which raises every estimate."""
    if not (drifted and has_estimates):
        return []
    message = (
        f"The estimates are suspect, and a good one is no good news: drift is breached in {listing(drifted)}, so the "
        "scores may no longer mean what they did in the reference."
    )
    return [Note(ESTIMATE_SUSPECT, message)]
