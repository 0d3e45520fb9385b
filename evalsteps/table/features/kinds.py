"""Finding the watched columns' bins. The reference says what kind of column each is."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from evalsteps.config.sections import Data, Source
from evalsteps.sources.cells.numbers import Clues
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.spellings import MISSING_WORDS, canonical, one_spelling_each
from evalsteps.table.columns import Columns, LazyBatch
from evalsteps.table.days.dates import make_calendar
from evalsteps.table.faults import Fault, as_problems, fault_at
from evalsteps.table.features import quoting
from evalsteps.table.features.bins import Categories, DriftBins, Ranges, Unbinned, edges_of
from evalsteps.table.features.scales import Days, Numbers, Scale, numbers_with
from evalsteps.table.features.survey import (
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
from evalsteps.table.selection import Selection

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


def bins_of(
    columns: Sequence[Watched], reference: Selection, recent: Selection, settings: tuple[Source, Source], timezone: str
) -> dict[str, DriftBins]:
    """Each column's bins.

    `settings` are those of the two sources. Each kind is tried in turn, on all columns that are left.
    """
    watched = {each.column: each for each in columns}
    bins: dict[str, DriftBins] = {}
    with_words, not_numbers = set(), {}
    scales, recent_scales = (_number_scales(*each, watched) for each in zip((reference, recent), settings, strict=True))
    for column, found in ordered_columns(reference, scales):
        if found.strays.filled:
            with_words.add(column)
        if watched[column].is_categorical:
            continue
        if _is_an_id(watched[column], found):
            bins[column] = Unbinned("ids", are_numbers=True)
        elif _has_ranges(watched[column], found):
            bins[column] = _ranges(watched[column], found, recent_scales[column], scales[column])
        elif not _is_mostly_readable(found):
            not_numbers[column] = watched[column]
    bins |= _of_days(not_numbers, reference, recent, timezone)

    looks = {column: Spellings.of for column in watched if column not in bins}
    before, now = survey(reference, looks), survey(recent, looks)
    for column in looks:
        bins[column] = _categories(watched[column], before[column], now[column], column not in with_words)
    return {column: bins[column] for column in watched}


def _of_days(
    columns: Mapping[str, Watched], reference: Selection, recent: Selection, timezone: str
) -> dict[str, Ranges]:
    """The bins of those columns that hold dates."""
    settings = Data(timezone=timezone)  # without date_format, which is the time column's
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


def _number_scales(selection: Selection, source: Source, columns: Collection[str]) -> dict[str, Numbers]:
    found = survey(selection, {column: clues_in for column in columns if may_hold_text(selection, column)})
    return {column: numbers_with(column, found.get(column, Clues()), source.decimal) for column in columns}


def _days(column: str, settings: Data, found: DayTexts) -> Days | None:
    """The scale of a column of dates, or None if its cells cannot tell day from month."""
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


def refuse_strays(selection: Selection, scales: dict[str, Scale]) -> None:
    """The fold has only counted them, so this reads those columns again for examples."""

    def faults() -> Iterator[Fault]:
        for column, scale in scales.items():
            yield from filter(
                None, selection.map(partial(_strays_in, column, scale, selection.reader.columns), "Drift")
            )

    if problems := as_problems(faults(), selection.inputs):
        raise BadData(*problems)


def _strays_in(column: str, scale: Scale, columns: Columns, lazy_batch: LazyBatch) -> Fault | None:
    cells = cells_of(column, columns, lazy_batch)
    unreadable = scale.read(cells).unreadable
    if unreadable is None:
        return None
    return fault_at(
        column, f"with a value that is not {scale.noun}", unreadable, [cells], lazy_batch, code="stray_value"
    )
