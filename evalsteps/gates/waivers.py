"""Waivers: a known breach that fails no run and alerts no one, for a stated reason and until a stated day."""

from collections.abc import Sequence
from dataclasses import replace

from evalsteps.config.auditing import Waiver
from evalsteps.config.fields import cell_text
from evalsteps.result.rows import Verdict
from evalsteps.support.spellings import canonical


def waived(verdict: Verdict, waivers: Sequence[Waiver], as_of: str) -> Verdict:
    """The verdict keeps its status, so the history still knows the run as a bad one."""
    in_force = [each for each in waivers if as_of <= each.until.isoformat() and _covers(each, verdict)]
    if not in_force:
        return verdict
    longest = max(in_force, key=lambda waiver: waiver.until)
    message = f"{verdict.message} Waived until {longest.until} ({longest.reason})."
    return replace(verdict, waived_until=longest.until.isoformat(), message=message)


def _covers(waiver: Waiver, verdict: Verdict) -> bool:
    """A waiver of one slice does not cover an entry of the gate as a whole."""
    if not verdict.is_breach or verdict.name != waiver.gate or not waiver.where.keys() <= verdict.slice.keys():
        return False
    return all(_is_named(verdict.slice[column], wanted) for column, wanted in waiver.where.items())


def _is_named(cell: str | None, wanted: str | float) -> bool:
    """A quoted text is no number, so the version "1.1" is not "1.10"."""
    if isinstance(wanted, str):
        return (cell or "").casefold() == wanted.casefold()
    return canonical(cell or "") == canonical(cell_text(wanted))
