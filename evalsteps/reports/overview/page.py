"""The overview as one page that needs no network."""

import datetime
import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from urllib.parse import quote

from evalsteps.reports.overview import lines
from evalsteps.reports.templates import template
from evalsteps.result.standing import Standing

_STEP, _MARGIN, _HEIGHT = 12, 4, 28  # in pixels: from run to run, around the drawing, and within it


@dataclass(frozen=True)
class _Point:
    x: int
    y: float | None  # None for a run without the figure
    status: str
    as_of: str


@dataclass(frozen=True)
class _Sparkline:
    title: str
    points: Sequence[_Point]
    limits: Sequence[float | None]

    @property
    def path(self) -> str:
        """It breaks off at a run without the figure."""
        joined = (pair for pair in pairwise(self.points) if pair[0].y is not None and pair[1].y is not None)
        return "".join(f"M{start.x} {start.y}L{end.x} {end.y}" for start, end in joined)


def page(standings: Sequence[Standing], now: datetime.datetime, folder: Path) -> str:
    """`folder` is where the page will lie."""
    rows = [
        {
            "audit": standing,
            "mark": lines.mark_of(standing),
            "caution": lines.caution(standing),
            "reason": lines.reason_in_parts(standing),
            "money": lines.amount(standing),
            "sparkline": _sparkline(standing),
            "link": _link(standing.report, folder),
        }
        for standing in standings
    ]
    return template("overview.html").render(
        headline=lines.headline(standings),
        counts=lines.counts(standings),
        words=lines.WORDS,
        made=f"{now:%Y-%m-%d at %H:%M} UTC",
        rows=rows,
        trend_runs=lines.TREND_RUNS,
        width=2 * _MARGIN + _STEP * (lines.TREND_RUNS - 1),
        height=2 * _MARGIN + _HEIGHT,
    )


def _sparkline(standing: Standing) -> _Sparkline:
    trend, runs = lines.trend(standing), standing.recent
    ys = [None if up is None else round(_MARGIN + _HEIGHT * (1 - up), 1) for up in trend.heights(*trend.limits)]
    first = lines.TREND_RUNS - len(runs)  # the latest run is at the right edge
    points = [_Point(_MARGIN + _STEP * (first + at), ys[at], run.status, run.as_of) for at, run in enumerate(runs)]
    return _Sparkline(trend.title, points, ys[len(runs) :])


def _link(report: str | None, folder: Path) -> str | None:
    """A browser cannot open a URL in object storage. A relative link holds when the page is served with the history."""
    if report is None or report.startswith(("http://", "https://")):
        return report
    if not os.path.isabs(report):
        return None
    return "./" + quote(os.fsencode(Path(os.path.relpath(report, folder)).as_posix()))
