"""Gates on columns. One such as `psi[*]` is judged as a gate on each drift column, under its own name."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from evalsteps.config import Gate
from evalsteps.engine.measure import Measurement
from evalsteps.gates.comparators import Context
from evalsteps.gates.judge import Judgement, judge_gate, undefined_verdict
from evalsteps.gates.whereabouts import located
from evalsteps.metrics.built_in import drift
from evalsteps.result import Note
from evalsteps.result.rows import Verdict
from evalsteps.support.words import counted, slice_name

_NOTES_APART = 3  # more columns than this with nothing to compare share a note


class StarColumns(NamedTuple):
    """The columns that * stands for."""

    binned: Sequence[str]
    unbinned: Sequence[str]  # free text, ids and the like
    vanished: Collection[str]


def judge_columns(gate: Gate, watched: StarColumns, measured: Sequence[Measurement], context: Context) -> Judgement:
    described = context.names.catalog.find(gate.metric)
    family = str(described.family)

    # The history knows every column's verdicts by the title of the whole gate.
    of_columns = replace(context, previous=lambda _, is_its_metric: context.previous(gate, is_its_metric))

    def judged(of_one: Gate, column: str) -> Judgement:
        judgement = judge_gate(of_one, measured, of_columns)
        if column in watched.vanished:
            return replace(judgement, verdicts=[_of_vanished(each, family, column) for each in judgement.verdicts])
        if not any(each.status == "fail" for each in judgement.verdicts):
            return judgement
        rows = [row for each in measured for row in each.metric_rows if row.metric == of_one.metric]
        return replace(judgement, verdicts=[located(each, rows) for each in judgement.verdicts])

    if described.of_column != drift.EVERY_COLUMN:
        return judged(gate, str(described.of_column))
    columns = [*watched.binned, *watched.unbinned]
    if not (columns if family == drift.MISSING else watched.binned):
        why = "cannot be judged: there is no column to watch. Name some under [drift], as columns."
        return Judgement([undefined_verdict(gate, described, why)])
    confidence = gate.confidence
    if gate.judge not in ("estimate", "pessimistic"):  # Bonferroni: each column is one more chance of a false alarm
        confidence = 1 - (1 - confidence) / len(columns)
    verdicts: list[Verdict] = []
    notes: list[Note] = []
    for column in columns:
        of_one = gate.model_copy(update={"metric": drift.name_of(family, column), "confidence": confidence})
        judgement = judged(of_one, column)
        if column in watched.unbinned and family != drift.MISSING:
            # Free text can show that it has gone or collapsed, and never that it is stable.
            is_gone = column in watched.vanished
            judgement = Judgement([each for each in judgement.verdicts if is_gone or each.status == "fail"])
        verdicts += [replace(verdict, name=gate.title, column=column) for verdict in judgement.verdicts]
        notes += judgement.notes
    return Judgement(verdicts, _fewer(notes, gate))


def _of_vanished(verdict: Verdict, family: str, column: str) -> Verdict:
    """A column that was nearly empty in the reference too would have a small psi."""
    if family != drift.MISSING and verdict.status in ("pass", "undefined"):
        where = f" for {slice_name(verdict.slice)}" if verdict.slice else ""
        message = f"{verdict.metric}{where} cannot be judged: the column has vanished."
        return replace(verdict, status="undefined", message=message)
    return replace(verdict, message=f"The column {column} has vanished. {verdict.message}")


def _fewer(notes: Sequence[Note], gate: Gate) -> list[Note]:
    waiting = [note for note in notes if note.code == "nothing_to_compare"]
    if len(waiting) <= _NOTES_APART:
        return list(notes)
    message = (
        f"{gate.title} has entries skipped in {counted(len(waiting), 'column')}: no earlier run has their figures."
    )
    return [*(note for note in notes if note not in waiting), Note("nothing_to_compare", message)]
