"""The slices that a config asks for and the data holds, and which one each row is in."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from evalsteps.config import Config, Gate
from evalsteps.config.fields import cell_text
from evalsteps.config.roles import slice_key
from evalsteps.config.sections import Data
from evalsteps.result import Note
from evalsteps.result.doubts import doubt, slicing
from evalsteps.result.rows import PERIOD, Slice
from evalsteps.sources.cells.numbers import parse_text
from evalsteps.support.arrays import Ints
from evalsteps.support.errors import ConfigError
from evalsteps.support.spellings import canonical, differ_in_decimals, one_spelling_each
from evalsteps.table.classes import natural
from evalsteps.table.columns import Frame

MAX_SLICES = 10_000
Cells = tuple[str | None, ...]
SliceIdentity = frozenset[tuple[str, str | None]]


@dataclass(frozen=True)
class Cut:
    """A way to slice: by these columns, keeping only the slices that match `where`."""

    columns: tuple[str, ...]
    where: tuple[tuple[str, str], ...] = ()

    def matches(self, values: Mapping[str, str | None]) -> bool:
        return all(_is_wanted(values[column], wanted) for column, wanted in self.where)

    def places_among(self, slices: Sequence[Slice]) -> list[int]:
        """The places of the slices that the cut asks for.

        Where letter case tells slices apart, a `where` means the one in its own case.
        """
        alike = [place for place, values in enumerate(slices) if self.matches(values)]
        wanted = slice_identity(dict(self.where))
        return [place for place in alike if wanted <= slice_identity(slices[place])] or alike

    def serves(self, other: "Cut") -> bool:
        """Whether this cut has all the slices of the other."""
        return set(self.columns) == set(other.columns) and set(self.where) <= set(other.where)

    def without(self, columns: Collection[str]) -> "Cut":
        kept = tuple(column for column in self.columns if column not in columns)
        return Cut(kept, tuple((column, value) for column, value in self.where if column not in columns))


def _is_wanted(cell: str | None, wanted: str) -> bool:
    return canonical(cell or "").casefold() == canonical(wanted).casefold()


def cut_of(gate: Gate) -> Cut:
    columns = (*gate.by, *gate.where, *([PERIOD] if gate.judge == "sequential" else []))
    return Cut(columns, tuple((column, cell_text(value)) for column, value in gate.where.items()))


def compared_cut_of(gate: Gate) -> Cut | None:
    """The slices that a gate's `versus` names, if it names any."""
    own = cut_of(gate)
    return Cut(own.columns, tuple((dict(own.where) | gate.named_slice).items())) if gate.named_slice else None


def cuts_of_gates(gates: Iterable[Gate]) -> list[Cut]:
    return [cut for gate in gates for cut in (cut_of(gate), compared_cut_of(gate)) if cut is not None]


def cuts_of(config: Config) -> tuple[Cut, ...]:
    """The cuts that are reported, and those that gates need."""
    cuts = [Cut(columns) for columns in config.data.slices]
    if config.model.version:
        cuts.append(Cut((config.model.version,)))
    if config.wave:
        cuts.append(Cut((config.wave,)))
    if config.data.period:
        cuts.append(Cut((PERIOD,)))
    return fewest_cuts([*cuts, *cuts_of_gates(config.gates)])


def fewest_cuts(wanted: Iterable[Cut]) -> tuple[Cut, ...]:
    """The cuts, without those that another one serves."""
    cuts: list[Cut] = []
    for cut in sorted(wanted, key=lambda cut: len(cut.where)):
        if cut.columns and not any(other.serves(cut) for other in cuts):
            cuts.append(cut)
    return tuple(cuts)


def slice_identity(values: Slice, ignoring: Collection[str] = ()) -> SliceIdentity:
    """What is the same for a slice in any run and any source, however its values are spelt there."""
    return frozenset((column, value and canonical(value)) for column, value in values.items() if column not in ignoring)


