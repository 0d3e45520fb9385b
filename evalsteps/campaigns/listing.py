"""The list of customers to treat: the rows that an evaluation would treat, best first, in bounded memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from evalsteps.campaigns.holdout import Holdout, Precision, outcome_moments, precision_of
from evalsteps.engine.batch import Batch, BatchReader
from evalsteps.engine.passes import Passes
from evalsteps.engine.summary import weighted
from evalsteps.metrics.built_in.money import outlay
from evalsteps.policies.cutoff import CutoffFit
from evalsteps.policies.policy import (
    Cutoff,
    Policy,
    Queue,
    ahead_of,
    decide,
    gain_from_uplift,
    offer_names,
    policy_of,
    queue_of,
    rows_under,
)
from evalsteps.policies.prices import expected_gain
from evalsteps.policies.pricing import is_campaign, pricing_of
from evalsteps.result.rows import MODEL
from evalsteps.sources.dataset import RowGroup, keep
from evalsteps.support.arrays import Array, Ints, Mask
from evalsteps.support.spill import Spill
from evalsteps.support.spreadsheets import safe_in_spreadsheets
from evalsteps.table.columns import LazyBatch

ROWS_AT_ONCE = 2_000_000
_ORDER = ("\0priority", "\0tie break")  # no id can have these names


@dataclass(frozen=True, kw_only=True)
class PlannedTrial:
    controls: int
    forgone: float | None  # the gain that was expected of them
    in_share_staying: Precision | None
    in_money: Precision | None  # of the saving on all who are listed


@dataclass(frozen=True)
class Listed:
    """With a holdout, the spend and the gain are of the treatment arm."""

    rows: int
    treated: int  # the controls among them
    spend: float | None
    expected_gain: float | None
    trial: PlannedTrial | None
    stretches: Sequence[Sequence[RowGroup]]  # [batch, stretch of the list]; they last as long as the run's spill


@dataclass(frozen=True)
class _ListedBatch:
    stretches: list[RowGroup]  # its rows in each stretch of the list
    treated: int
    spend: float
    expected_gain: float
    controls: int
    forgone: float
    moments: Array  # see outcome_moments


def list_targets(passes: Passes, budget: float | None, holdout: Holdout | None) -> Listed:
    """`passes` are over the rows to choose among."""
    reader = passes.reader
    policy = passes.value_of(CutoffFit(policy_of(MODEL, reader.models[MODEL], budget))).policy
    listing = partial(_list_batch, reader, policy, _stretches(policy, passes), holdout, passes.selection.spill)
    batches = list(passes.selection.map(listing, "Listing"))
    return Listed(
        rows=passes.selection.rows,
        treated=sum(batch.treated for batch in batches),
        spend=sum(batch.spend for batch in batches) if is_campaign(reader) else None,
        expected_gain=sum(batch.expected_gain for batch in batches) if _has_gains(reader) else None,
        trial=_planned_trial(batches, reader) if holdout else None,
        stretches=[batch.stretches for batch in batches],
    )


def _planned_trial(batches: Sequence[_ListedBatch], reader: BatchReader) -> PlannedTrial:
    listed, controls = sum(batch.treated for batch in batches), sum(batch.controls for batch in batches)
    of_staying, of_money = np.sum([batch.moments for batch in batches], axis=0)
    return PlannedTrial(
        controls=controls,
        forgone=sum(batch.forgone for batch in batches) if _has_gains(reader) else None,
        in_share_staying=precision_of(of_staying, controls, listed - controls, scale=1),
        in_money=precision_of(of_money, controls, listed - controls, scale=listed) if _knows_money(reader) else None,
    )


def _has_gains(reader: BatchReader) -> bool:
    model = reader.models[MODEL]
    pricing = pricing_of(reader)
    if pricing is None or model.score is None:
        return False
    if model.score_kind == "uplift":
        return pricing.is_campaign
    has_value = "campaign.value" in {*pricing.fixed, *reader.roles.columns.roles}
    return model.score_kind == "probability" and (has_value or not pricing.is_campaign)


def _knows_money(reader: BatchReader) -> bool:
    """Whether the spread of a trial's amounts can be foreseen, which takes each customer's chance of leaving."""
    return is_campaign(reader) and _has_gains(reader) and reader.models[MODEL].score_kind == "probability"


def _stretches(policy: Policy, passes: Passes) -> list[Cutoff]:
    """Cut-offs that divide the list into stretches that can each be sorted in memory."""
    sample = passes.sample
    treated = np.flatnonzero(decide(policy, sample))
    listed = _order_of(queue_of(policy, sample), sample, treated).with_columns(rows=passes.sample_stands_for[treated])
    listed = listed.sort(_ORDER, descending=[True, False])
    stretch_of_row = listed["rows"].to_numpy().cumsum() // ROWS_AT_ONCE
    return [Cutoff(*listed.select(_ORDER).row(int(last) + 1)) for last in np.flatnonzero(np.diff(stretch_of_row))]


def _order_of(queue: Queue, batch: Batch, places: Ints) -> pl.DataFrame:
    priority, tie_break = _ORDER
    return pl.DataFrame({priority: queue.priority[places] + 0.0, tie_break: batch.tie_breaks(places)})


def _list_batch(
    reader: BatchReader,
    policy: Policy,
    cutoffs: Sequence[Cutoff],
    holdout: Holdout | None,
    spill: Spill,
    lazy_batch: LazyBatch,
) -> _ListedBatch:
    batch = reader.read(lazy_batch)
    rows, queue = rows_under(policy, batch), queue_of(policy, batch)
    treated = ahead_of(policy.cutoff, queue, batch)
    model = reader.models[MODEL]
    gain_of = gain_from_uplift if model.score_kind == "uplift" else expected_gain
    figures = {
        "score": rows.scores[0] if rows.scores else None,
        "spend": outlay(rows) if is_campaign(reader) else None,
        "expected_gain": gain_of(rows, rows.scores[0]) if _has_gains(reader) else None,
    }
    is_control = holdout.is_control(batch) if holdout else np.zeros(len(batch), bool)
    further = {"offer": pl.Series(offer_names(policy, rows))} if policy.offers else {}
    if holdout:
        further["arm"] = pl.Series(["treatment", "control"]).gather(is_control.view(np.int8))
        further["propensity"] = pl.Series(np.where(is_control, holdout.share, round(1 - holdout.share, 15)))
    ids = _ids_of(batch, lazy_batch, taken=[*figures, *further])
    stretches, left = [], treated.copy()
    for cutoff in [*cutoffs, None]:
        places = np.flatnonzero(ahead_of(cutoff, Queue(left, queue.priority), batch))
        left[places] = False
        columns = {name: column.gather(places) for name, column in ids.items()}
        for name, values in figures.items():
            columns[name] = pl.Series([None] * len(places) if values is None else values[places], dtype=pl.Float64)
        columns |= {name: column.gather(places) for name, column in further.items()}
        frame = pl.DataFrame(columns).hstack(_order_of(queue, batch, places))
        stretches.append(keep(frame, {name: name for name in frame.columns}, spill))

    def total_of(values: Array | None, among: Mask) -> float:
        return 0.0 if values is None else float(weighted(values * among, rows.sample_weight).sum())

    # Without probabilities, an even chance is what leaves the most to be found out.
    chance = rows.scores[0] if model.score and model.score_kind == "probability" else np.full(len(batch), 0.5)
    return _ListedBatch(
        stretches,
        treated=int(treated.sum()),
        spend=total_of(figures["spend"], treated & ~is_control),
        expected_gain=total_of(figures["expected_gain"], treated & ~is_control),
        controls=int((treated & is_control).sum()),
        forgone=total_of(figures["expected_gain"], treated & is_control),
        moments=outcome_moments(rows, chance, treated, _knows_money(reader)) if holdout else np.zeros(0),
    )


def _ids_of(batch: Batch, lazy_batch: LazyBatch, taken: Sequence[str]) -> dict[str, pl.Series]:
    """The id columns, or the row's number where there is no id. An id whose name is `taken` is renamed."""
    ids = {}
    for key in batch.reader.ids:
        name = batch.reader.columns.roles[key].text
        ids[f"id {name}" if name in taken else name] = batch.frame[key].cast(pl.String)
    return ids or {"row": pl.Series(lazy_batch.row_numbers() + 1, dtype=pl.Int64)}


def write_list(listed: Listed, path: Path, as_csv: bool) -> None:
    by_batch = listed.stretches

    def stretches(*_: Any) -> Iterator[pl.DataFrame]:
        for row_groups in zip(*by_batch, strict=True):
            yield pl.concat(map(_as_frame, row_groups)).sort(_ORDER, descending=[True, False]).drop(_ORDER)

    with path.open("wb") as file:
        if as_csv:
            for place, frame in enumerate(stretches()):
                safe_in_spreadsheets(frame).write_csv(file, include_header=place == 0)
        else:
            schema = _as_frame(by_batch[0][0]).drop(_ORDER).schema
            register_io_source(stretches, schema=schema).sink_parquet(file)


def _as_frame(row_group: RowGroup) -> pl.DataFrame:
    return pl.DataFrame(row_group.read(row_group.columns))
