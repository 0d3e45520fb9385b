"""Finding the watched columns' bins. The reference says what kind of column each is."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from evalsteps.analyses import quoting
from evalsteps.analyses.drift.bins import Categories, DriftBins, Ranges, Unbinned, edges_of
from evalsteps.analyses.drift.scales import Days, Numbers, Scale
from evalsteps.analyses.drift.survey import (
    MAX_CATEGORIES,
    DayTexts,
    Ordered,
    Spellings,
    cells_of,
    clues_in,
    may_hold_text,
    ordered_columns,
    survey,
)
from evalsteps.config.sections import Data, Source
from evalsteps.engine.fits import Fit
from evalsteps.engine.passes import Passes
from evalsteps.sources.cells.numbers import Clues, settle_mark
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.spellings import MISSING_WORDS, canonical, one_spelling_each
from evalsteps.table import Population
from evalsteps.table.columns import Columns, LazyBatch
from evalsteps.table.days.dates import make_calendar
from evalsteps.table.faults import Fault, as_problems, fault_at

FEW_NUMBERS = 10  # a column with no more distinct numbers than this is one of categories
FEW_TEXTS = 20  # no more distinct texts than this are categories, however few the rows
MOST_STRAYS = 0.2  # of the cells that are not empty. With more words than this, numbers are codes among others.
# Distinct whole numbers may as well be amounts, so only the name tells.
_NAME_OF_AN_ID = re.compile(r"(?i:(.*[\W_])?(id|idx|index|key)|row(.?(number|num|nr))?|unnamed: \d+)|.*[a-z]I[dD]")


@dataclass(frozen=True, kw_only=True)
class Watched:
    column: str
    is_score: bool
    is_categorical: bool
    must_be_binned: bool  # the config names it for that, so it is never left out
    is_named: bool  # the config asks for its values, so they may be quoted
    is_strict: bool  # only a psi gate watches it: its absence, or a cell of another kind, makes the data invalid


@dataclass(frozen=True, kw_only=True)
class DriftBinsFit(Fit[Mapping[str, DriftBins]]):
    """By column. Each kind of column is tried in turn, on all the columns that are left."""

    watched: tuple[Watched, ...]
    recent: Population
    reference: Population
    data_settings: Data
    reference_settings: Source

    @property
    def population(self) -> Population:
        return self.reference

    def run(self, passes: Passes) -> Mapping[str, DriftBins]:
        recent, watched = passes.on(self.recent), {each.column: each for each in self.watched}
        bins: dict[str, DriftBins] = {}
        with_words, not_numbers = set(), []
        scales = _number_scales(passes, watched, self.reference_settings)
        recent_scales = _number_scales(recent, watched, self.data_settings)
        for column, found in ordered_columns(passes, scales):
            if found.strays.filled:
                with_words.add(column)
            if watched[column].is_categorical:
                continue
            if _is_an_id(watched[column], found):
                bins[column] = Unbinned("ids", are_numbers=True)
            elif _has_ranges(watched[column], found):
                bins[column] = _ranges(watched[column], found, recent_scales[column], scales[column])
            elif not _is_mostly_readable(found):
                not_numbers.append(column)
        bins |= self._of_days({column: watched[column] for column in not_numbers}, recent, passes)

        looks = {column: Spellings.of for column in watched if column not in bins}
        before, now = survey(passes, looks), survey(recent, looks)
        for column in looks:
            bins[column] = _categories(watched[column], before[column], now[column], column not in with_words)
        return {column: bins[column] for column in watched}

    def _of_days(self, columns: Mapping[str, Watched], recent: Passes, reference: Passes) -> dict[str, Ranges]:
        """Of those columns that hold dates."""
        settings = Data(label="label", timezone=self.data_settings.timezone)  # date_format is the time column's
        look = partial(DayTexts.of, settings)
        before = survey(reference, dict.fromkeys(columns, look))
        scales = {column: scale for column in columns if (scale := _days(column, settings, before[column]))}
        now = survey(recent, dict.fromkeys(scales, look))
        bins = {}
        for column, found in ordered_columns(reference, scales):
            if not _is_mostly_readable(found):
                continue
            # If the data alone cannot tell day from month, it is taken to be written as the reference is.
            both = now[column].merge(before[column])
            if recent_scale := _days(column, settings, now[column]) or _days(column, settings, both):
                bins[column] = _ranges(columns[column], found, recent_scale, scales[column])
        return bins


def _number_scales(passes: Passes, columns: Collection[str], source: Source) -> dict[str, Numbers]:
    """With the decimal mark that the whole column shows. Where it is in doubt, cells with a comma are strays."""

    def scale(column: str, clues: Clues) -> Numbers:
        try:
            mark, _ = settle_mark(column, clues, source.decimal, dot_is_doubtful=False, section="data")
        except BadData:
            return Numbers()
        return Numbers(mark)

    found = survey(passes, {column: clues_in for column in columns if may_hold_text(passes, column)})
    return {column: scale(column, found.get(column, Clues())) for column in columns}


def _days(column: str, settings: Data, found: DayTexts) -> Days | None:
    """None if the cells cannot tell day from month."""
    try:
        return Days(settings, make_calendar(found.texts, column))
    except BadData:
        return None


def _is_mostly_readable(found: Ordered) -> bool:
    """Many numbers beside a few words, such as "unknown", are numbers however often those words occur."""
    strays = found.strays.filled
    if found.distinct > FEW_TEXTS >= len(found.strays.texts):
        return True
    return found.distinct > 0 and strays <= MOST_STRAYS * (found.readable + strays)


def _has_ranges(watched: Watched, found: Ordered) -> bool:
    if watched.is_score:
        return found.distinct > 0
    return _is_mostly_readable(found) and found.distinct > FEW_NUMBERS


def _is_an_id(watched: Watched, found: Ordered) -> bool:
    if watched.must_be_binned or watched.is_score or not _NAME_OF_AN_ID.fullmatch(watched.column):
        return False
    values, _ = found.in_order
    return _are_mostly_distinct(found.distinct, len(values)) and bool((values == np.round(values)).all())


def _are_mostly_distinct(distinct: int, cells: int) -> bool:
    return distinct > max(FEW_TEXTS, cells / 2)


def _ranges(watched: Watched, found: Ordered, recent_scale: Scale, reference_scale: Scale) -> Ranges:
    return Ranges(
        edges=edges_of(*found.in_order),
        least_gap=found.least_gap,
        least=found.least,
        most=found.most,
        infinities=found.infinities,
        recent_scale=recent_scale,
        reference_scale=reference_scale,
        is_named=watched.is_named,
        known_strays=tuple(sorted(found.strays.texts)) if len(found.strays.texts) <= MAX_CATEGORIES else None,
    )


def _categories(watched: Watched, before: Spellings, now: Spellings, are_numbers: bool) -> DriftBins:
    known, current = (
        {text for text in found.texts if not (are_numbers and text.lower() in MISSING_WORDS)} for found in (before, now)
    )
    spellings = known | current
    if not watched.must_be_binned:
        if len(known) > MAX_CATEGORIES:
            return Unbinned(f"more than {MAX_CATEGORIES:,} categories")
        if _are_mostly_distinct(len(known), before.filled):
            return Unbinned("free text or ids")
        if not spellings:
            return Unbinned("no values in the data or the reference", are_numbers=True)
    if len(spellings if watched.is_strict else known) > MAX_CATEGORIES:
        message = f"{watched.column}: psi needs numbers, dates, or at most {MAX_CATEGORIES:,} categories"
        raise bad_data(message, watched.column, code="too_many_categories")
    # A flood of new values is drift, and must not take the column out of sight. They share one bin.
    is_flooded = len(spellings) > MAX_CATEGORIES
    categories = tuple(sorted(set(one_spelling_each(known if is_flooded else spellings).values())))
    common = {
        canonical(text)
        for text in spellings
        if quoting.is_harmless(len(spellings), max(before.rows[text], now.rows[text]))
    }
    return Categories(
        categories=categories,
        unquoted=frozenset(
            place for place, text in enumerate(categories) if not watched.is_named and canonical(text) not in common
        ),
        known=frozenset(map(canonical, known)),
        are_numbers=are_numbers,
    )


def refuse_strays(passes: Passes, scales: dict[str, Scale]) -> None:
    """The fold has only counted them, so this reads those columns again for examples."""

    def faults() -> Iterator[Fault]:
        for column, scale in scales.items():
            yield from filter(None, passes.map_lazily(partial(_strays_in, column, scale), "Drift"))

    if problems := as_problems(faults(), passes.table.inputs):
        raise BadData(*problems)


def _strays_in(column: str, scale: Scale, columns: Columns, lazy_batch: LazyBatch) -> Fault | None:
    cells = cells_of(column, columns, lazy_batch)
    unreadable = scale.read(cells).unreadable
    if unreadable is None:
        return None
    return fault_at(
        column, f"with a value that is not {scale.noun}", unreadable, [cells], lazy_batch, code="stray_value"
    )
