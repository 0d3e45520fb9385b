"""Labels that arrive apart from the predictions. Both sides are split by a hash of the id, and joined part by part."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from evalsteps.load import Dataset
from evalsteps.load.dataset import RowGroup, keep
from evalsteps.load.derived import derive
from evalsteps.load.numbers import MISSING_WORDS, parse_text
from evalsteps.result import Note
from evalsteps.schemas.failures import cell_text
from evalsteps.schemas.problems import EXAMPLES
from evalsteps.support.bad_data import BadData
from evalsteps.support.spill import Spill
from evalsteps.support.words import counted, listing
from evalsteps.support.workers import Threads
from evalsteps.validate.faults import Fault, as_problems
from evalsteps.validate.hashing import as_key, combine, hash_key

ROWS_AT_ONCE = 2_000_000
_ISO_TIME = r"^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:(\.\d*[1-9])0*|\.0+)?(?:Z| UTC|\+00(?::?00)?)?$"


def join_labels(
    predictions: Dataset, labels: Dataset, on: Sequence[str], brought: Sequence[str], spill: Spill
) -> Dataset:
    """`brought` are the columns that the labels' source has to give."""
    parts = (predictions.rows + labels.rows) // ROWS_AT_ONCE + 1
    keys, values = [f"key {at}" for at in range(len(on))], [f"value {at}" for at in range(len(brought))]
    left, right = (
        list(Threads().map(partial(_split, on, columns, parts, spill), each.row_groups, "Matching labels"))
        for each, columns in ((predictions, ()), (labels, brought))
    )
    starts = np.array([row_group.first_row for row_group in predictions.row_groups])
    found: list[list[RowGroup]] = [[] for _ in predictions.row_groups]
    faults, strays, examples = list[Fault](), 0, []
    for part in range(parts):
        known = _gathered(right, part).filter(pl.any_horizontal(~_plain(name).is_in(MISSING_WORDS) for name in values))
        faults += _conflicts(known, keys, values, ", ".join(brought))
        known, asked = known.unique(keys, keep="first", maintain_order=True).drop("row"), _gathered(left, part)
        unmatched = known.join(asked, keys, how="anti", maintain_order="left")
        strays += unmatched.height
        examples += [cell_text(unmatched.select(keys).get_columns(), at) for at in range(min(3, unmatched.height))]
        matched = asked.join(known, keys, maintain_order="left").select("row", *values)
        bounds = [*matched["row"].to_numpy().searchsorted(starts), matched.height]
        for row_groups, start, stop in zip(found, bounds, bounds[1:], strict=False):
            row_groups.append(_stored(matched[int(start) : int(stop)], spill))
    if faults:
        problems = as_problems(faults, labels.inputs)
        raise BadData(*(problem.within("labels") for problem in problems))
    row_groups = [
        derive(row_group, spill, added=dict(zip(brought, _in_row_order(row_group, mine, values), strict=True)))
        for row_group, mine in zip(predictions.row_groups, found, strict=True)
    ]
    notes = (*predictions.notes, *labels.notes, *([_unmatched(strays, examples, on, predictions)] if strays else []))
    marks = {name: labels.decimal_marks.get(name, ".") for name in brought}
    return replace(
        predictions,
        row_groups=tuple(row_groups),
        notes=notes,
        decimal_marks={**predictions.decimal_marks, **marks},
        untyped=True,
    )


def _unmatched(count: int, examples: Sequence[str | None], on: Sequence[str], predictions: Dataset) -> Note:
    first = cell_text([_join_key(cells.head(1)) for cells in predictions.row_groups[0].read(on).values()], 0)
    message = f"{counted(count, 'label')} matched no prediction by {', '.join(on)}, such as {listing(examples[:3])}."
    return Note("unmatched_labels", f"{message} The first prediction has {first!r}.")


def _split(on: Sequence[str], columns: Sequence[str], parts: int, spill: Spill, row_group: RowGroup) -> list[RowGroup]:
    cells = row_group.read([*on, *columns])
    keys = [_join_key(cells[name]) for name in on]
    part = combine(map(hash_key, keys)) % np.uint64(parts)
    table = pl.DataFrame(
        {f"key {at}": key.cast(pl.String) for at, key in enumerate(keys)}
        | {f"value {at}": parse_text(cells[name]) for at, name in enumerate(columns)}
        | {"row": pl.Series(row_group.row_numbers())}
    )
    order = part.astype(np.uint16 if parts < 1 << 16 else np.int64).argsort(kind="stable")
    table, bounds = table[order], part[order].searchsorted(np.arange(parts + 1, dtype=np.uint64)).tolist()
    return [_stored(table[start:stop], spill) for start, stop in pairwise(bounds)]


def _join_key(cells: pl.Series) -> pl.Series:
    """A time in ISO form is one key however it is written, since one side may be typed and the other text."""
    key = as_key(cells)
    if key.dtype != pl.String or not key.str.contains(_ISO_TIME).any():
        return key
    return key.str.replace(_ISO_TIME, "$1 $2$3").str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")


def _stored(frame: pl.DataFrame, spill: Spill) -> RowGroup:
    return keep(frame, {name: name for name in frame.columns}, spill)


def _gathered(split: Sequence[Sequence[RowGroup]], part: int) -> pl.DataFrame:
    return pl.concat(pl.DataFrame(each[part].read(each[part].columns)) for each in split)


def _plain(name: str) -> pl.Expr:
    lower = pl.col(name).fill_null("").str.to_lowercase().str.replace(r"\.0+$", "")
    return lower.replace({"true": "1", "false": "0"})


def _conflicts(known: pl.DataFrame, keys: Sequence[str], values: Sequence[str], column: str) -> Iterator[Fault]:
    again = known.drop_nulls(keys).filter(pl.struct(keys).is_duplicated())
    clashing = again.filter(pl.struct(map(_plain, values)).n_unique().over(keys) > 1)
    if clashing.height:
        cells = clashing.select(*keys, *values).get_columns()
        examples = tuple((row, cell_text(cells, at)) for at, row in enumerate(clashing["row"].head(EXAMPLES)))
        yield Fault(
            column,
            "with a label that conflicts with another for the same id",
            clashing.height,
            examples,
            "conflicting_labels",
        )


def _in_row_order(row_group: RowGroup, matched: Sequence[RowGroup], values: Sequence[str]) -> list[pl.Series]:
    table = _gathered([[each] for each in matched], 0)
    places = np.full(row_group.rows, -1)
    places[table["row"].to_numpy() - row_group.first_row] = np.arange(table.height)
    indexes = pl.Series(places).replace(-1, None)
    return [table[name].gather(indexes) for name in values]
