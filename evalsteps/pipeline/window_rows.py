"""One window's rows. They are validated once, however many candidates are then measured on them."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

from evalsteps.config import Config
from evalsteps.config.roles import LABEL
from evalsteps.engine.measure import Measurements, Work, measure
from evalsteps.metrics.built_in.money import REDEEMED
from evalsteps.pipeline.inputs import Loaded
from evalsteps.pipeline.planner import Planner, RunPlan, Tables
from evalsteps.pipeline.windows import waiting_in_trial
from evalsteps.result import Note
from evalsteps.result.doubts import Doubt, found_in
from evalsteps.support.bad_data import BadData, blaming
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Workers
from evalsteps.table import Population, Selection, check_table

Selections = dict[Population, Selection]


class WindowRows:
    """Its methods may raise BadData. They take a candidate's name, or None where there are no candidates."""

    def __init__(
        self, planners: Mapping[str | None, Planner], config: Config, loaded: Loaded, day: datetime.date, spill: Spill
    ) -> None:
        self.plans = {name: planner.run() for name, planner in planners.items()}
        self._tables = Tables.of(self.plans.values())
        self._training, self._spill = loaded.training, spill
        self.inputs = loaded.on(config, self._tables.data, day, spill)
        self._waiting = waiting_in_trial(config, self._tables.data, loaded.dated)
        self._selections: Selections = {}
        self._notes: list[Note] = []  # those that hold for every candidate

    def validate(self, candidate: str | None, workers: Workers) -> list[Note]:
        """Checks the data's table and the reference's, unless that is done, and returns what was noticed."""
        if not self._selections:
            self._selections, unfit = self._checked(workers)
            self._notes = [*self._doubts_on_training()]
            if unfit:
                from evalsteps.analyses.explain import without_reference  # as in the planner

                self._notes.append(without_reference(unfit))
        return [*self._notes_of(self.plans[candidate]), *self._notes]

    def judged_rows(self, candidate: str | None) -> Selection:
        return self._selections[self.plans[candidate].judged.population]

    def measure_in_full(self, candidate: str | None) -> Measurements:
        return self._measure([self.plans[candidate]])[0]

    @cached_property
    def measured_for_choosing(self) -> dict[str | None, Measurements]:
        """What the verdicts and the choice need of every candidate, from one pass over the judged rows."""
        return dict(zip(self.plans, self._measure([plan.for_choosing() for plan in self.plans.values()]), strict=True))

    def _checked(self, workers: Workers) -> tuple[Selections, str | None]:
        """The selections, and why the reference is unfit for [explain], if it is for that alone."""
        inputs, (data, reference) = self.inputs, self._tables
        # A formula could make labels out of empty cells, so where there are none the label is not read at all.
        spec = replace(data, unread=frozenset({LABEL, REDEEMED})) if inputs.no_labels else data
        selections, unfit = check_table(spec, inputs.data.rows, self._spill, workers), inputs.unfit_to_explain
        if inputs.reference and reference.populations:
            check = partial(check_table, rows=inputs.reference, spill=self._spill, workers=workers)
            with blaming("reference"):
                try:
                    selections |= check(reference.without_explaining() if unfit else reference)
                except BadData as error:
                    selections |= check(reference.without_explaining())
                    unfit = error.problems[0].without_cells
        return selections, unfit

    def _doubts_on_training(self) -> Iterator[Note]:
        """The judged rows must be new to the model, and so must the labelled ones that an analysis learns from."""
        plan = next(iter(self.plans.values()))
        populations = [plan.judged.population, *(each.population for one in plan.analyses for each in one.studies())]
        for population in dict.fromkeys(populations):
            is_evidence = population is plan.judged.population or LABEL in population.roles
            if self._training and is_evidence and population in self._selections:
                yield from self._training.notes_on(self._selections[population], population.source)

    def _notes_of(self, plan: RunPlan) -> Iterator[Note]:
        """Of most populations only the doubts are kept, since their other notes would repeat those of the same rows."""
        in_full = [evaluation.population for evaluation in (plan.judged, plan.compared) if evaluation]
        for population in (*plan.data.populations, *plan.reference.populations):
            if population in self._selections and not population.only_explains:
                notes = self._selections[population].notes
                yield from found_in(
                    population.source, [note for note in notes if population in in_full or isinstance(note, Doubt)]
                )

    def _measure(self, plans: Sequence[RunPlan]) -> list[Measurements]:
        return measure(list(map(self._work_of, plans)), self._selections)

    def _work_of(self, plan: RunPlan) -> Work:
        selections, no_labels = self._selections, self.inputs.no_labels
        studies = [
            evaluation.study(
                selections[evaluation.population], no_labels is None or no_labels.due is None, self._waiting
            )
            for evaluation in plan.evaluations
            if evaluation.population in selections
        ]
        analyses = plan.analyses
        if not studies[0].has_labels:
            analyses = list(filter(None, (analysis.without_labels() for analysis in analyses)))
        studies += [study for analysis in analyses for study in analysis.studies() if study.population in selections]
        return Work(studies, analyses)
