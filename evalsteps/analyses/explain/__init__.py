"""Why it got worse: weak segments, and a change since the reference split by each column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evalsteps.analyses.explain.bins import Bins, RuleRanges, Unusable, bins_of
from evalsteps.analyses.explain.changes import Split
from evalsteps.analyses.explain.confirm import CHOOSING_BUCKETS, Group, interval_of_change
from evalsteps.analyses.explain.passes import Explained, SearchSample, Totalled
from evalsteps.analyses.explain.search import FEWEST_ROWS, Candidate, Drawn, candidates
from evalsteps.analyses.explain.segments import clauses_of, confirmed_segments, unreadable_columns
from evalsteps.config import Config
from evalsteps.config.explain import explained_metric, explaining_columns
from evalsteps.engine.measure import Measurement, Measurements
from evalsteps.engine.study import Analysis, Findings, Sections
from evalsteps.metrics import Catalog, Metric
from evalsteps.metrics.axes import overall
from evalsteps.metrics.rows import LABELLED
from evalsteps.result import Note
from evalsteps.result.causes import Explanation
from evalsteps.result.encoding import number
from evalsteps.result.rows import MODEL
from evalsteps.sources.request import folded
from evalsteps.support.words import listing
from evalsteps.table.features.quoting import named_columns

_NOTHING = Sections(segments=(), changes=())


def explain_for(config: Config) -> Analysis:
    assert config.explain is not None
    outputs = {name for model in config.models.values() for name in model.columns} - set(config.explain.columns or ())
    return Explain(
        catalog=config.catalog,
        metric=explained_metric(config),
        columns=tuple(explaining_columns(config)),
        categorical=frozenset(map(folded, config.drift.categorical if config.drift else ())),
        named=named_columns(config),
        outputs=frozenset(name for name in explaining_columns(config) if folded(name) in map(folded, outputs)),
    )


@dataclass(frozen=True, kw_only=True)
class Explain(Analysis):
    catalog: Catalog
    metric: str
    columns: tuple[str, ...]
    categorical: frozenset[str]
    named: frozenset[str]  # those whose values may be quoted
    outputs: frozenset[str]  # the models' own columns. That errors lie near the threshold is true, and no cause.

    def findings(self, measurements: Measurements) -> Findings:
        judged = measurements.judged
        if not _has_labels(judged) or not (data := self._source(judged, 0)).rows:
            return Findings(_NOTHING)
        sources, notes = [data], []
        if measured := next((each for rows, each in measurements.by_population.items() if rows.only_explains), None):
            reference = self._source(measured, 1) if _has_labels(measured) else None
            if reference and reference.rows and any(data.has(name) and reference.has(name) for name in self.columns):
                sources.append(reference)
            else:
                notes.append(without_reference("it has no labelled rows, or none of the columns"))
        found = self._explain(self._metric_on(judged), sources)
        return Findings(found.sections, [*notes, *found.notes])

    def _explain(self, metric: Metric, sources: Sequence[Explained]) -> Findings:
        """`sources` are the data, and perhaps the reference."""
        left_out = {
            column: "is not in the reference" if sources[0].has(column) else "is not in the data"
            for column in self.columns
            if not all(source.has(column) for source in sources)
        }
        samples = [source.sample([column for column in self.columns if column not in left_out]) for source in sources]
        bins, unusable = self._bins(samples)
        if not bins:
            return Findings(_NOTHING, _notes_on(left_out | unusable))
        chosen = self._choose(metric, samples, bins)
        rules = [clauses_of(candidate, bins) for candidate in chosen]
        split_by = [
            each.coarse() if isinstance(each, RuleRanges) else each for each in bins.values() if len(sources) == 2
        ]
        sums = [source.sums(rules, split_by, list(bins.values())) for source in sources]
        unusable |= dict.fromkeys(sorted(unreadable_columns(rules, sums)), "holds words among its numbers")
        notes = _notes_on(left_out | unusable)
        wholes = [Group(each[Totalled("all")]) for each in sums]
        if not all(np.isfinite(whole.moments).all() for whole in wholes):
            message = f"Nothing is explained, since {metric.name} has no value: {metric.undefined}."
            return Findings(_NOTHING, [*notes, Note("nothing_explained", message)])

        explanation = Explanation(
            metric=f"{metric.name}_per_row" if metric.grows_with_rows else metric.name,
            direction=metric.direction,
            unit=metric.unit,
            value=wholes[0].mean,
            columns=tuple(bins),
        )
        splits = [Split.of(each, np.stack([of[Totalled("bins", each.column)] for of in sums])) for each in split_by]
        if len(sources) == 2:
            explanation, splits = self._with_change(explanation, wholes, splits)
        sections = Sections(
            explanation=explanation,
            segments=confirmed_segments(chosen, bins, sums, metric, sources[0].are_rows_equal),
            changes=tuple(split.change for split in splits),
        )
        return Findings(sections, notes)

    def _bins(self, samples: Sequence[SearchSample]) -> tuple[dict[str, Bins], dict[str, str]]:
        """The bins of each usable column, and the reason for each column that has none."""
        bins, unusable = {}, {}
        for column in samples[0].cells:
            try:
                cells = [sample.cells[column] for sample in samples]
                bins[column] = bins_of(column, cells, folded(column) in self.categorical, folded(column) in self.named)
            except Unusable as reason:
                unusable[column] = str(reason)
        return bins, unusable

    def _metric_on(self, measurement: Measurement) -> Metric:
        """A config's own metric is declared anew for each source's classes."""
        declared = self.catalog.defaults(measurement.passes.selection.reader.classes.names)
        return next((each for each in declared if each.name == self.metric), None) or self.catalog.find(self.metric)

    def _source(self, measurement: Measurement, place: int) -> Explained:
        return Explained(measurement, self._metric_on(measurement), place)

    def _choose(self, metric: Metric, samples: Sequence[SearchSample], bins: Mapping[str, Bins]) -> list[Candidate]:
        searched = [each for each in bins.values() if each.column not in self.outputs]
        drawn = []
        for place, sample in enumerate(samples):
            rows = np.flatnonzero(sample.rows.buckets < CHOOSING_BUCKETS)
            if len(rows) < 2 * FEWEST_ROWS:
                return []
            places = {each.column: each.places(sample.cells[each.column].gather(rows), place) for each in searched}
            drawn.append(Drawn(sample.rows.values[rows], sample.rows.weights[rows], places))
        if not searched or not np.concatenate([each.values for each in drawn]).std() > 0:
            return []
        return candidates(drawn, searched, signs=[-metric.direction] if metric.direction else [1, -1])

    def _with_change(
        self, explanation: Explanation, wholes: Sequence[Group], splits: Sequence[Split]
    ) -> tuple[Explanation, list[Split]]:
        """The explanation with its change, and the splits, led by the column whose mix explains most of it."""
        now, then = wholes
        sign = 1 if now.mean > then.mean else -1
        ordered = sorted(splits, key=lambda split: (not split.is_comparable, -round(sign * split.change.mix, 12)))
        telling = [split for split in ordered if split.is_comparable and split.bins.column not in self.outputs]
        low, high = interval_of_change(now, then)
        shift = telling[0].shift(sign) if telling and sign * telling[0].change.mix > 0 else None
        changed = replace(
            explanation, reference=then.mean, change_low=number(low), change_high=number(high), shift=shift
        )
        return changed, ordered


def without_reference(reason: str) -> Note:
    message = "The reference cannot explain a change, so segments are held against the other rows: "
    message += reason.removeprefix("reference: ")
    message = message if message.endswith((".", "?")) else f"{message}."
    return Note("explained_without_reference", message)


def _has_labels(measurement: Measurement) -> bool:
    return measurement.study.has_labels and overall(measurement.overall.models[MODEL][LABELLED]) > 0


def _notes_on(left_out: Mapping[str, str]) -> list[Note]:
    notes = []
    for reason in dict.fromkeys(left_out.values()):
        columns = [column for column, own in left_out.items() if own == reason]
        message = f"The explanation leaves out {listing(columns)}: {'it' if len(columns) == 1 else 'each'} {reason}."
        notes.append(Note("column_not_explained", message))
    return notes
