"""A batch of validated rows as numpy arrays."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import DTypeLike

from evalsteps.config import Model
from evalsteps.config.roles import CLUSTER, DAY, LABEL, OF_A_TRIAL, WEIGHT, prediction_key, score_key
from evalsteps.engine.bucketing import Bucketing, ByDay, ByRow, Rehashed
from evalsteps.metrics.acceptance import Acceptance
from evalsteps.metrics.rows import Prices, Rows
from evalsteps.support.arrays import Amount, Array, Ints
from evalsteps.table.classes import Classes
from evalsteps.table.columns import Frame, LazyBatch
from evalsteps.table.ids.hashing import combine, hash_key, mix
from evalsteps.table.ids.repeats import Tags
from evalsteps.table.reader import RoleReader
from evalsteps.table.slices import Grouping

PART_ROWS = 250_000  # more take more memory, and with fewer the threads wait for each other between numpy's calls
_SIDES_OF_A_PART = 12  # of that many rows
_TIE_SALT = np.uint64(0x5449455F53414C54)  # keeps the order of ties apart from buckets, the sample and holdouts


@dataclass(frozen=True)
class Batch:
    reader: RoleReader
    frame: Frame
    tags: Tags
    rows: Rows  # without any model's outputs
    outputs: Mapping[str, Rows]  # with each model's
    remake: Callable[[Frame, Tags], "Batch"]
    bucketing: Bucketing = None
    with_offers: dict[Hashable, Rows] = field(default_factory=dict)  # kept, since choosing them is costly
    read: Callable[[Sequence[str]], Frame] | None = None  # for watched columns, which are too many for the frame

    def __len__(self) -> int:
        return len(self.tags)

    def only(self, places: Ints) -> "Batch":
        return self.remake({key: column.gather(places) for key, column in self.frame.items()}, self.tags[places])

    @cached_property
    def waves(self) -> list[tuple[Ints, "Batch"]]:
        """Each wave's places in the batch, and its rows."""
        wave, count = self.rows.waves
        by_wave = np.split(np.argsort(wave, kind="stable"), np.bincount(wave, minlength=count).cumsum()[:-1])
        return [(places, self.only(places)) for places in by_wave]

    def buckets(self) -> Ints:
        """Each row's jackknife bucket, from 0 to 255. Rows that are not independent share a bucket."""
        if isinstance(self.bucketing, ByDay):
            return self.bucketing.buckets(self.frame[DAY].to_numpy())
        is_clustered = CLUSTER in self.frame and not isinstance(self.bucketing, ByRow)
        hashes = hash_key(self.frame[CLUSTER]) if is_clustered else self.tags
        if isinstance(self.bucketing, Rehashed):
            hashes = mix(hashes.astype(np.uint64) ^ mix(np.array([self.bucketing.salt], np.uint64)))
        return hashes.astype(np.uint8)

    def tie_breaks(self, places: Ints) -> pl.Series:
        """What orders rows of equal priority: a hash of the id, since the ids' own order may follow the outcome.

        Without an id it is a hash of the row. The outcome is left out of that, so that it does not decide who is
        treated; it counts only between rows that differ in nothing else, through their tags.
        """
        if self.reader.ids:
            ids = combine(hash_key(self.frame[key].gather(places)) for key in self.reader.ids)
            return pl.Series(mix(ids ^ _TIE_SALT))
        outcomes = (LABEL, *OF_A_TRIAL, *self.reader.keys_for("term"))  # an own metric may read the outcome
        keys = [key for key in self.reader.checked if key not in outcomes]
        contents = self.reader.hash_contents({key: self.frame[key].gather(places) for key in keys}, keys)
        return pl.Series(contents << np.uint64(32) | self.tags[places])


class Priced(Protocol):
    """What decisions cost."""

    @property
    def acceptances(self) -> Sequence[Acceptance | None]:
        """For each of a campaign's offers, its acceptance if that is uncertain."""

    @property
    def wave(self) -> str | None:
        """The column of a campaign's waves."""

    def amounts(self, of_rows: Mapping[str, Amount]) -> dict[str, Amount]:
        """The amounts that the rows' formulas give, and those that follow from the config."""

    def prices(self, classes: Classes, label: Ints, row_amounts: Mapping[str, Amount]) -> Prices: ...


