"""The loading step: the predictions with their labels, cut to their windows, and the reference beside them."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import polars as pl

from evalsteps.config import Config
from evalsteps.config.filters import filters_of
from evalsteps.config.roles import LABEL, OF_A_TRIAL, PERIOD, TIME
from evalsteps.config.sections import Labels
from evalsteps.config.spans import before
from evalsteps.formulas.compiler import Kind
from evalsteps.metrics.built_in.freshness import AGE, AGE_DAYS
from evalsteps.pipeline.label_feed import LabelFeed, LabelsUnreachable, note_on, with_empty_columns
from evalsteps.pipeline.query_window import Parameters, WholeDays, parameters_by_section, uses_the_window
from evalsteps.result import Note, doubts
from evalsteps.result.doubts import Doubt, RowSource, doubt, found_in
from evalsteps.result.origin import InputRow, WindowRow
from evalsteps.sources import Dataset, Request, load, readable_again, wanted_by
from evalsteps.sources.dataset import Input
from evalsteps.sources.request import folded
from evalsteps.support.bad_data import BadData, blaming
from evalsteps.support.errors import ConfigError, TransientError
from evalsteps.support.spill import Spill
from evalsteps.support.words import listing
from evalsteps.support.workers import Workers
from evalsteps.table import Population
from evalsteps.table.columns import Columns
from evalsteps.table.days.feed import doubts_on_silence, notes_on_empty_periods, whole_periods
from evalsteps.table.days.window import Window, empty_window, select, window_ending
from evalsteps.table.ids.label_join import LabelJoin
from evalsteps.table.no_labels import NoLabels
from evalsteps.table.own_schema import import_schema

Wanted = dict[str, frozenset[Kind]]
_AS_STORED: frozenset[Kind] = frozenset({"raw"})


@dataclass(frozen=True)
class Inputs:
    datasets: Mapping[RowSource, Dataset]
    origins: Mapping[str, tuple[Input, ...]]  # by the config's section
    notes: tuple[Note, ...]
    window: WindowRow | None = None  # of the first population
    recent_window: WindowRow | None = None  # if that is needed too, and is another
    unfit_to_explain: str | None = None  # why the reference could not be read with what [explain] asks of it
    no_labels: NoLabels | None = None  # why the judged rows have none, where the run goes on
    periods: Mapping[RowSource, Sequence[str]] = field(default_factory=dict)  # in which each window's rows were due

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
    """Reads each source once, with the columns that all its populations need. The first has the label and the time."""

    def __init__(
        self,
        config: Config,
        populations: Sequence[Population],
        spill: Spill,
        workers: Workers,
        reference: Any = None,
        labels: Any = None,
    ) -> None:
        """`reference` and `labels` stand instead of those sections' sources."""
        self._config = config
        self._first = populations[0]
        self._of_data = [population for population in populations if population.source != "reference"]
        self._of_reference = [population for population in populations if population.source == "reference"]
        self._filters = filters_of(config)
        self._spill = spill
        self._workers = workers
        self._given_reference = reference
        self._given_labels = labels
        self._readable: dict[int, Any] = {}  # by the id of what was passed
        self._parameters: Mapping[str, Parameters] = {}  # of each section's query, on the day that is being loaded

    def load(self, data: Any, as_of: datetime.date, with_outcomes: bool = True, outage: str | None = None) -> Inputs:
        """`data` stands instead of the config's source. A list of targets is made without outcomes.

        After LabelsUnreachable, its message may be given as the `outage`, and the labels are then not tried again.
        """
        config = self._config
        self._parameters = parameters_by_section(config, as_of, self._of_data)
        feed = LabelFeed.of(config, self._first, as_of) if with_outcomes else LabelFeed()
        no_labels = feed.down(outage) if outage else None
        if own := self._first.own_schema:
            import_schema(own.setting, own.folder)  # a mistake in it is the config's, so it comes before the data
        wanted = wanted_by(read for population in self._of_data for read in population.reads())
        if config.data.period and PERIOD not in self._columns_of(TIME):
            wanted.pop(PERIOD, None)  # it is made from the time
        wanted.pop(AGE, None)  # likewise
        source, labels = config.labels, None
        if source and source.filter and not source.apart and self._given_labels is None and with_outcomes:
            raise ConfigError("labels.filter needs path or url_env; labels among the predictions go by data.filter")
        if source and (source.apart or self._given_labels is not None) and with_outcomes and not no_labels:
            labels, no_labels = self._labels(source, wanted, feed)
        if source and labels:
            dataset, origins = self._with_labels(source, labels, wanted, data)
        elif source and no_labels:
            dataset = self._awaiting_labels(source, wanted, data)
            origins = {"data": dataset.inputs}
        else:
            optional = [] if with_outcomes else self._columns_of(LABEL, *OF_A_TRIAL)
            dataset = self._predictions(wanted, data, optional)
            origins = {"data": dataset.inputs}

        sources = list(dict.fromkeys(population.source for population in self._of_data))
        inputs = Inputs(dict.fromkeys(sources, dataset), origins, dataset.notes, no_labels=no_labels)
        if config.data.time:
            inputs = self._in_windows(inputs, dataset, as_of, feed)
        no_labels = inputs.no_labels or feed.among(self._first, inputs.datasets[self._first.source], bool(labels))
        if no_labels:
            inputs = replace(inputs, no_labels=no_labels, notes=(*inputs.notes, note_on(no_labels)))
        try:
            return self._with_reference(inputs, self._of_reference)
        except BadData as error:
            needed = [population for population in self._of_reference if not population.only_explains]
            if needed == self._of_reference:
                raise
            return self._with_reference(replace(inputs, unfit_to_explain=error.problems[0].without_cells), needed)

    def _with_reference(self, inputs: Inputs, populations: Sequence[Population]) -> Inputs:
        if not populations:
            return inputs
        reference = self._reference(populations)
        return replace(
            inputs,
            datasets={**inputs.datasets, "reference": reference},
            origins={**inputs.origins, "reference": reference.inputs},
            notes=(*inputs.notes, *found_in("reference", reference.notes)),
        )

    def _load(self, request: Request, given: Any) -> Dataset:
        """A stream is read once, though loading may be tried again and two sections may share it."""
        if id(given) not in self._readable:
            self._readable[id(given)] = readable_again(given)
        section = request.section
        request = replace(request, filter=self._filters.get(section), parameters=self._parameters[section])
        request = replace(request, times=frozenset(self._columns_of(TIME)), timezone=self._config.data.timezone)
        read = partial(load, folder=self._config.folder_of(section), data=self._readable[id(given)])
        if section == "data" and request.source.query and given is None:
            dataset = WholeDays(self._config, self._first, request, read).rows()
        else:
            dataset = read(request)
        return replace(dataset, notes=(*dataset.notes, *self._notes_on_mixed_rows(request, dataset)))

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

    @property
    def _dispensable(self) -> frozenset[str]:
        """The data's columns that only optional roles read, or those that may vanish."""
        optional = {read.name for each in self._of_data for read in each.reads(each.optional | each.may_vanish)}
        required = {read.name for each in self._of_data for read in each.required_reads()}
        return frozenset(optional - required - set(self._config.labels.on if self._config.labels else ()))

    def _columns_of(self, *keys: str) -> list[str]:
        return list(dict.fromkeys(read.name for read in self._first.reads(keys)))

    def _predictions(self, wanted: Wanted, data: Any, optional: Sequence[str] = ()) -> Dataset:
        request = Request(
            self._config.data,
            "data",
            wanted,
            self._spill,
            self._workers,
            optional=frozenset(optional) | self._dispensable,
            everything=self._first.own_schema is not None,
        )
        return self._load(request, data)

    def _keys_of(self, source: Labels) -> Wanted:
        return dict.fromkeys(source.on or self._config.data.id, _AS_STORED)

    def _labels(self, source: Labels, wanted: Wanted, feed: LabelFeed) -> tuple[Dataset, None] | tuple[None, NoLabels]:
        outcome = self._columns_of(LABEL)
        # A label that is derived from several columns may draw on both sources.
        optional = frozenset(outcome if len(outcome) > 1 else ())
        asked = self._keys_of(source) | {name: wanted[name] for name in outcome}
        request = Request(source, "labels", asked, self._spill, self._workers, optional)
        with blaming("labels"):
            try:
                labels = self._load(request, self._given_labels)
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

    def _awaiting_labels(self, source: Labels, wanted: Wanted, data: Any) -> Dataset:
        """The predictions, as a join that found nothing would leave them."""
        keys = self._keys_of(source)
        outcome = [name for name in self._columns_of(LABEL) if name not in keys]
        return with_empty_columns(self._predictions(keys | wanted, data, optional=outcome), outcome)

    def _with_labels(
        self, source: Labels, labels: Dataset, wanted: Wanted, data: Any
    ) -> tuple[Dataset, dict[str, tuple[Input, ...]]]:
        keys, outcome = self._keys_of(source), self._columns_of(LABEL)
        on = list(keys)
        brought = [name for name in outcome if name not in labels.absent and name not in on]
        predictions = self._predictions(keys | {n: kinds for n, kinds in wanted.items() if n not in brought}, data)
        if predictions.absent & set(on):
            raise BadData(*predictions.problems)
        spare = uses_the_window(self._config.data) or uses_the_window(source)
        join = LabelJoin(on=on, brought=brought, rule=self._first.label_rule, spill=self._spill, has_spare_labels=spare)
        joined = join.joined(predictions, labels)
        return joined, {"data": predictions.inputs, "labels": labels.inputs}

    def _in_windows(self, inputs: Inputs, dataset: Dataset, as_of: datetime.date, feed: LabelFeed) -> Inputs:
        """An empty window is invalid, but a model too young to have mature rows is judged on its recent ones."""
        data, first = self._config.data, self._first
        windows = {source: self._window_of(source, as_of) for source in inputs.datasets}
        if feed.due:
            windows["recent"] = self._window_of("recent", as_of)
        columns = Columns.of({TIME: first.roles[TIME]}, first.derived, dataset, first.label_rule)
        selection = select(data, columns, dataset, list(windows.values()), as_of, self._spill, self._workers)
        datasets = dict(zip(windows, selection.datasets, strict=True))
        if windows.get("recent") == windows[first.source]:  # one object, so that its rows are validated once
            datasets["recent"] = datasets[first.source]
        notes, no_labels = list(inputs.notes), inputs.no_labels
        if feed.due and not datasets["mature"].row_groups:
            no_labels = no_labels or feed.empty(f"no row is in the window {windows['mature']}, whose labels are due")
            datasets["mature"], windows["mature"] = datasets["recent"], windows["recent"]
        needed = {population.source for population in self._of_data if not population.is_second_look}
        windows = {source: windows[source] for source in inputs.datasets if source in needed or datasets[source].rows}
        periods: dict[RowSource, list[str]] = {}
        for source, window in windows.items():
            if not datasets[source].row_groups:
                raise BadData(*dataset.problems, empty_window(data.time, window, selection.days))
            if data.period and source != "all":
                notes += found_in(source, notes_on_empty_periods(data.period, window, selection.days))
                periods[source] = whole_periods(data.period, window, selection.days)
        notes += self._doubts_on_silence(as_of, selection.days)
        recent = self._window_of("recent", as_of)
        described = {
            source: window.described(datasets[source].rows, dataset.rows) for source, window in windows.items()
        }
        return replace(
            inputs,
            datasets=datasets,
            no_labels=no_labels,
            periods=periods,
            notes=tuple(dict.fromkeys(notes)),
            window=described[first.source],
            recent_window=described.get("recent") if recent != windows[first.source] else None,
        )

    def _doubts_on_silence(self, as_of: datetime.date, days: pl.Series) -> list[Note]:
        """Unless something watches over time, the rows may be of any past. A gate on their age says how old is old."""
        config, recent = self._config, self._window_of("recent", as_of)
        if not (recent.last or config.schedule.cron or any(gate.judge == "sequential" for gate in config.gates)):
            return []
        of_age = [gate for gate in config.gates if gate.metric == AGE_DAYS.name and not (gate.by or gate.where)]
        allowed = max((gate.max for gate in of_age if gate.max is not None and not gate.versus), default=None)
        # A query may fetch no earlier rows than these, and a file must give the same result.
        since = Window(first=self._window_of(self._first.source, as_of).first)
        found = doubts_on_silence(replace(recent, last=as_of), days.filter(since.holds(days)), allowed)
        return [replace(each, sources=each.sources - {"all"}) for each in found]

    def _window_of(self, source: RowSource, as_of: datetime.date) -> Window:
        span = self._config.data.window
        wait = self._config.labels.mature_after if self._config.labels else None
        if source == "all" or not (span or wait):
            return Window()
        return window_ending(before(as_of, wait) if wait and source == "mature" else as_of, span)

    def _reference(self, populations: Sequence[Population]) -> Dataset:
        assert self._config.reference
        wanted = wanted_by(read for population in populations for read in population.reads())
        required = {read.name for population in populations for read in population.required_reads()}
        optional = frozenset(wanted.keys() - required)
        with blaming("reference"):
            request = Request(self._config.reference, "reference", wanted, self._spill, self._workers, optional)
            dataset = self._load(request, self._given_reference)
            if dataset.problems:
                raise BadData(*dataset.problems)
        return dataset


def _of_labels(note: Note) -> Note:
    """What is doubtful about the labels' own rows touches only the figures that read them."""
    return replace(note, about=frozenset({doubts.LABELS})) if isinstance(note, Doubt) else note
