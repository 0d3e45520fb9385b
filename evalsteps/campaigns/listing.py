"""The list of customers to treat: the rows that an evaluation would treat, best first, in bounded memory."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from evalsteps.campaigns.holdout import Holdout, Precision, outcome_moments, precision_of
from evalsteps.config.roles import EXCLUDED
from evalsteps.engine.batch import Batch, BatchReader
from evalsteps.engine.fits import Fitted
from evalsteps.engine.passes import Passes
from evalsteps.engine.sides import BatchSides, Side
from evalsteps.engine.summary import weighted
from evalsteps.metrics.built_in.money import outlay
from evalsteps.metrics.built_in.trial import shown_as
from evalsteps.metrics.rows import Rows
from evalsteps.policies.cutoff import CutoffFit
from evalsteps.policies.models import ModelSide
from evalsteps.policies.policy import (
    Cutoff,
    Policy,
    Queue,
    ahead_of,
    decide,
    gain_from_uplift,
    priority_of,
    rows_under,
)
from evalsteps.policies.prices import expected_gain
from evalsteps.policies.pricing import is_campaign, pricing_of
from evalsteps.result.rows import MODEL
from evalsteps.sources.dataset import RowGroup, keep
from evalsteps.support.arrays import Array, Ints, Mask
from evalsteps.support.spill import Spill
from evalsteps.table.columns import LazyBatch

ROWS_AT_ONCE = 2_000_000
ORDER = ("\0priority", "\0tie break")  # no id can have these names
ARM_COLUMN, ARMS = "arm", ("treatment", "control")
OF_RIVALS = None  # among the counts: those whom only a rival targets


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
    counts: Counter[str | None]  # of those who get each of several offers, and OF_RIVALS
    spend: float | None
    expected_gain: float | None
    trial: PlannedTrial | None
    stretches: Sequence[Sequence[RowGroup]]  # [batch, stretch of the list]; they last as long as the run's spill


@dataclass(frozen=True)
class _ListedBatch:
    stretches: list[RowGroup]  # its rows in each stretch of the list
    treated: int
    counts: Counter[str | None]
    spend: float
    expected_gain: float
    controls: int
    forgone: float
    moments: Array  # see outcome_moments


@dataclass(frozen=True, kw_only=True)
class Listing:
    holdout: Holdout | None
    kept: Sequence[str]  # the columns that are passed through
    rivals: Mapping[str, Side]  # whose targets are listed too, by name

    def of(self, passes: Passes) -> Listed:
        """`passes` are over the rows to choose among."""
        reader, model = passes.reader, passes.study.sides[MODEL]
        assert isinstance(model, ModelSide) and model.policy
        fitted = passes.fitted(fit for side in (model, *self.rivals.values()) for fit in side.fits)
        policy = fitted[CutoffFit(model.policy)].policy
        sample = BatchSides(passes.sample, fitted, None)
        listed = np.any(list(self._targets(policy, sample).values()), axis=0)
        cutoffs = _stretches(priority_of(policy, sample.batch), listed, passes)
        work = partial(self._list_batch, reader, policy, fitted, cutoffs, passes.selection.spill)
        batches = list(passes.selection.map(work, "Listing"))
        return Listed(
            rows=passes.selection.rows,
            treated=sum(batch.treated for batch in batches),
            counts=sum((batch.counts for batch in batches), Counter()),
            spend=sum(batch.spend for batch in batches) if is_campaign(reader) else None,
            expected_gain=sum(batch.expected_gain for batch in batches) if _has_gains(reader) else None,
            trial=_planned_trial(batches, reader) if self.holdout else None,
            stretches=[batch.stretches for batch in batches],
        )

    def _targets(self, policy: Policy, sides: BatchSides) -> dict[str, Mask]:
        may_be_contacted = sides.batch.rows.amounts.get(EXCLUDED, 0) == 0
        of_rivals = {name: (sides[side].decision == 1) & may_be_contacted for name, side in self.rivals.items()}
        return {MODEL: decide(policy, sides.batch) == 1} | {
            shown_as(name) if name == MODEL else name: each for name, each in of_rivals.items()
        }

    def _list_batch(
        self,
        reader: BatchReader,
        policy: Policy,
        fitted: Fitted,
        cutoffs: Sequence[Cutoff],
        spill: Spill,
        lazy_batch: LazyBatch,
    ) -> _ListedBatch:
        batch, model = reader.read(lazy_batch), reader.models[MODEL]
        rows, priority = rows_under(policy, batch), priority_of(policy, batch)
        targets = self._targets(policy, BatchSides(batch, fitted, None))
        treated = np.any(list(targets.values()), axis=0)
        gain_of = gain_from_uplift if model.score_kind == "uplift" else expected_gain
        figures = {
            "score": rows.scores[0] if rows.scores else None,
            "spend": outlay(rows) if is_campaign(reader) else None,
            "expected_gain": gain_of(rows, rows.scores[0]) if _has_gains(reader) else None,
        }
        is_control = self.holdout.is_control(batch) if self.holdout else np.zeros(len(batch), bool)
        further = self._further_columns(reader, rows, targets, is_control)
        own = self._own_columns(batch, lazy_batch, taken=[*figures, *further])
        stretches, left = [], treated.copy()
        for cutoff in [*cutoffs, None]:
            places = np.flatnonzero(ahead_of(cutoff, Queue(left, priority), batch))
            left[places] = False
            columns = {name: column.gather(places) for name, column in own.items()}
            for name, values in figures.items():
                columns[name] = pl.Series([None] * len(places) if values is None else values[places], dtype=pl.Float64)
            columns |= {name: column.gather(places) for name, column in further.items()}
            frame = pl.DataFrame(columns).hstack(_order_of(priority, batch, places))
            stretches.append(keep(frame, {name: name for name in frame.columns}, spill))

        def total_of(values: Array | None, among: Mask) -> float:
            return 0.0 if values is None else float(weighted(values * among, rows.sample_weight).sum())

        # Without probabilities, an even chance is what leaves the most to be found out.
        chance = rows.scores[0] if model.score and model.score_kind == "probability" else np.full(len(batch), 0.5)
        counts = Counter(further["offer"].filter(treated & ~is_control) if "offer" in further else ())
        return _ListedBatch(
            stretches,
            treated=int(treated.sum()),
            counts=counts + Counter({OF_RIVALS: int((treated & ~targets[MODEL]).sum())}),
            spend=total_of(figures["spend"], treated & ~is_control),
            expected_gain=total_of(figures["expected_gain"], treated & ~is_control),
            controls=int((treated & is_control).sum()),
            forgone=total_of(figures["expected_gain"], treated & is_control),
            moments=outcome_moments(rows, chance, treated, _knows_money(reader)) if self.holdout else np.zeros(0),
        )

    def _further_columns(
        self, reader: BatchReader, rows: Rows, targets: Mapping[str, Mask], is_control: Mask
    ) -> dict[str, pl.Series]:
        pricing, found = pricing_of(reader), {}
        if pricing and pricing.offers:
            found["offer"] = pl.Series(pricing.offers).gather(np.ascontiguousarray(rows.offers[0]))
        if self.rivals:
            names = [pl.when(pl.Series(whom)).then(pl.lit(name)) for name, whom in targets.items()]
            found["targeted_by"] = pl.select(pl.concat_str(names, separator=", ", ignore_nulls=True)).to_series()
        if self.holdout:
            found[ARM_COLUMN] = pl.Series(ARMS).gather(is_control.view(np.int8))
            share = self.holdout.share
            found["propensity"] = pl.Series(np.where(is_control, share, round(1 - share, 15)))
        return found

    def _own_columns(self, batch: Batch, lazy_batch: LazyBatch, taken: Sequence[str]) -> dict[str, pl.Series]:
        """The ids or else the row's number, and the kept columns, as text. One whose name is `taken` is renamed."""
        found = {} if batch.reader.ids else {"row": pl.Series(lazy_batch.row_numbers() + 1, dtype=pl.Int64)}
        kept = batch.reader.columns.read(lazy_batch, list(map(kept_key, self.kept))).frame
        for key, cells in ({key: batch.frame[key] for key in batch.reader.ids} | kept).items():
            name = batch.reader.columns.roles[key].text
            if name in (*taken, *found):
                name = f"{'kept' if key in kept else 'id'} {name}"
            found[name] = cells.cast(pl.String)
        return found


def kept_key(column: str) -> str:
    return f"kept:{column}"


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


def _stretches(priority: Array, is_listed: Mask, passes: Passes) -> list[Cutoff]:
    """From the sample: cut-offs that divide the list into stretches that can each be sorted in memory."""
    places = np.flatnonzero(is_listed)
    listed = _order_of(priority, passes.sample, places).with_columns(rows=passes.sample_stands_for[places])
    listed = listed.sort(ORDER, descending=[True, False])
    stretch_of_row = listed["rows"].to_numpy().cumsum() // ROWS_AT_ONCE
    return [Cutoff(*listed.select(ORDER).row(int(last) + 1)) for last in np.flatnonzero(np.diff(stretch_of_row))]


def _order_of(priority: Array, batch: Batch, places: Ints) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(ORDER, (priority[places] + 0.0, batch.tie_breaks(places)), strict=True)))
