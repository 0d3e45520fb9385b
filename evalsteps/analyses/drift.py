"""The histograms behind psi: of the window that ends with the as-of day, and of the reference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from evalsteps.config import Config
from evalsteps.config.roles import PERIOD
from evalsteps.engine.summary import Key, Merged, Summary, Tally, condense, merge, tally
from evalsteps.load import Dataset
from evalsteps.load.numbers import parse_numbers, parse_text
from evalsteps.metrics.drift import DRIFT_ROWS, REFERENCE_ROWS, histogram
from evalsteps.metrics.quantiles import Distribution
from evalsteps.metrics.rows import Sum
from evalsteps.result.untyped import Row, listed
from evalsteps.schemas.problems import MISSING
from evalsteps.support.arrays import Array, Ints, ratio
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.spellings import one_spelling_each, plain_value
from evalsteps.support.words import figure
from evalsteps.support.workers import Workers
from evalsteps.validate.columns import Columns, LazyBatch, lazy_batches_of
from evalsteps.validate.faults import Fault, as_problems, fault_at
from evalsteps.validate.slices import Grouping

MAX_CATEGORIES = 10_000
FEW_NUMBERS = 10  # a column with no more distinct numbers than this is one of categories
VALUES_FOR_DECILES = 5_000_000
TIED_DECILES = 3
BINS_SHOWN = 30


@dataclass(frozen=True)
class Bins:
    """A bin for each category, or for each range up to and with an edge. The last bin is for empty cells."""

    column: str
    edges: Array | None = None
    categories: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        if self.edges is None:
            return [*self.categories, "(empty)"]
        below = [
            f"below {figure(after)}" if after in self.edges else f"up to {figure(edge)}"
            for edge, after in zip(self.edges, np.nextafter(self.edges, np.inf), strict=True)
        ]
        return [*below, f"above {figure(self.edges[-1])}", "(empty)"]


@dataclass(frozen=True)
class _Side:
    name: str
    dataset: Dataset
    columns: Columns

    def cells(self, column: str, lazy_batch: LazyBatch) -> tuple[pl.Series, pl.Series, pl.Series | None]:
        """As stored, as numbers, and a mask of what is not a number."""
        cells = self.columns.read(lazy_batch, [f"drift:{column}"]).frame[f"drift:{column}"]
        if cells.dtype == pl.Boolean or cells.dtype.is_temporal():
            return cells, cells.cast(pl.Float64).clear(len(cells)), cells.is_not_null()
        numbers, unreadable = parse_numbers(cells, self.columns.decimal_marks.get(column, "."))
        return cells, numbers, unreadable

    def weights(self, lazy_batch: LazyBatch) -> pl.Series | None:
        return self.columns.read(lazy_batch, ["weight"]).frame["weight"] if "weight" in self.columns.roles else None


def measure_drift(
    config: Config, current: Dataset, reference: Dataset, groupings: Sequence[Grouping], workers: Workers
) -> tuple[dict[Key, Array], list[Row]]:
    """The sums that psi reads, by grouping, and the overall histograms for reports."""
    sides = [
        _Side(name, each, Columns.of(config, each)) for name, each in (("current", current), ("reference", reference))
    ]
    if config.data.weight in reference.absent:
        roles = {key: role for key, role in sides[1].columns.roles.items() if key != "weight"}
        sides[1] = replace(sides[1], columns=replace(sides[1].columns, roles=roles))
    scores = {name for model in config.models.values() for name in (model.score, *(model.scores or {}).values())}
    drifting = [key.removeprefix("drift:") for key in sides[0].columns.roles if key.startswith("drift:")]
    all_bins = [_bins(column, sides, column in scores, workers) for column in drifting]
    sums: dict[Key, Array] = {}
    for side in sides:
        usable = [each if side.name == "current" or _reference_has(each, side) else None for each in groupings]
        found = list(workers.map(partial(_count, side, all_bins, usable), list(lazy_batches_of(side.dataset)), "Drift"))
        if problems := as_problems([fault for _, faults in found for fault in faults], side.dataset.inputs):
            prefix = "reference: " if side.name == "reference" else ""
            raise BadData(*(replace(each, message=prefix + each.message) for each in problems))
        sums |= _by_grouping(config, side, all_bins, groupings, merge(summary for summary, _ in found))
    return sums, [_shown(bins, sums) for bins in all_bins]


def _reference_has(grouping: Grouping, side: _Side) -> bool:
    reads = [read.name for name in grouping.cut.columns for read in side.columns.recipes[f"slice:{name}"].reads]
    return all(
        name in row_group.columns or name in row_group.constants
        for row_group in side.dataset.row_groups
        for name in reads
    )


def _bins(column: str, sides: Sequence[_Side], is_score: bool, workers: Workers) -> Bins:
    reference = sides[1]
    stride = -(-reference.dataset.rows // VALUES_FOR_DECILES)
    found = list(
        workers.map(partial(_numbers_in, reference, column, stride), list(lazy_batches_of(reference.dataset)), "Drift")
    )
    if all(each is not None for each in found) or is_score:
        values, weights = np.concatenate([each for each in found if each is not None] or [np.empty((2, 0))], axis=1)
        if len(values) and (is_score or len(np.unique(values)) > FEW_NUMBERS):
            order = values.argsort()
            parts = [(np.zeros(1, int), values[order][None], weights[order].cumsum()[None])]
            spread = Distribution(parts, np.array([min(1.0, weights.min())]), np.empty(0))
            deciles = np.array([spread.at(tenth / 10)[0] for tenth in range(1, 10)])
            # A decile that falls on a value must be that value, or rounding decides which bin its ties are in.
            nearest = values[order][values[order].searchsorted(deciles - 1e-9 * abs(deciles)).clip(0, len(values) - 1)]
            edges, repeats = np.unique(
                np.where(np.isclose(nearest, deciles, 1e-9, 0), nearest, deciles), return_counts=True
            )
            # A value that fills several deciles gets a bin of its own, or rows could fall below it unseen.
            return Bins(column, np.union1d(edges, np.nextafter(edges[repeats >= TIED_DECILES], -np.inf)))
    categories: set[str] = set()
    for side in sides:
        for texts in workers.map(partial(_categories_in, side, column), list(lazy_batches_of(side.dataset)), "Drift"):
            categories |= texts
            if len(categories) > MAX_CATEGORIES:
                raise bad_data(f"{column}: psi needs numbers, or at most {MAX_CATEGORIES:,} categories", column)
    return Bins(column, categories=tuple(sorted(set(one_spelling_each(categories).values()))))


def _numbers_in(side: _Side, column: str, stride: int, lazy_batch: LazyBatch) -> Array | None:
    _, numbers, unreadable = side.cells(column, lazy_batch)
    if unreadable is not None:
        return None
    weights = side.weights(lazy_batch)
    pairs = np.stack([numbers.to_numpy(), np.ones(len(numbers)) if weights is None else weights.to_numpy()])
    pairs = pairs[:, np.isfinite(pairs).all(0) & (pairs[1] > 0)]
    return pairs if stride == 1 else pairs[:, pairs[0].argsort()[stride // 2 :: stride]]


def _categories_in(side: _Side, column: str, lazy_batch: LazyBatch) -> set[str]:
    cells = side.columns.read(lazy_batch, [f"drift:{column}"]).frame[f"drift:{column}"]
    return set(parse_text(cells.unique()).drop_nulls().head(2 * MAX_CATEGORIES))


def _count(
    side: _Side, all_bins: Sequence[Bins], groupings: Sequence[Grouping | None], lazy_batch: LazyBatch
) -> tuple[Summary, list[Fault]]:
    keys = {f"slice:{name}" for each in groupings if each for name in each.cut.columns}
    frame, weights, faults = side.columns.read(lazy_batch, keys).frame, side.weights(lazy_batch), []
    if weights is not None and (bad := ~(weights.is_finite() & (weights >= 0)).fill_null(False)).any():
        what = f"with a weight that is negative or not finite, or {MISSING}"
        faults.append(fault_at(side.columns.roles["weight"].shown, what, bad, [weights], lazy_batch))
    codes = {at: each.codes(frame, lazy_batch.rows).astype(np.int64) for at, each in enumerate(groupings) if each}
    sizes = {at: len(each.slices) + 1 for at, each in enumerate(groupings) if each}
    summary: dict[Key, Tally] = {(at,): tally(codes[at], None, sizes[at]) for at in codes}
    for bins in all_bins:
        place, count = _places(side, bins, lazy_batch, faults), len(bins.names)
        terms = None if weights is None else weights.to_numpy()
        summary |= {(at, bins.column): tally(codes[at] * count + place, terms, sizes[at] * count) for at in codes}
    return condense(summary.items(), lazy_batch.rows), faults


def _places(side: _Side, bins: Bins, lazy_batch: LazyBatch, faults: list[Fault]) -> Ints:
    if bins.edges is None:
        cells = side.columns.read(lazy_batch, [f"drift:{bins.column}"]).frame[f"drift:{bins.column}"]
        texts, places = parse_text(cells), {plain_value(name): at for at, name in enumerate(bins.categories)}
        spellings = texts.unique().drop_nulls()
        codes = [places[plain_value(each)] for each in spellings]
        return texts.replace_strict(spellings, codes, default=len(places), return_dtype=pl.Int64).to_numpy()
    cells, numbers, unreadable = side.cells(bins.column, lazy_batch)
    if unreadable is not None:
        faults.append(fault_at(bins.column, "with a value that is not a number", unreadable, [cells], lazy_batch))
    return np.where(numbers.is_null().to_numpy(), len(bins.edges) + 1, bins.edges.searchsorted(numbers.to_numpy()))


def _by_grouping(
    config: Config, side: _Side, all_bins: Sequence[Bins], groupings: Sequence[Grouping], merged: Merged
) -> Iterator[tuple[Key, Array]]:
    wanted: dict[Key, tuple[Sum, int]] = {(): (DRIFT_ROWS if side.name == "current" else REFERENCE_ROWS, 1)}
    for tail, (name, count) in (
        wanted | {(b.column,): (histogram(b.column, side.name), len(b.names)) for b in all_bins}
    ).items():
        for at, grouping in enumerate(groupings):
            sums = np.zeros((grouping.size, count))
            if (at, *tail) in merged:
                sums += merged[at, *tail].reshape(-1, count)[: grouping.size]
            elif config.data.period and grouping.cut.columns == (PERIOD,):
                sums += merged[0, *tail].reshape(-1, count)[0]  # each period against all of the reference
            yield (at, name), sums.T[..., None] if tail else sums


def _shown(bins: Bins, sums: dict[Key, Array]) -> Row:
    now, then = (sums[0, histogram(bins.column, of)][:, 0, 0] for of in ("current", "reference"))
    now, then = ratio(now, now.sum()), ratio(then, then.sum())
    shown = np.flatnonzero(now + then > 0)
    shown = np.sort(shown[np.argsort(-abs(now - then)[shown], kind="stable")[:BINS_SHOWN]])
    return {
        "column": bins.column,
        "bins": [bins.names[at] for at in shown],
        "current": listed(now[shown]),
        "reference": listed(then[shown]),
    }
