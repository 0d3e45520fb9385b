"""Waivers: a known breach that fails no run and alerts no one, for a stated reason and until a stated day."""

from collections.abc import Sequence
from dataclasses import replace

from evalsteps.config.auditing import Waiver
from evalsteps.config.fields import cell_text
from evalsteps.result.rows import Verdict
from evalsteps.table.slices import Cut


def waived(verdict: Verdict, waivers: Sequence[Waiver], as_of: str) -> Verdict:
    """The verdict keeps its status, so the history still knows the run as a bad one."""
    in_force = [each for each in waivers if as_of <= each.until.isoformat() and _covers(each, verdict)]
    if not in_force:
        return verdict
    longest = max(in_force, key=lambda waiver: waiver.until)
    message = f"Waived until {longest.until} ({longest.reason}): {verdict.message}"
    return replace(verdict, waived_until=longest.until.isoformat(), message=message)


def _covers(waiver: Waiver, verdict: Verdict) -> bool:
    """A waiver of one slice does not cover an entry of the gate as a whole."""
    if not verdict.is_breach or verdict.name != waiver.gate or not waiver.where.keys() <= verdict.slice.keys():
        return False
    wanted = tuple((column, cell_text(value)) for column, value in waiver.where.items())
    return Cut(tuple(waiver.where), wanted).matches(verdict.slice)
