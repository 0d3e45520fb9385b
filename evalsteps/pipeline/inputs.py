"""The loading step: the predictions with their labels and their days, and the reference beside them."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from evalsteps.config import Config
from evalsteps.config.filters import filters_of
from evalsteps.config.roles import LABEL, OF_A_TRIAL, TIME, WEIGHT, sampling_roles
from evalsteps.config.sections import Labels
from evalsteps.formulas.compiler import Kind
from evalsteps.metrics.built_in.freshness import AGE
from evalsteps.pipeline.label_feed import LabelFeed, LabelsUnreachable, note_on, with_empty_columns
from evalsteps.pipeline.needed_days import NeededDays, from_needed_days
from evalsteps.pipeline.query_window import Parameters, WholeDays, parameters_by_section, uses_the_window
from evalsteps.pipeline.windows import Windowed, in_windows
from evalsteps.result import Note, doubts
from evalsteps.result.doubts import Doubt, doubt, found_in
from evalsteps.result.origin import InputRow
from evalsteps.result.rows import PERIOD
from evalsteps.sources import Dataset, Request, load, readable_again, wanted_by
from evalsteps.sources.dataset import Input
from evalsteps.sources.request import folded
from evalsteps.support.bad_data import BadData, blaming
from evalsteps.support.errors import ConfigError, TransientError
from evalsteps.support.spill import Spill
from evalsteps.support.words import listing
from evalsteps.support.workers import Workers
from evalsteps.table import Masked, Population, TableSpec
from evalsteps.table.days.window import Dated, dated
from evalsteps.table.ids.label_join import LabelJoin
from evalsteps.table.ids.overlap import TrainingRows
from evalsteps.table.no_labels import NoLabels
from evalsteps.table.own_schema import import_schema

Wanted = dict[str, frozenset[Kind]]
_AS_STORED: frozenset[Kind] = frozenset({"raw"})


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """The rows of one as-of day's windows."""

    data: Windowed
    notes: tuple[Note, ...]
    no_labels: NoLabels | None  # why the judged rows have none, where the run goes on
    reference: Masked | None
    unfit_to_explain: str | None


@dataclass(frozen=True, kw_only=True)
class Loaded:
    """The sources as they were read. Any number of days and windows can be taken from them."""

    dataset: Dataset
    dated: Dated | None  # with data.time
    origins: Mapping[str, tuple[Input, ...]]  # by the config's section
    no_labels: NoLabels | None  # why their source gave none
    with_outcomes: bool
    notes: tuple[Note, ...] = ()  # on the reference and the training rows
    reference: Masked | None = None
    unfit_to_explain: str | None = None  # why the reference could not be read with what [explain] asks of it
    training: TrainingRows | None = None

    def on(self, config: Config, spec: TableSpec, as_of: datetime.date, spill: Spill) -> Inputs:
        """Raises BadData for a window without rows."""
        feed = LabelFeed.of(config, spec, as_of) if self.with_outcomes else LabelFeed()
        data = Windowed(Masked.whole(self.dataset, [population.source for population in spec.populations]))
        if self.dated:
            data = in_windows(config, spec, self.dated, feed, spill)
        no_labels = self.no_labels or data.too_young
        if not no_labels and LABEL in spec.roles:
            no_labels = feed.among(spec, data.rows, are_joined="labels" in self.origins)
        notes = [*self.dataset.notes, *data.notes, *([note_on(no_labels)] if no_labels else []), *self.notes]
        return Inputs(
            data=data,
            notes=tuple(dict.fromkeys(notes)),
            no_labels=no_labels,
            reference=self.reference,
            unfit_to_explain=self.unfit_to_explain,
        )

    @property
    def files(self) -> list[Input]:
        return [origin for origins in self.origins.values() for origin in origins]

    @property
    def rows(self) -> tuple[InputRow, ...]:
        return tuple(
            InputRow(
                section=section,
                source=each.source,
                rows=each.rows,
                bytes=each.bytes,
                modified=each.modified,
                rows_left_out=each.rows_left_out,
            )
            for section, origins in self.origins.items()
            for each in origins
        )


