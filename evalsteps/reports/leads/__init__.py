"""A report's first screen: one sentence, a few tiles, and the chart that carries the verdict.

Each use has a module with those three functions, and with `SECTIONS`: what follows, and which of it is open.
"""

from collections.abc import Mapping, Sequence
from typing import Protocol

from evalsteps.reports.drawing.charts import Chart
from evalsteps.reports.drawing.tables import Tile
from evalsteps.reports.leads import audit, campaign, release
from evalsteps.result import BaseResult


class Lead(Protocol):
    @property
    def SECTIONS(self) -> Mapping[str, bool]: ...

    def sentence(self, result: BaseResult) -> str:
        """At most 40 words."""

    def tiles(self, result: BaseResult) -> Sequence[Tile]: ...

    def chart(self, result: BaseResult) -> Chart | None: ...


def lead_for(result: BaseResult) -> Lead:
    """An audit or a release may be priced by a campaign's terms, and stays what it is."""
    if result.status in ("invalid", "error") or result.candidates:
        return release
    if result.trial or result.money.outlook:
        return campaign
    if result.settings.is_over_time or result.drift:
        return audit
    return campaign if result.settings.campaign and campaign.has_gain(result) else release