@dataclass(frozen=True)
class BatchReader:
    roles: RoleReader
    models: Mapping[str, Model]
    pricing: Priced | None
    has_stand_in: bool = False  # for the labels, so that rows without one count
    waves: Grouping | None = None
    bucketing: Bucketing = None

    def read(self, lazy_batch: LazyBatch) -> Batch:
        """The whole batch, with the ids that break ties."""
        return self.batch_of(self._frame(lazy_batch, with_ids=True), lazy_batch.read_tags())

    def read_in_parts(self, lazy_batch: LazyBatch, with_ids: bool, sides: int = 1) -> Iterator[Batch]:
        """Reads the batch at once, and yields it in parts, which are the smaller the more `sides` will look at them."""
        frame, tags = self._frame(lazy_batch, with_ids), lazy_batch.read_tags()
        if self.roles.keys_for("feature"):  # they are read a few at a time, and each part would read them again
            yield replace(self.batch_of(frame, tags), read=partial(self.roles.read, lazy_batch))
            return
        rows = math.ceil(PART_ROWS * min(1, _SIDES_OF_A_PART / sides))
        for start in range(0, len(tags), rows):
            part = {key: column.slice(start, rows) for key, column in frame.items()}
            yield self.batch_of(part, tags[start : start + rows])

    def batch_of(self, frame: Frame, tags: Tags) -> Batch:
        rows = self._rows(frame, len(tags))
        outputs = {name: self._with_outputs(rows, frame, name, model) for name, model in self.models.items()}
        return Batch(self.roles, frame, tags, rows, outputs, self.batch_of, self.bucketing)

    @property
    def _class_type(self) -> DTypeLike:
        return np.int8 if self.roles.classes.binary else np.int16

    def _frame(self, lazy_batch: LazyBatch, with_ids: bool) -> Frame:
        left_out = [] if with_ids else self.roles.ids
        keys = [key for key in self.roles.checked if key not in left_out]
        return self.roles.read(lazy_batch, [*keys, DAY] if isinstance(self.bucketing, ByDay) else keys)

    def _rows(self, frame: Frame, count: int) -> Rows:
        classes = self.roles.classes
        if LABEL in frame:
            labelled = frame[LABEL].is_not_null().to_numpy() if frame[LABEL].null_count() else None
            label = _as_array(frame[LABEL], self._class_type if classes.names else np.float64)
        else:
            labelled = None if self.has_stand_in else np.zeros(count, bool)
            label = np.zeros(count, np.int8)
        sample_weight = frame[WEIGHT].to_numpy() if WEIGHT in frame else None
        weight = sample_weight
        if labelled is not None:
            weight = labelled * (1.0 if sample_weight is None else sample_weight)
        amounts = self._amounts(frame)
        rows = Rows(
            label=label,
            classes=len(classes.names),
            labelled=labelled,
            sample_weight=sample_weight,
            weight=weight,
            amounts=amounts,
            wave=(self.waves.codes(frame, count), self.waves.size) if self.waves else None,
            cells={self.roles.columns.recipes[key].output: frame[key] for key in self.roles.keys_for("term")},
        )
        if self.pricing and classes.names:
            return replace(rows, prices=self.pricing.prices(classes, label, amounts))
        return rows

    def _amounts(self, frame: Frame) -> dict[str, Amount]:
        amounts: dict[str, Amount] = {}
        by_output: dict[str, Amount] = {}  # one formula in two cells is one array, which saves work later
        flags = self.roles.keys_for("flag")
        for key in self.roles.keys_for("amount", "outlay", "share", "flag"):
            output = self.roles.columns.recipes[key].output
            if output not in by_output:
                by_output[output] = _as_array(frame[key], np.int8 if key in flags else np.float64)
            amounts[key] = by_output[output]
        return self.pricing.amounts(amounts) if self.pricing else amounts

    def _with_outputs(self, rows: Rows, frame: Frame, name: str, model: Model) -> Rows:
        """The rows with a model's scores or prediction, and with its decision unless a policy makes that."""
        classes, name = self.roles.classes, model.section(name)
        if model.quantiles:
            forecasts = {float(share): frame[prediction_key(name, share)].to_numpy() for share in model.quantiles}
            rows = replace(rows, quantiles=forecasts)
        if model.scores:
            rows = replace(rows, scores=[frame[score_key(name, of_class)].to_numpy() for of_class in classes.names])
        elif model.score:
            rows = replace(rows, scores=[frame[score_key(name)].to_numpy()])
        if model.prediction and classes.names:
            return replace(rows, decision=_as_array(frame[prediction_key(name)], self._class_type))
        if model.prediction:
            prediction = frame[prediction_key(name)].to_numpy()
            return replace(rows, prediction=prediction, error=rows.label - prediction)
        if model.scores:
            # In the order in which they are declared, since on a tie the first wins.
            declared = np.array([classes.index(of_class) for of_class in model.scores], np.int16)
            return replace(rows, decision=_likeliest(rows.scores, declared))
        return rows


def _likeliest(scores: Sequence[Array], classes: Ints) -> Ints:
    """Each row's likeliest class. argmax would first copy all the scores and then transpose them."""
    likeliest, highest = np.full(len(scores[0]), classes[0]), scores[classes[0]].copy()
    for index in classes[1:]:
        np.putmask(likeliest, scores[index] > highest, index)
        np.maximum(highest, scores[index], out=highest)
    return likeliest


def _as_array(column: pl.Series, dtype: DTypeLike) -> Array:
    """The column as an array, with 0 for null. numpy casts a part of a batch sooner than polars does."""
    if column.null_count():
        column = column.fill_null(strategy="zero")
    return column.to_numpy().astype(dtype, copy=False)
