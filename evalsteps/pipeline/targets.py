"""The list of customers to treat: the rows that an evaluation would treat, best first, in bounded memory."""

import datetime
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from evalsteps.config import Config
from evalsteps.engine.batch import Batch, read_batch, sample_batch
from evalsteps.engine.cutoff import settle
from evalsteps.engine.policy import Cutoff, Policy, ahead_of, decide, expected_gain, policy_of, queue
from evalsteps.load import refuse_changed_files
from evalsteps.load.dataset import RowGroup, keep
from evalsteps.metrics.money import outlay
from evalsteps.pipeline.inputs import gather
from evalsteps.support.errors import ConfigError
from evalsteps.support.files import atomically, writing_to
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Threads
from evalsteps.validate import Table, validate
from evalsteps.validate.columns import LazyBatch
from evalsteps.validate.window import today

ROWS_AT_ONCE = 2_000_000
_ORDER = ("\0priority", "\0tie break")
_FORMULA = r"^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])"


@dataclass(frozen=True)
class Listed:
    rows: int
    treated: int
    spend: float | None
    expected_gain: float | None


def write_targets(config: Config, data: str | None, out: Path, as_of: datetime.date | None) -> Listed:
    if config.task != "binary":
        raise ConfigError(f"targets needs a binary task, and this one is {config.task}")
    if out.suffix.lower() not in (".csv", ".parquet"):
        raise ConfigError(f"--out must end in .csv or .parquet, and is {out}")
    source = Path(data) if data else config.folder / (config.data.path or "")
    if out.exists() and source.exists() and os.path.samefile(out, source):
        raise ConfigError(f"--out is the data itself, {out}; choose another file")
    config = config.model_copy(update={"data": config.data.model_copy(update={"min_label_coverage": 0.0})})
    workers = Threads()
    with Spill() as spill:
        found = gather(config, data, as_of or today(config), spill, workers, for_targets=True)
        table = validate(config, found.judged, spill, workers)
        sample = sample_batch(config, table)
        policy = settle(policy_of("model", config.model, config.budget), config, table, sample, workers).policy
        split = partial(_split, config, table, policy, _stretches(policy, sample, table), spill)
        parts = list(workers.map(split, table.lazy_batches, "Listing"))
        refuse_changed_files(found.judged.inputs)
        with writing_to(out):
            out.parent.mkdir(parents=True, exist_ok=True)
            with atomically(out) as partial_file:
                _write([row_groups for row_groups, _ in parts], partial_file, out.suffix.lower() == ".csv")
    treated, spend, gain = np.sum([totals for _, totals in parts], axis=0).tolist()
    return Listed(table.rows, int(treated), None if np.isnan(spend) else spend, None if np.isnan(gain) else gain)


def _stretches(policy: Policy, sample: Batch, table: Table) -> list[Cutoff]:
    """Cut-offs that divide the list into parts that can each be sorted in memory."""
    rows = np.flatnonzero(decide(policy, sample))
    columns = queue(policy, sample)[1][rows], sample.tie_breaks(rows), table.sample.stands_for[rows]
    ranked = pl.DataFrame(dict(zip((*_ORDER, "rows"), columns, strict=True))).sort(_ORDER, descending=[True, False])
    starts = np.flatnonzero(np.diff(ranked["rows"].to_numpy().cumsum() // ROWS_AT_ONCE)) + 1
    return [Cutoff(*ranked.row(int(at))[:2]) for at in starts]


def _split(
    config: Config, table: Table, policy: Policy, stretches: Sequence[Cutoff], spill: Spill, lazy_batch: LazyBatch
) -> tuple[list[RowGroup], list[float]]:
    batch = read_batch(config, table.reader, lazy_batch)
    seen, priority, left = batch.sides["model"], queue(policy, batch)[1], decide(policy, batch).astype(bool)
    has_gain = config.priced and seen.scores and config.model.score_kind == "probability"
    figures = {
        "score": seen.scores[0] if seen.scores else None,
        "spend": outlay(seen) if config.campaign else None,
        "expected_gain": expected_gain(seen, seen.scores[0]) if has_gain else None,
    }
    weight = left if seen.sample_weight is None else left * seen.sample_weight
    amounts = [figures[name] for name in ("spend", "expected_gain")]
    totals = [left.sum(), *(np.nan if each is None else (each * weight).sum() for each in amounts)]
    ids = {key.removeprefix("id:"): batch.frame[key] for key in table.reader.ids} or {
        "row": pl.Series(lazy_batch.row_numbers() + 1)
    }
    row_groups = []
    for cutoff in [*stretches, None]:
        rows = np.flatnonzero(ahead_of(cutoff, left, priority, batch))
        left[rows] = False
        columns = {
            f"id {name}" if name in figures else name: each.gather(rows).cast(
                pl.String if table.reader.ids else pl.Int64
            )
            for name, each in ids.items()
        }
        columns |= {
            name: pl.Series([None] * len(rows) if each is None else each[rows], dtype=pl.Float64)
            for name, each in figures.items()
        }
        frame = pl.DataFrame(
            columns | dict(zip(_ORDER, (pl.Series(priority[rows] + 0.0), batch.tie_breaks(rows)), strict=True))
        )
        row_groups.append(keep(frame, {name: name for name in frame.columns}, spill))
    return row_groups, totals


def _write(parts: Sequence[Sequence[RowGroup]], path: Path, as_csv: bool) -> None:
    def stretch(at: int) -> pl.DataFrame:
        frame = pl.concat(pl.DataFrame(row_groups[at].read(row_groups[at].columns)) for row_groups in parts)
        return frame.sort(_ORDER, descending=[True, False]).drop(_ORDER)

    def stretches(*_: Any) -> Iterator[pl.DataFrame]:
        return map(stretch, range(len(parts[0])))

    with path.open("wb") as file:
        if not as_csv:
            schema = pl.DataFrame(parts[0][0].read(parts[0][0].columns)).drop(_ORDER).schema
            register_io_source(stretches, schema=schema).sink_parquet(file)
            return
        for at, frame in enumerate(stretches()):
            names = _as_text(pl.Series(frame.columns))
            safe = [
                (_as_text(each) if each.dtype == pl.String else each).alias(name)
                for each, name in zip(frame, names, strict=True)
            ]
            pl.DataFrame(safe).write_csv(file, include_header=at == 0)


def _as_text(cells: pl.Series) -> pl.Series:
    """A spreadsheet runs a cell that starts with = + - or @, unless an apostrophe comes first."""
    is_formula = cells.str.contains(_FORMULA) & ~cells.str.contains(r"^-[0-9]+$")
    return ("'" + cells).zip_with(is_formula, cells)
