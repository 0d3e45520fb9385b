"""Gates on columns and on classes. One such as `psi[*]` or `recall[*]` is judged on each, under its own name."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

from evalsteps.config import Gate
from evalsteps.engine.measure import Measurement
from evalsteps.gates.comparators import Context
from evalsteps.gates.judge import Judgement, judge_gate, undefined_verdict
from evalsteps.gates.whereabouts import located
from evalsteps.metrics.axes import ALL_ROWS, total
from evalsteps.metrics.built_in import drift
from evalsteps.metrics.built_in.decisions import counts
from evalsteps.result import Note
from evalsteps.result.rows import MODEL, Verdict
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
    of_columns = as_part_of(gate, context)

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
    verdicts: list[Verdict] = []
    notes: list[Note] = []
    for column, of_one in gates_on_each(gate, columns).items():
        judgement = judged(of_one, column)
        if column in watched.unbinned and family != drift.MISSING:
            # Free text can show that it has gone or collapsed, and never that it is stable.
            is_gone = column in watched.vanished
            judgement = Judgement([each for each in judgement.verdicts if is_gone or each.status == "fail"])
        verdicts += [replace(verdict, name=gate.title, column=column) for verdict in judgement.verdicts]
        notes += judgement.notes
    return Judgement(verdicts, _fewer(notes, gate, "column"))


def judge_classes(gate: Gate, measured: Sequence[Measurement], context: Context) -> Judgement:
    classes = classes_for(gate, measured[0], context)
    if not classes:
        return judge_gate(gate, measured, context)
    verdicts: list[Verdict] = []
    notes: list[Note] = []
    for name, of_one in gates_on_each(gate, classes).items():
        judgement = judge_gate(of_one, measured, as_part_of(gate, context))
        verdicts += [replace(verdict, name=gate.title, column=name) for verdict in judgement.verdicts]
        notes += judgement.notes
    return Judgement(verdicts, _fewer(notes, gate, "class"))


def classes_for(gate: Gate, judged: Measurement, context: Context) -> list[str]:
    """The classes that the model scores or predicts, or that labels have, also those of a reference that it is held to.

    One that only another model predicts is not among them.
    """
    if context.no_labels or not judged.study.outputs:
        return []
    found: dict[str, str] = {}
    for measured in (judged, *([context.reference] if context.reference and gate.versus == "reference" else [])):
        view = measured.overall.models[MODEL]
        occurs = total(counts(view).actual + counts(view).called)[:, ALL_ROWS] > 0
        names = view.classes if measured.study.outputs[MODEL].scores else compress(view.classes, occurs)
        found |= {key: name for name in names if (key := context.names.rule.key(name)) not in found}
    return list(found.values())


def gates_on_each(gate: Gate, names: Sequence[str]) -> dict[str, Gate]:
    """The gate with each of these names in place of its *."""
    confidence, family = gate.confidence, gate.metric.removesuffix("[*]")
    if gate.judge not in ("estimate", "pessimistic"):  # Bonferroni: each name is one more chance of a false alarm
        confidence = 1 - (1 - confidence) / len(names)
    return {name: gate.model_copy(update={"metric": f"{family}[{name}]", "confidence": confidence}) for name in names}


def as_part_of(gate: Gate, context: Context) -> Context:
    """The history knows the verdicts of every column or class by the title of the whole gate."""
    return replace(context, previous=lambda _, is_its_metric: context.previous(gate, is_its_metric))


def _of_vanished(verdict: Verdict, family: str, column: str) -> Verdict:
    """A column that was nearly empty in the reference too would have a small psi."""
    if family != drift.MISSING and verdict.status in ("pass", "undefined"):
        where = f" for {slice_name(verdict.slice)}" if verdict.slice else ""
        message = f"{verdict.metric}{where} cannot be judged: the column has vanished."
        return replace(verdict, status="undefined", message=message, remarks=None)
    return verdict.with_remarks(f"The column {column} has vanished.", first=True)


def _fewer(notes: Sequence[Note], gate: Gate, noun: str) -> list[Note]:
    waiting = [note for note in notes if note.code == "nothing_to_compare"]
    if len(waiting) <= _NOTES_APART:
        return list(notes)
    message = f"{gate.title} has entries skipped in {counted(len(waiting), noun)}: no earlier run has their figures."
    return [*(note for note in notes if note not in waiting), Note("nothing_to_compare", message)]