class InputLoader:
    """Reads each source once, with the columns that all its populations need."""

    def __init__(
        self, config: Config, spec: TableSpec, given: Mapping[str, Any], spill: Spill, workers: Workers
    ) -> None:
        """`spec` is the data's. `given` has, by section, the rows that stand instead of the section's source."""
        self._config = config
        self._spec = spec
        self._given = given
        self._filters = filters_of(config)
        self._spill = spill
        self._workers = workers
        self._readable: dict[int, Any] = {}  # by the id of what was given
        self._parameters: Mapping[str, Parameters] = {}  # of each section's query, on the day that is being loaded
        self._days: NeededDays | None = None  # of the data
        self._may_prune = True

    def load(
        self, as_of: datetime.date, with_outcomes: bool = True, outage: str | None = None, all_days: bool = False
    ) -> Loaded:
        """The data with its labels. A list of targets is made without outcomes, and a backtest from all days.

        After LabelsUnreachable, its message may be given as the `outage`, and the labels are then not tried again.
        """
        config, spec = self._config, self._spec
        self._parameters = parameters_by_section(config, as_of, spec.populations)
        if own := spec.own_schema:
            import_schema(own.setting, own.folder)  # a mistake in it is the config's, so it comes before the data
        feed = LabelFeed.of(config, spec, as_of) if with_outcomes else LabelFeed()
        no_labels = feed.down(outage) if outage else None
        source, labels = config.labels if with_outcomes else None, None
        if source and not no_labels:
            labels, no_labels = self._labels(source, feed)
        self._may_prune = with_outcomes or bool(config.data.id)  # a list without ids gives each row's number

        def of_days(needed: NeededDays | None) -> Loaded:
            self._days, days = needed, None
            if source and labels:
                rows, origins = self._with_labels(source, labels)
            else:
                optional = [] if with_outcomes else spec.names([LABEL, *OF_A_TRIAL])
                rows = (
                    self._awaiting_labels(source) if source and no_labels else self._predictions(self._wanted, optional)
                )
                origins = {"data": rows.inputs}
            if config.data.time:
                days = dated(config.data, spec.columns([TIME], rows), rows, as_of, self._spill, self._workers)
            return Loaded(dataset=rows, dated=days, origins=origins, no_labels=no_labels, with_outcomes=with_outcomes)

        return of_days(None) if all_days else from_needed_days(config, spec, as_of, self._spill, of_days)

    def with_reference(self, inputs: Loaded, spec: TableSpec) -> Loaded:
        """A reference that lacks what only [explain] asks of it is read without that."""
        if not spec.populations:
            return inputs
        assert self._config.reference
        wanted = wanted_by(spec.reads())
        request = Request(self._config.reference, "reference", wanted, self._spill, self._workers, spec.dispensable)
        try:
            with blaming("reference"):
                dataset = self._load(request)
                if dataset.problems:
                    raise BadData(*dataset.problems)
        except BadData as error:
            if not any(population.only_explains for population in spec.populations):
                raise
            inputs = replace(inputs, unfit_to_explain=error.problems[0].without_cells)
            return self.with_reference(inputs, spec.without_explaining())
        return replace(
            inputs,
            reference=Masked.whole(dataset, ["reference"]),
            origins={**inputs.origins, "reference": dataset.inputs},
            notes=(*inputs.notes, *found_in("reference", dataset.notes)),
        )

    def with_training(self, inputs: Loaded) -> Loaded:
        if self._config.training is None:
            return inputs
        keys = {key: role for key, role in sampling_roles(self._config.data).items() if key != WEIGHT}
        spec = replace(self._spec, populations=[Population(source="all", roles=keys, optional=frozenset(keys))])
        wanted = wanted_by(spec.reads())
        request = Request(self._config.training, "training", wanted, self._spill, self._workers, spec.dispensable)
        with blaming("training"):
            dataset = self._load(request)
            training = TrainingRows.of(spec, dataset, inputs.dataset.rows, self._spill, self._workers)
        return replace(
            inputs,
            training=training,
            origins={**inputs.origins, "training": dataset.inputs},
            notes=(*inputs.notes, *map(_of_training, [*dataset.notes, *training.notes])),
        )

    @property
    def _wanted(self) -> Wanted:
        """The columns of the data and its labels, less those that are made from the time."""
        is_period_made = self._config.data.period and PERIOD not in self._spec.names([TIME])
        made = {AGE, *([PERIOD] if is_period_made else [])}
        return wanted_by(read for read in self._spec.reads() if read.name not in made)

    def _load(self, request: Request) -> Dataset:
        """A stream is read once, though loading may be tried again and two sections may share it."""
        section, given = request.section, self._given.get(request.section)
        if id(given) not in self._readable:
            self._readable[id(given)] = readable_again(given)
        request = replace(request, filter=self._filters.get(section), parameters=self._parameters[section])
        request = replace(request, times=frozenset(self._spec.names([TIME])), timezone=self._config.data.timezone)
        read = partial(load, folder=self._config.folder_of(section), data=self._readable[id(given)])
        if section == "data" and request.source.query and given is None:
            dataset = WholeDays(self._config, self._spec, request, read).rows()
        else:
            dataset = read(request)
        mixed = self._notes_on_mixed_rows(request, dataset) if section != "training" else []  # more rows are no risk
        return replace(dataset, notes=(*dataset.notes, *mixed))

    def _notes_on_mixed_rows(self, request: Request, dataset: Dataset) -> list[Note]:
        """The labels or the reference have a column by which the data is picked, and are not picked by it."""
        of_data = self._filters["data"].columns if "data" in self._filters else []
        own = request.filter.columns if request.filter else []
        untested = set(map(folded, dataset.header)) - set(map(folded, own))
        if names := [name for name in of_data if folded(name) in untested]:
            message = (
                f"data.filter tests {listing(names)}, and {request.section}.filter does not, though that table has it "
                f"too. Rows of other models may be mixed in, so test it in {request.section}.filter as well."
            )
            return [doubt("filter_differs", message)]
        return []

    def _predictions(self, wanted: Wanted, optional: Sequence[str] = ()) -> Dataset:
        join_keys = self._config.labels.on if self._config.labels else ()
        request = Request(
            self._config.data,
            "data",
            wanted,
            self._spill,
            self._workers,
            optional=self._spec.dispensable.difference(join_keys).union(optional),
            everything=self._spec.own_schema is not None,
            needed_days=self._days,
            may_prune=self._may_prune,
        )
        return self._load(request)

    def _keys_of(self, source: Labels) -> Wanted:
        return dict.fromkeys(source.on or self._config.data.id, _AS_STORED)

    def _labels(self, source: Labels, feed: LabelFeed) -> tuple[Dataset | None, NoLabels | None]:
        """The labels' own rows, or why there are none. Neither, where the labels are among the predictions."""
        if not source.apart and self._given.get("labels") is None:
            if source.filter:
                raise ConfigError("labels.filter needs path or url_env; labels among the predictions go by data.filter")
            return None, None
        outcome, wanted = self._spec.names([LABEL]), self._wanted
        # A label that is derived from several columns may draw on both sources.
        optional = frozenset(outcome if len(outcome) > 1 else ())
        asked = self._keys_of(source) | {name: wanted[name] for name in outcome}
        request = Request(source, "labels", asked, self._spill, self._workers, optional)
        with blaming("labels"):
            try:
                labels = self._load(request)
            except BadData as error:
                if no_labels := feed.after(error):
                    return None, no_labels
                raise
            except TransientError as error:
                if feed.may_be_down:
                    raise LabelsUnreachable(str(error), code=error.code) from None
                raise
            if labels.problems:
                raise BadData(*labels.problems)
        return replace(labels, notes=tuple(map(_of_labels, labels.notes))), None

    def _awaiting_labels(self, source: Labels) -> Dataset:
        """The predictions, as a join that found nothing would leave them."""
        keys = self._keys_of(source)
        outcome = [name for name in self._spec.names([LABEL]) if name not in keys]
        return with_empty_columns(self._predictions(keys | self._wanted, optional=outcome), outcome)

    def _with_labels(self, source: Labels, labels: Dataset) -> tuple[Dataset, dict[str, tuple[Input, ...]]]:
        keys, outcome = self._keys_of(source), self._spec.names([LABEL])
        on = list(keys)
        brought = [name for name in outcome if name not in labels.absent and name not in on]
        predictions = self._predictions(keys | {n: kinds for n, kinds in self._wanted.items() if n not in brought})
        if predictions.absent & set(on):
            raise BadData(*predictions.problems)
        is_pruned = self._days is not None and self._days.has_left_out
        spare = is_pruned or uses_the_window(self._config.data) or uses_the_window(source)
        join = LabelJoin(on=on, brought=brought, rule=self._spec.label_rule, spill=self._spill, has_spare_labels=spare)
        joined = join.joined(predictions, labels)
        return joined, {"data": predictions.inputs, "labels": labels.inputs}


def _of_training(note: Note) -> Note:
    """Where training rows may have been lost, no one can say that the judged ones are new."""
    note = replace(note, message=f"training: {note.message}", summary=note.summary and f"training: {note.summary}")
    return replace(note, about=frozenset({doubts.UNSEEN})) if isinstance(note, Doubt) else note


def _of_labels(note: Note) -> Note:
    """What is doubtful about the labels' own rows touches only the figures that read them."""
    return replace(note, about=frozenset({doubts.LABELS})) if isinstance(note, Doubt) else note
