"""Thresholds from targets. They are found on the reference first, and the run then goes on as with stated ones."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from evalsteps.config import Config, Gate
from evalsteps.config.model import CHEAPEST, Target
from evalsteps.config.roles import score_key
from evalsteps.engine.passes import Passes
from evalsteps.gates.judge import undefined_verdict
from evalsteps.pipeline.planner import Planner, tables_for
from evalsteps.policies.tuning import ThresholdFit, Tuned
from evalsteps.result import Note, ResultFields, doubts, leading
from evalsteps.result.doubts import Doubt, as_notes
from evalsteps.result.rows import CHAMPION, MODEL, MetricRow, Verdict, status_of
from evalsteps.support.bad_data import blaming
from evalsteps.support.spill import Spill
from evalsteps.support.words import figure
from evalsteps.support.workers import Workers
from evalsteps.table import Masked, Selection, check_table
from evalsteps.table.ids.overlap import fingerprint


@dataclass(frozen=True, kw_only=True)
class Found:
    target: Target
    tuned: Tuned
    rows: int  # of the reference
    fingerprint: int  # of their scores

    def is_of(self, rows: Selection, key: str) -> bool:
        """Whether it was found on these very rows. `key` is the role of their scores."""
        return rows.rows == self.rows and key in rows.reader.checked and fingerprint(rows, key) == self.fingerprint


@dataclass(frozen=True)
class Thresholds:
    found: Mapping[str, Found]  # by the names of `Config.named_models`

    @classmethod
    def of(cls, config: Config, reference: Masked | None, spill: Spill, workers: Workers) -> "Thresholds":
        """Raises BadData for a reference that is unfit."""
        studies = Planner(config).tuning()
        assert reference is not None
        spec = replace(tables_for(config).reference, populations=[study.population for study in studies.values()])
        with blaming("reference"):
            selections = check_table(spec, reference, spill, workers)
        found = {}
        for name, study in studies.items():
            model, selection = config.named_models[name], selections[study.population]
            assert model.target is not None
            found[name] = Found(
                target=model.target,
                tuned=Passes(study, selection, others={}).value_of(ThresholdFit(model.target)),
                rows=selection.rows,
                fingerprint=fingerprint(selection, score_key(model.section(name))),
            )
        return cls(found)

    def applied_to(self, config: Config) -> Config:
        return config.with_thresholds({name: each.tuned.threshold for name, each in self.found.items()})

    def to_ship(self, name: str) -> float | None:
        """None where there was no target, or it is out of reach."""
        found = self.found.get(name)
        return found.tuned.threshold if found and not found.tuned.obstacle else None

    def doubts_on(self, config: Config, judged: Selection) -> Iterator[Doubt]:
        """`config` has one model, as in all that follows."""
        for name, found in self._in_use(config).items():
            about, key = [doubts.decisions(name)], score_key(config.models[name].section(name))
            if found.tuned.obstacle:
                message = f"The {name}'s threshold cannot reach its target, and is only the nearest. Ask for less."
                yield doubts.doubt("threshold_unreachable", message, about)
            elif found.is_of(judged, key):
                message = f"The {name}'s threshold was found on the very rows that judge it. Give the reference others."
                yield doubts.doubt("tuned_on_judged_rows", message, about)

    def added_to(self, result: ResultFields, config: Config) -> ResultFields:
        """The result with the thresholds, a note on each, and a breach for each target that is out of reach."""
        in_use = self._in_use(config)
        if result.problems or not self.found:
            return result
        missed = [_out_of_reach(config, name, found) for name, found in in_use.items() if found.tuned.obstacle]
        notes = [_note_on(name, found, result) for name, found in in_use.items() if not found.tuned.obstacle]
        thresholds = {MODEL: self.to_ship(config.candidate or MODEL)} if MODEL in in_use else {}
        return replace(
            result,
            gates=(*missed, *result.gates),
            status=status_of([*missed, *result.gates]),
            notes=as_notes([*notes, *result.notes]),
            thresholds=thresholds | {name: self.to_ship(name) for name in self.found},
        )

    def _in_use(self, config: Config) -> dict[str, Found]:
        """Those of the model and of the champion."""
        names = {MODEL: config.candidate or MODEL} | ({CHAMPION: CHAMPION} if config.champion else {})
        return {name: self.found[stated] for name, stated in names.items() if stated in self.found}


def _metric_of(target: Target) -> str:
    return leading.COST if target.kind == CHEAPEST else target.kind


def _out_of_reach(config: Config, name: str, found: Found) -> Verdict:
    gate = Gate.model_construct(name=f"{config.models[name].section(name)}.threshold", metric=_metric_of(found.target))
    why = f"cannot reach {found.target} on the reference: {found.tuned.obstacle}."
    return undefined_verdict(gate, config.catalog.find(gate.metric), why)


def _note_on(name: str, found: Found, result: ResultFields) -> Note:
    target = found.target
    message = f"The {name}'s threshold is {found.tuned.threshold!r}, found on the reference for {target}."
    rows = (row for row in result.metric_rows if (row.metric, row.model) == (target.kind, name) and not row.slice)
    if (row := next(rows, None)) and row.value is not None:
        message += f" On the judged rows, {target.kind} is {figure(row.value)}."
        message += " That misses the target by more than chance." if _surely_misses(row, target) else ""
    return Note("threshold_found", message)


def _surely_misses(row: MetricRow, target: Target) -> bool:
    if row.low is None or row.high is None:
        return False
    return row.low > target.level if target.kind == "fpr" else row.high < target.level
