"""Thresholds from targets. They are found on the reference first, and the run then goes on as with stated ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from evalsteps.analyses.labelling import Labelling
from evalsteps.config import Config, Gate
from evalsteps.config.model import CHEAPEST, Target
from evalsteps.config.roles import score_key
from evalsteps.engine.measure import Work, measure
from evalsteps.gates.judge import undefined_verdict
from evalsteps.pipeline.inputs import Loaded
from evalsteps.pipeline.planner import Planner, tables_for
from evalsteps.policies.tuning import ThresholdFit, Tuned
from evalsteps.result import Note, ResultFields, doubts, leading
from evalsteps.result.doubts import OF_DATA, Doubt, DoubtCode, as_notes, found_in
from evalsteps.result.rows import CHAMPION, MODEL, MetricRow, Verdict, status_of
from evalsteps.support.bad_data import blaming
from evalsteps.support.spill import Spill
from evalsteps.support.words import figure
from evalsteps.support.workers import Workers
from evalsteps.table import Selection, check_table
from evalsteps.table.ids.overlap import ScoredRows

_SAME_ROWS: DoubtCode = "tuned_on_judged_rows"


@dataclass(frozen=True, kw_only=True)
class Found:
    target: Target
    tuned: Tuned
    rows: ScoredRows  # of the reference
    doubts: Sequence[Doubt]  # on those rows
    lacks_weights: bool  # although the data has them


@dataclass(frozen=True)
class Thresholds:
    found: Mapping[str, Found]  # by the names of `Config.named_models`

    @classmethod
    def of(cls, config: Config, loaded: Loaded, spill: Spill, workers: Workers) -> "Thresholds":
        """Raises BadData for a reference that is unfit."""
        studies = Planner(config).tuning()
        assert loaded.reference is not None
        spec = replace(tables_for(config).reference, populations=[study.population for study in studies.values()])
        with blaming("reference"):
            selections = check_table(spec, loaded.reference, spill, workers)
        shared: list[Note] = [note for note in loaded.notes if isinstance(note, Doubt) and "reference" in note.sources]
        if loaded.training:
            shared += loaded.training.notes_on(next(iter(selections.values())), "reference")
        found = {}
        for name, study in studies.items():
            model, selection = config.named_models[name], selections[study.population]
            (measured,) = measure([Work([study], ())], selections)
            notes = [*shared, *found_in("reference", selection.notes), *Labelling(()).findings(measured).notes]
            assert model.target is not None
            found[name] = Found(
                target=model.target,
                tuned=measured.judged.passes.value_of(ThresholdFit(model.target)),
                rows=ScoredRows.of(selection, score_key(model.section(name)), loaded.dataset.rows, spill),
                doubts=[note for note in notes if isinstance(note, Doubt)],
                lacks_weights=bool(config.data.weight) and not selection.reader.keys_for("weight"),
            )
        return cls(found)

    def applied_to(self, config: Config) -> Config:
        return config.with_thresholds({name: each.tuned.threshold for name, each in self.found.items()})

    def doubts_on(self, config: Config, judged: Selection) -> Iterator[Doubt]:
        """Whatever is doubtful about a threshold touches its model's decisions. `config` has one model, as below."""
        for name, found in self._in_use(config).items():
            about = frozenset({doubts.decisions(name)})
            yield from (replace(each, about=about, sources=OF_DATA, touches=lambda _: True) for each in found.doubts)
            if found.tuned.obstacle:
                message = f"No threshold was found for the {name}'s target, so its figures are of a stand-in."
                yield doubts.doubt("threshold_unreachable", message, about)
            elif share := found.rows.share_of(judged):
                cause = f"The {name}'s threshold was found on {figure(share, 'share')} of the rows that judge it."
                yield doubts.doubt(_SAME_ROWS, f"{cause} Give the reference other rows.", about)

    def added_to(self, result: ResultFields, config: Config) -> ResultFields:
        """The result with each threshold and a note on it, or else with a breach that says why there is none."""
        if result.problems or not (in_use := self._in_use(config)):
            return result
        breaches = {name: each for name, found in in_use.items() if (each := _breach(config, name, found, result))}
        notes = [_note_on(name, found, result) for name, found in in_use.items() if name not in breaches]
        verdicts = (*breaches.values(), *result.gates)
        return replace(
            result,
            gates=verdicts,
            status=status_of(verdicts),
            notes=as_notes([*notes, *result.notes]),
            thresholds={name: None if name in breaches else found.tuned.threshold for name, found in in_use.items()},
        )

    def _in_use(self, config: Config) -> dict[str, Found]:
        """Those of the model and of the champion."""
        names = {MODEL: config.candidate or MODEL} | ({CHAMPION: CHAMPION} if config.champion else {})
        return {name: self.found[stated] for name, stated in names.items() if stated in self.found}


def _breach(config: Config, name: str, found: Found, result: ResultFields) -> Verdict | None:
    raised = [*found.doubts, *(note for note in result.notes if note.code == _SAME_ROWS)]
    standing = next((note for note in raised if note.code not in config.accepted_doubts), None)
    if found.tuned.obstacle:
        why = f"cannot reach {found.target} on the reference: {found.tuned.obstacle}."
    elif standing:
        why = f'is in doubt. {standing.without_cells} To use it anyway, set accept = ["{standing.code}"] in a gate.'
    else:
        return None
    metric = config.catalog.find(leading.COST if found.target.kind == CHEAPEST else found.target.kind)
    gate = Gate.model_construct(name=f"{config.models[name].section(name)}.threshold", metric=metric.name)
    return undefined_verdict(gate, metric, why)


def _note_on(name: str, found: Found, result: ResultFields) -> Note:
    target = found.target
    message = f"The {name}'s threshold is {found.tuned.threshold!r}, found on the reference for {target}."
    if found.lacks_weights:
        message += " The reference has no weights, so its rows counted equally."
    rows = (row for row in result.metric_rows if (row.metric, row.model) == (target.kind, name) and not row.slice)
    if (row := next(rows, None)) and row.value is not None:
        message += f" On the judged rows, {target.kind} is {figure(row.value)}."
        message += " That misses the target by more than chance." if _surely_misses(row, target) else ""
    return Note("threshold_found", message)


def _surely_misses(row: MetricRow, target: Target) -> bool:
    if row.low is None or row.high is None:
        return False
    return row.low > target.level if target.kind == "fpr" else row.high < target.level
