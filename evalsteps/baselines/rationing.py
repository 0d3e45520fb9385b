"""Under a budget or a capacity, a baseline treats a random share of its customers: as many as fit, in each wave."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from evalsteps.engine.sides import SHARED, Side
from evalsteps.engine.study import SumsBySide
from evalsteps.metrics.axes import total_column
from evalsteps.metrics.base import View
from evalsteps.metrics.built_in.decisions import OUTCOMES
from evalsteps.metrics.built_in.money import COST, outlay
from evalsteps.metrics.rows import Rows, Sum
from evalsteps.policies.models import OneOfferSide
from evalsteps.policies.pricing import Pricing
from evalsteps.support.arrays import Array, ratio

if TYPE_CHECKING:
    from evalsteps.engine.views import Views


def _extra_cost(rows: Rows) -> Array:
    return np.asarray(rows.decision * (rows.prices.always(1) - rows.prices.always(0)))


_by_wave = partial(Sum, split=lambda rows: rows.waves)
_CUSTOMERS = _by_wave("customers", weighted_by="sample_weight", shared=True)
_HEADS = _by_wave("heads", term=lambda rows: rows.decision, weighted_by="sample_weight")
_SPEND = _by_wave("spend", term=lambda rows: rows.decision * outlay(rows), weighted_by="sample_weight")
_EXTRA_COST = _by_wave("cost of treating", term=_extra_cost)
_LEAVERS = _by_wave("leavers treated", term=lambda rows: rows.decision * rows.label)
_STAYERS = _by_wave("stayers treated", term=lambda rows: rows.decision * (1 - rows.label))


@dataclass(frozen=True)
class Rationing:
    pricing: Pricing | None
    treating: Mapping[str, Side]  # the baselines that treat someone, by name

    @property
    def sums(self) -> SumsBySide:
        if not (self.pricing and self.pricing.caps.are_set):
            return {}
        return dict.fromkeys(self.treating.values(), (_CUSTOMERS, _HEADS, _SPEND))

    @property
    def sums_of_labels(self) -> SumsBySide:
        """All that `rationed` reads."""
        of_waves = (_EXTRA_COST, _LEAVERS, _STAYERS) if self.pricing and self.pricing.wave else ()
        return {side: (*own, *of_waves) for side, own in self.sums.items()}

    def shares(self, views: "Views") -> dict[str, Array]:
        """The share of each baseline's customers that it can treat: [slice or 1, replicate]."""
        shares = {}
        for name, side in self.treating.items() if self.sums else ():
            by_wave, heads = self._by_wave(views, side), views.of(side)[_HEADS]
            in_slices = ratio((by_wave * heads).sum(axis=0), heads.sum(axis=0))
            shares[name] = by_wave[0] if len(by_wave) == 1 else np.nan_to_num(in_slices, nan=1.0)
        return shares

    def rationed(self, views: "Views", in_full: Mapping[str, View], nobody: View) -> dict[str, View]:
        """The views of the baselines, of which `in_full` has those without any limit."""
        return {
            name: self._in_part(views, self.treating[name], in_full[name], nobody, share)
            for name, share in self.shares(views).items()
        }

    def _by_wave(self, views: "Views", side: Side) -> Array:
        """[wave, 1, replicate]. A replicate has fewer customers, and so less to spend on them."""
        assert self.pricing is not None
        caps, customers = self.pricing.caps, views.over_all_slices(SHARED, _CUSTOMERS)
        of_offer = dict(caps.of_offers).get(side.offer) if isinstance(side, OneOfferSide) else None
        share, part = np.ones(customers.shape), ratio(customers, total_column(customers))
        for limit, used in ((caps.budget, _SPEND), (caps.capacity, _HEADS), (of_offer, _HEADS)):
            if limit is not None:
                share = np.fmin(share, ratio(limit * part, views.over_all_slices(side, used)))
        return share

    def _in_part(self, views: "Views", side: Side, baseline: View, nobody: View, share: Array) -> View:
        by_wave = self._by_wave(views, side)

        def uneven(of: Sum) -> Array:
            """What it adds that some waves have a larger share than others."""
            return np.asarray(((by_wave - share) * views.of(side)[of]).sum(axis=0))

        def sums(wanted: Sum) -> Array:
            if wanted.shared:
                return baseline[wanted]
            in_full = baseline[wanted].sum(axis=0, keepdims=True) if wanted is COST else baseline[wanted]
            found = np.asarray(share * in_full + (1 - share) * nobody[wanted])
            if len(by_wave) > 1 and wanted is COST:
                found += uneven(_EXTRA_COST)
            if len(by_wave) > 1 and wanted is OUTCOMES:
                stayers, leavers = uneven(_STAYERS), uneven(_LEAVERS)
                found += np.stack([-stayers, stayers, leavers, -leavers])
            return found

        return replace(baseline, sums=sums)