def sharing_rows_with(slices: Iterable[Slice]) -> Callable[[Slice], bool]:
    """A test for whether a slice may share rows with any of these: no column tells it apart from that one."""
    by_columns: dict[frozenset[str], list[Slice]] = {}
    for values in slices:
        by_columns.setdefault(frozenset(values), []).append(values)

    @cache
    def identities(columns: frozenset[str], ignored: frozenset[str]) -> set[SliceIdentity]:
        return {slice_identity(values, ignored) for values in by_columns[columns]}

    def shares_rows(other: Slice) -> bool:
        return any(
            slice_identity(other, other.keys() - columns) in identities(columns, columns.difference(other))
            for columns in by_columns
        )

    return shares_rows


def period_columns_of(data: Data) -> tuple[str, ...]:
    """The slice column that is made from the time, if there is one. The reference, from another time, lacks it."""
    return (PERIOD,) if data.period else ()


def cells_in(frame: Frame, cut: Cut) -> set[Cells]:
    """The distinct combinations of cells, as text and still untrimmed."""
    table = pl.DataFrame({str(at): frame[slice_key(name)] for at, name in enumerate(cut.columns)})
    distinct = table.unique() if table.width > 1 else _distinct(table.to_series()).to_frame()
    texts = distinct.select(pl.all().cast(pl.String)) if not cut.where else _matching(distinct, cut)
    refuse_too_many([cut], [texts.height // 2])  # padding could account for a few
    return set(texts.rows())


def _distinct(column: pl.Series) -> pl.Series:
    """Counting an Enum's codes is several times as quick as polars' hashing of them."""
    if not isinstance(column.dtype, pl.Enum) or column.null_count():
        return column.unique()
    is_used = np.bincount(column.to_physical().to_numpy(), minlength=len(column.dtype.categories)) > 0
    return column.dtype.categories.filter(is_used).alias(column.name)


def _matching(distinct: pl.DataFrame, cut: Cut) -> pl.DataFrame:
    texts = distinct.select(pl.all().cast(pl.String))
    for column, wanted in cut.where:
        cells = texts[str(cut.columns.index(column))]
        texts = texts.filter(pl.Series([_is_wanted(cell, wanted) for cell in cells], dtype=pl.Boolean))
    return texts


def refuse_too_many(cuts: Sequence[Cut], counts: Sequence[int]) -> None:
    if sum(counts) > MAX_SLICES:
        largest = cuts[counts.index(max(counts))]
        raise ConfigError(
            f"there are more than {MAX_SLICES:,} slices, the limit, most of them by {' and '.join(largest.columns)}. "
            "Is that an id or a number? Slice by a column with fewer values, or derive one under [columns]"
        )


@dataclass(frozen=True)
class Grouping:
    """The slices of one cut. With a `where`, the rows that match none go to one more, which is never reported."""

    cut: Cut
    slices: tuple[Cells, ...]
    spellings: tuple[pl.Enum, ...] = ()  # per column
    known: tuple[Ints, ...] = ()  # per column: the combinations of codes up to it, sorted
    slice_of: Ints | None = None  # for each of the last column's combinations

    @property
    def size(self) -> int:
        return len(self.slices) + bool(self.cut.where)

    def values(self, index: int) -> dict[str, str | None]:
        return dict(zip(self.cut.columns, self.slices[index], strict=True))

    def codes(self, frame: Frame, rows: int) -> Ints:
        """The place of each row's slice.

        Column by column, the combination so far and the next cell become the place of a longer combination. So
        the codes stay small however many columns are crossed.
        """
        if self.slice_of is None:
            return np.zeros(rows, np.int32)
        first, *others = (frame[slice_key(name)] for name in self.cut.columns)
        # The first column's few values are looked up once, and then each row's only once.
        cells, spelling_of_cell = _coded(first, self.spellings[0])
        of_cell = _places(self.known[0], spelling_of_cell)
        if not others:
            return np.asarray(self.slice_of.take(of_cell).take(cells))
        combination = of_cell.take(cells)
        for column, spellings, known in zip(others, self.spellings[1:], self.known[1:], strict=True):
            width = len(spellings.categories) + 2
            combination = _places(known, combination * width + _spelling_codes(column, spellings))
        return np.asarray(self.slice_of.take(combination))


NO_GROUPING = Grouping(Cut(()), ((),))  # all rows as one slice


def grouping_of(cut: Cut, found: Iterable[Cells]) -> Grouping:
    table = pl.DataFrame(list(found), {str(at): pl.String for at in range(len(cut.columns))}, orient="row")
    trimmed = list(zip(*map(_slice_values, table), strict=True))
    slices = sorted(set(trimmed), key=lambda cells: [natural(cell) for cell in cells])
    spellings, known, code = [], [], np.zeros(table.height, np.int64)
    for column in table:
        spellings.append(pl.Enum(column.drop_nulls().unique().sort()))
        combined = code * (len(spellings[-1].categories) + 2) + _spelling_codes(column, spellings[-1])
        distinct, code = np.unique(combined, return_inverse=True)
        known.append(distinct)
    places = {cells: index for index, cells in enumerate(slices)}
    slice_of = np.full(table.height + 1, len(slices), np.int32)
    slice_of[code] = [places[cells] for cells in trimmed]
    return Grouping(cut, tuple(slices), tuple(spellings), tuple(known), slice_of)


def notes_on_spellings(groupings: Iterable[Grouping]) -> Iterator[Note]:
    """Versions 1.1 and 1.10 are one number, so a good one could hide a bad one."""
    by_column = {
        column: spellings.categories.str.strip_chars().unique().sort()
        for grouping in groupings
        for column, spellings in zip(grouping.cut.columns, grouping.spellings, strict=True)
    }
    for column, texts in by_column.items():
        merged = {text: chosen for text, chosen in one_spelling_each(texts).items() if text != chosen}
        pairs = [f"{text!r} as {chosen!r}" for text, chosen in merged.items()]
        message = f"In {column}, equal values are one slice: {', '.join(pairs[:5])}."
        if unclear := [{column: chosen} for text, chosen in merged.items() if differ_in_decimals([text, chosen])]:
            advice = "If they are versions, give them a letter, as in v1.10."
            yield doubt("slice_spelling", f"{message} {advice}", [slicing(column)], sharing_rows_with(unclear))
        elif merged:
            yield Note("slice_spelling", message)


def _slice_values(cells: pl.Series) -> list[str | None]:
    texts = parse_text(cells.replace("NaN", None))
    chosen = one_spelling_each(texts.drop_nulls().unique())
    return [chosen.get(text) for text in texts]


def _spelling_codes(column: pl.Series, spellings: pl.Enum) -> Ints:
    """The place among `spellings`. The two codes after those are an unknown value, and null."""
    cells, spelling_of_cell = _coded(column, spellings)
    return spelling_of_cell.take(cells)


def _coded(column: pl.Series, spellings: pl.Enum) -> tuple[Ints, Ints]:
    """A code for each cell, and for each code what `_spelling_codes` gives."""
    if isinstance(column.dtype, pl.Enum) and not column.null_count():
        return column.to_physical().to_numpy(), _spelling_codes(column.dtype.categories, spellings)
    count = len(spellings.categories)
    codes = column.cast(pl.String).cast(spellings, strict=False).to_physical()
    if codes.null_count():
        codes = codes.cast(pl.Int32).fill_null(count) + column.is_null()
    return codes.to_numpy(), np.arange(count + 2)


def _places(known: Ints, wanted: Ints) -> Ints:
    """The place in `known`, or its length for what is not there."""
    places = known.searchsorted(wanted)
    return np.where(np.append(known, -1)[places] == wanted, places, len(known))
