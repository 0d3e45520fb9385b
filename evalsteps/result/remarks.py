"""A verdict's line holds its remarks as far as they fit. Lists for people say the rest, and each caveat once."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from evalsteps.result.rows import Verdict

WORDS_IN_A_LINE = 30


def with_full_line(verdict: Verdict) -> Verdict:
    """Moves the leading remarks into the message. It comes last, when nothing more is added to that."""
    message, remarks = verdict.message, list(verdict.remarks or ())
    while remarks and len(f"{message} {remarks[0]}".split()) <= WORDS_IN_A_LINE:
        message += f" {remarks.pop(0)}"
    return replace(verdict, message=message, remarks=tuple(remarks) or None)


def in_full(verdicts: Iterable[Verdict]) -> Iterator[str]:
    """Each verdict's message and remarks, and those of its caveats that no earlier one has."""
    said: set[str] = set()
    for verdict in verdicts:
        caveats = [caveat for caveat in verdict.caveats or () if caveat not in said]
        said.update(caveats)
        yield " ".join([verdict.with_its_remarks, *caveats])


def caveats_of(verdicts: Iterable[Verdict]) -> list[str]:
    return list(dict.fromkeys(caveat for verdict in verdicts for caveat in verdict.caveats or ()))
