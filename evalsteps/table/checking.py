"""The validation step: a source's table is checked part by part, and each population is given its rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from evalsteps.config.roles import LABEL, WEIGHT
from evalsteps.schemas.problems import Problem
from evalsteps.sources.assembly import comparisons
from evalsteps.support.bad_data import BadData
from evalsteps.support.spill import Spill
from evalsteps.support.words import figures_apart
from evalsteps.support.workers import Workers
from evalsteps.table.classes import Classes, FoundClasses, Spellings, add_spellings, find_classes
from evalsteps.table.faults import Fault, as_problems
from evalsteps.table.formula_texts import doubts_on_texts
from evalsteps.table.ids.identity import repeated_ids, tags_for
from evalsteps.table.ids.keys import KeySpelling
from evalsteps.table.ids.units import with_units
from evalsteps.table.masks import Masked
from evalsteps.table.own_schema import import_schema, own_problems
from evalsteps.table.parts import Part
from evalsteps.table.population import Population, TableSpec
from evalsteps.table.reader import RoleReader
from evalsteps.table.sample import merge_samples
from evalsteps.table.selection import Selection
from evalsteps.table.slices import NO_GROUPING, Cut, Grouping, grouping_of, notes_on_spellings, refuse_too_many

_MOST_WEIGHT = 1e50


def check_table(
    spec: TableSpec, rows: Masked, spill: Spill, workers: Workers, numeric_keys: frozenset[str] = frozenset()
) -> dict[Population, Selection]:
    """The rows of each population that has any. Raises BadData with every problem.

    `numeric_keys` is for the function's own second try.
    """
    dataset = rows.dataset
    present = {population: spec.as_present(population, dataset) for population in spec.populations}
    parts = [
        Part(holders, spec, of_part)
        for masks, of_part in rows.parts().items()
        if (holders := [each for each in present.values() if each.source in masks])
    ]
    found = _find_classes(spec, parts, workers)
    for part in parts:
        part.check(RoleReader(part.columns, found.classes, numeric_keys), dataset.rows, spill, workers)
    parts_of = {
        population: own
        for population, asked in present.items()
        if (own := tuple(part for part in parts if asked in part.populations))
    }
    # Each population decides by itself: a word among the recent ids must not keep the mature 33 and 33.0 apart.
    if respelt := frozenset().union(*map(_keys_to_respell, parts_of.values())) - numeric_keys:
        return check_table(spec, rows, spill, workers, respelt | numeric_keys)

    members = {}
    for population, own in parts_of.items():
        asked = present[population]
        classes = Classes() if asked.only_counts else found.classes
        members[population] = _Members(
            asked, own, RoleReader(spec.columns(asked.roles, dataset), classes, numeric_keys)
        )
    for each in members.values():
        refuse_too_many(list(each.groupings), [len(grouping.slices) for grouping in each.groupings.values()])

    faults = [fault for part in parts for fault in part.faults(workers)]
    faults += _repeated_ids(list(members.values()), workers)
    problems = [*dataset.problems, *found.problems, *as_problems(faults, dataset.inputs)]
    problems += [problem for each in members.values() for problem in each.problems()]
    problems += [] if faults else [problem for own in parts_of.values() for problem in _extreme_weights(own)]
    if schema := spec.own_schema:
        problems += own_problems(import_schema(schema.setting, schema.folder), rows.under(spec.populations[0].source))
    if problems:
        raise BadData(*dict.fromkeys(problems))

    _tag_and_sample([part for part in parts if part.hashes], spill, workers)
    return {population: each.selection(found, spill, workers) for population, each in members.items()}


@dataclass(frozen=True)
class _Members:
    """The parts of one population, whose findings it puts together."""

    population: Population
    parts: tuple[Part, ...]
    reader: RoleReader

    @cached_property
    def groupings(self) -> dict[Cut, Grouping]:
        cuts = (*self.population.cuts, *self.population.groups)
        return {cut: grouping_of(cut, set().union(*(part.slice_cells[cut] for part in self.parts))) for cut in cuts}

    @cached_property
    def _text_tests(self) -> list[comparisons.TextTest]:
        seen = set().union(*(part.compared_values for part in self.parts))
        return list(comparisons.text_tests(self.reader.columns.compared_in(self.reader.checked), seen))

    @property
    def _unlabelled(self) -> list[Fault]:
        return [fault for part in self.parts for fault in part.unlabelled] if LABEL in self.population.roles else []

    def problems(self) -> Iterator[Problem]:
        rows, least = sum(part.dataset.rows for part in self.parts), self.population.min_label_coverage
        coverage = (rows - sum(fault.count for fault in self._unlabelled)) / rows
        if coverage < least and LABEL in self.parts[0].batch_check.schema.columns:  # else its column is absent
            have, need = figures_apart(coverage, least, "share")
            advice = f". {have} of the rows have a label, and data.min_label_coverage asks for {need}"
            yield from as_problems(self._unlabelled, self.parts[0].dataset.inputs, advice)
        for test in self._text_tests:
            yield from test.problems()

    def selection(self, found: FoundClasses, spill: Spill, workers: Workers) -> Selection:
        population, reader, sample = self.population, self.reader, None
        notes = [
            *notes_on_spellings(self.groupings.values()),
            *doubts_on_texts(self._text_tests, population, reader.columns),
        ]
        if not population.only_counts:
            sample = merge_samples([each for part in self.parts for each in part.samples], reader.checked)
            reader, sample, of_units = with_units(population, reader, sample)
            notes = [*found.notes, *notes, *of_units]
        return Selection(
            reader=reader,
            lazy_batches=tuple(lazy_batch for part in self.parts for lazy_batch in part.lazy_batches),
            groupings=(NO_GROUPING, *(self.groupings[cut] for cut in population.cuts)),
            groups=tuple(self.groupings[cut] for cut in population.groups),
            sample=sample,
            unlabelled=sum(fault.count for fault in self._unlabelled),
            inputs=self.parts[0].dataset.inputs,
            notes=tuple(notes),
            spill=spill,
            workers=workers,
        )


def _find_classes(spec: TableSpec, parts: Sequence[Part], workers: Workers) -> FoundClasses:
    if spec.classes is None or all(population.only_counts for population in spec.populations):
        return FoundClasses(Classes())
    labels: Spellings = Counter()
    predictions: dict[str, Spellings] = {}
    for part in parts:
        part.count_classes(workers)
        for key, spellings in part.spellings.items():
            known = labels if key == LABEL else predictions.setdefault(spec.roles[key].shown, Counter())
            add_spellings(known, spellings)
    return find_classes(spec.classes, labels, predictions)


def _keys_to_respell(parts: Sequence[Part]) -> frozenset[str]:
    spellings: dict[str, KeySpelling] = {}
    for part in parts:
        spellings |= {key: spellings.get(key, KeySpelling()) | each for key, each in part.key_spellings.items()}
    return frozenset(key for key, spelling in spellings.items() if spelling.needs_respelling)


def _repeated_ids(members: Sequence[_Members], workers: Workers) -> list[Fault]:
    """An id is unique within a population: a customer may be among both the mature and the recent rows."""
    for parts, reader in {each.parts: each.reader for each in members if each.reader.ids}.items():
        hashes = [each for part in parts for each in part.hashes]
        if faults := repeated_ids(reader, hashes, [each for part in parts for each in part.lazy_batches], workers):
            return faults
    return []


def _extreme_weights(parts: Sequence[Part]) -> list[Problem]:
    """Intervals take the weights' fourth powers, which must fit a 64-bit number."""
    weighted = [part for part in parts if WEIGHT in part.batch_check.schema.columns]
    weights = (float(frame[WEIGHT].to_numpy().max()) for part in weighted for frame in part.extreme_rows)
    largest = max(weights, default=0)
    if largest == 0 or 1 / _MOST_WEIGHT <= largest <= _MOST_WEIGHT:
        return []
    column = weighted[0].columns.roles[WEIGHT].shown
    message = (
        f"{column}: the largest weight is {largest:.3g}, which is too {'large' if largest > 1 else 'small'} to compute "
        f"with. Scale the weights under [columns], so that it is between {1 / _MOST_WEIGHT:g} and {_MOST_WEIGHT:g}"
    )
    return [Problem(column, 1, (), message, "extreme_weights")]


def _tag_and_sample(parts: Sequence[Part], spill: Spill, workers: Workers) -> None:
    tags = iter(tags_for([each for part in parts for each in part.hashes], spill))
    for part in parts:
        part.lazy_batches = [replace(lazy_batch, tags=next(tags)) for lazy_batch in part.lazy_batches]
        part.samples = part.samples or list(workers.map(part.batch_check.sample, part.lazy_batches, "Sampling"))
