"""Which slices drift is taken in. A sum for each bin in each slice can outgrow any memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evalsteps.engine.fits import Fit
from evalsteps.engine.passes import Passes
from evalsteps.support.errors import ConfigError
from evalsteps.table.features.bins import DriftBins
from evalsteps.table.slices import Cut

MOST_GATED_CELLS = 20_000_000  # bins × slices
_MOST_OTHER_CELLS = 4_000_000
_CELLS_OF_A_COLUMN = 100  # its figures in one slice take about as much room as so many sums


@dataclass(frozen=True)
class AffordableSlices(Fit[Sequence[int]]):
    """The places of the groupings that gates need, and of the smallest others."""

    binning: Fit[Mapping[str, DriftBins]]
    gated: tuple[Cut, ...]

    def run(self, passes: Passes) -> Sequence[int]:
        bins, groupings = passes.value_of(self.binning), passes.selection.groupings
        width = sum(each.count for each in bins.values())
        needed = {0, *(at for at, each in enumerate(groupings) if any(map(each.cut.serves, self.gated)))}
        if (slices := sum(groupings[at].size for at in needed)) * width > MOST_GATED_CELLS:
            raise ConfigError(
                f"drift in {width:,} bins and {slices:,} slices takes more than {MOST_GATED_CELLS:,} combinations, "
                "the limit. Gate on fewer slices, or leave columns of many values out with drift.ignore"
            )
        room = _MOST_OTHER_CELLS // (width + _CELLS_OF_A_COLUMN * len(bins))
        for at in sorted(set(range(len(groupings))) - needed, key=lambda at: groupings[at].size):
            if (room := room - groupings[at].size) >= 0:
                needed.add(at)
        return sorted(needed)
