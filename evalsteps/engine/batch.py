"""A batch of validated rows as numpy arrays."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from evalsteps.config import Config
from evalsteps.config.roles import amounts
from evalsteps.engine.prices import prices_of
from evalsteps.metrics.rows import Rows
from evalsteps.support.arrays import Amount, Ints
from evalsteps.validate import Table
from evalsteps.validate.columns import Frame, LazyBatch
from evalsteps.validate.hashing import hash_key
from evalsteps.validate.repeats import Tags
from evalsteps.validate.table import RoleReader

CACHED_ROWS = 100_000
_OUTCOMES = ("label", "campaign.treated", "campaign.redeemed")


@dataclass(frozen=True)
class Batch:
    reader: RoleReader
    frame: Frame
    tags: Tags
    rows: Rows
    sides: Mapping[str, Rows]  # the rows with each model's outputs

    def __len__(self) -> int:
        return len(self.tags)

    def buckets(self) -> Ints:
        """0 to 255. Rows that are not independent share a bucket."""
        return (hash_key(self.frame["cluster"]) if "cluster" in self.frame else self.tags).astype(np.uint8)

    def tie_breaks(self, rows: Ints) -> pl.Series:
        """The id as text. Without one, the contents, leaving the label the least possible say."""
        if ids := self.reader.ids:
            table = pl.DataFrame({str(at): self.frame[key].gather(rows) for at, key in enumerate(ids)})
            return table.select(pl.concat_str(pl.all(), separator="\0")).to_series()
        keys = self.reader.keys(*_OUTCOMES)
        contents = self.reader.hash_contents({key: self.frame[key].gather(rows) for key in keys}, keys)
        return pl.Series(contents << np.uint64(32) | self.tags[rows])


def read_batch(config: Config, reader: RoleReader, lazy_batch: LazyBatch) -> Batch:
    """Whole, and with the ids that break ties."""
    return make_batch(config, reader, *_read(reader, lazy_batch, with_ids=True))


def read_batches(config: Config, reader: RoleReader, lazy_batch: LazyBatch, with_ids: bool) -> Iterator[Batch]:
    """Read at once, but handed on in parts that fit the processor's cache."""
    frame, tags = _read(reader, lazy_batch, with_ids)
    for at in range(0, len(tags), CACHED_ROWS):
        part = {key: column.slice(at, CACHED_ROWS) for key, column in frame.items()}
        yield make_batch(config, reader, part, tags[at : at + CACHED_ROWS])


def _read(reader: RoleReader, lazy_batch: LazyBatch, with_ids: bool) -> tuple[Frame, Tags]:
    assert lazy_batch.tags is not None
    return reader.read(lazy_batch, reader.keys() if with_ids else reader.keys("id:")), lazy_batch.tags.read()


def sample_batch(config: Config, table: Table) -> Batch:
    return make_batch(config, table.reader, table.sample.frame, table.sample.tags)


def make_batch(config: Config, reader: RoleReader, frame: Frame, tags: Tags) -> Batch:
    classes = len(reader.classes.names)
    index_type = pl.Int8 if config.task == "binary" else pl.Int16
    labelled = frame["label"].is_not_null().to_numpy() if frame["label"].null_count() else None
    label = frame["label"].fill_null(0).cast(index_type if classes else pl.Float64).to_numpy()
    size = frame["weight"].to_numpy() if "weight" in frame else None
    weight = size if labelled is None else labelled * (1.0 if size is None else size)
    given = _amounts(config, reader, frame)
    rows = Rows(label, classes, labelled, size, weight, amounts=given)
    if config.priced:
        rows = replace(rows, prices=prices_of(config, reader.classes, label, given))
    sides = {}
    for side, model in config.models.items():
        names = [f"{side}.scores.{name}" for name in reader.classes.names] if model.scores else [f"{side}.score"]
        seen = replace(rows, scores=[frame[name].to_numpy() for name in names if name in frame])
        if model.prediction and classes:
            seen = replace(seen, decision=frame[f"{side}.prediction"].cast(index_type).to_numpy())
        elif model.prediction:
            seen = replace(seen, error=label - frame[f"{side}.prediction"].to_numpy())
        elif model.scores:
            declared = np.array([reader.classes.index(name) for name in model.scores], np.int16)
            seen = replace(seen, decision=declared[np.argmax([seen.scores[index] for index in declared], axis=0)])
        sides[side] = seen
    return Batch(reader, frame, tags, rows, sides)


def _amounts(config: Config, reader: RoleReader, frame: Frame) -> dict[str, Amount]:
    given: dict[str, Amount] = {key: amount for key, amount in amounts(config).items() if isinstance(amount, float)}
    arrays: dict[str, Amount] = {}  # one formula in two cells is one array, which saves work later
    for key, column in frame.items():
        purpose, output = reader.columns.roles[key].purpose, reader.columns.recipes[key].output
        if purpose in ("amount", "outlay", "share", "flag"):
            if output not in arrays:
                arrays[output] = (column.fill_null(False).cast(pl.Int8) if purpose == "flag" else column).to_numpy()
            given[key] = arrays[output]
    return given
