"""A gate on every column or class has dozens of verdicts. Lists for people give its worst, and sum up the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalsteps.result.rows import Verdict
from evalsteps.support.words import counted, listing

BREACHES_IN_FULL = 3
COLUMNS_NAMED = 12


def condensed(verdicts: Sequence[Verdict]) -> list[Verdict]:
    """Other gates' verdicts stay as they are. One that stands for several columns is their worst, reworded."""
    of_columns: dict[str, list[Verdict]] = {}
    for verdict in verdicts:
        if verdict.column is not None:
            of_columns.setdefault(verdict.name, []).append(verdict)
    found = []
    for verdict in verdicts:
        if verdict.column is None:
            found.append(verdict)
        elif verdict.name in of_columns:
            found += _of_one_gate(of_columns.pop(verdict.name))
    return found


def each_gates_worst_first(verdicts: Sequence[Verdict], room: int) -> list[Verdict]:
    """In a list with room for only so many, one gate's slices must not crowd out another gate, or its own worst."""
    if len(verdicts) <= room:
        return list(verdicts)
    worst: dict[tuple[str, str], Verdict] = {}
    for verdict in sorted(verdicts, key=lambda verdict: verdict.margin):
        worst.setdefault((verdict.name, verdict.mark), verdict)
    return sorted(verdicts, key=lambda each: (not each.is_breach, worst[each.name, each.mark] is not each))


def worst_of_each_column(verdicts: Sequence[Verdict]) -> list[Verdict]:
    """The worst of one gate's verdicts for each column, worst first."""
    worst: dict[str | None, Verdict] = {}
    for verdict in sorted(verdicts, key=lambda verdict: verdict.worst_first):
        worst.setdefault(verdict.column, verdict)
    return list(worst.values())


def _of_one_gate(verdicts: Sequence[Verdict]) -> Iterator[Verdict]:
    columns, name = worst_of_each_column(verdicts), verdicts[0].name
    noun = verdicts[0].column_noun
    breached = [verdict for verdict in columns if verdict.is_breach]
    in_full = breached if len(breached) <= BREACHES_IN_FULL else breached[: BREACHES_IN_FULL - 1]
    for worst in in_full:
        others = sum(each.is_breach and each.column == worst.column for each in verdicts) - 1
        yield worst.with_remarks(f"It is breached in {counted(others, 'more slice')}.") if others else worst
    if rest := breached[len(in_full) :]:
        names = listing((verdict.column for verdict in rest), COLUMNS_NAMED)
        message = f"{name} is breached in {counted(len(rest), f'more {noun}')}: {names}."
        yield replace(rest[0], message=message, remarks=None)
    for status, words in (("skipped", "is skipped in"), ("pass", "holds in")):
        # A column with a slice that passed has passed, though another slice was skipped.
        alike = [each for each in verdicts if each.status == status]
        passed = {each.column for each in verdicts if each.status == "pass"} if status == "skipped" else set()
        left_out = passed | {each.column for each in breached}
        if some := worst_of_each_column([each for each in alike if each.column not in left_out]):
            count = f"{len(some):,} of {counted(len(columns), noun)}"
            example = f"{'Nearest the limit' if status == 'pass' else 'For one'}, {some[0].with_its_remarks}"
            yield replace(some[0], message=f"{name} {words} {count}.", remarks=(example,))
