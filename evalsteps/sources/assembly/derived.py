"""Row groups that build on others: fewer rows, or more columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from evalsteps.sources.dataset import RowGroup, keep
from evalsteps.support.arrays import Ints
from evalsteps.support.spill import Spill, StoredArray

_ROW = "\0row"  # the NUL keeps it apart from any column of the source


@dataclass(frozen=True)
class _Derived:
    base: RowGroup
    rows: StoredArray | None
    added: RowGroup | None

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        added = [name for name in columns if self.added and name in self.added.columns]
        found = self.base.read([name for name in columns if name not in (*added, _ROW)])
        if self.added:
            found |= self.added.read(added)
        if _ROW in columns:
            found[_ROW] = pl.Series(self.base.row_numbers())
        frame = pl.DataFrame(found)
        return frame if self.rows is None else frame[self.rows.read()]


def derive(
    base: RowGroup, spill: Spill, rows: Ints | None = None, added: Mapping[str, pl.Series] | None = None
) -> RowGroup:
    """The cells of `base` are not copied. `added` columns are as long as `base`, and win over its own."""
    names = {name: name for name in (*base.columns, *(added or ()))}
    stored = keep(pl.DataFrame(added), {name: name for name in added}, spill) if added else None
    chosen = None if rows is None or len(rows) == base.rows else spill.store(rows.astype("int32"))
    height = base.rows if rows is None else len(rows)
    text = base.text.difference(stored.columns) | stored.text if stored else base.text
    return replace(base, reader=_Derived(base, chosen, stored), rows=height, columns=names, text=text, row_column=_ROW)


def all_cells(row_group: RowGroup) -> pl.DataFrame:
    """The row group's cells, with each row's place in the source."""
    return pl.DataFrame({**row_group.read(row_group.columns), _ROW: row_group.row_numbers()})


def copied(row_group: RowGroup, cells: pl.DataFrame, spill: Spill) -> RowGroup:
    """The same row group from `all_cells` of it, so that it no longer needs the one that it was derived from."""
    copy = keep(cells, {name: name for name in row_group.columns}, spill)
    return replace(row_group, reader=copy.reader, columns=copy.columns)
