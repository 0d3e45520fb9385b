"""The figures that gates were judged on, where those are of a window of their own or of one version of the model."""

from dataclasses import dataclass

from evalsteps.result.encoding import optional, stored_as
from evalsteps.result.origin import WindowRow
from evalsteps.result.rows import BaselineRow, MetricRow, Slice


@dataclass(frozen=True, kw_only=True)
class RunPart:
    """It has only the metrics that its gates name, and `rows`."""

    span: str | None  # None for `data.window`
    version: Slice | None  # None for all versions
    window: WindowRow | None
    recent_window: WindowRow | None = optional()
    metric_rows: tuple[MetricRow, ...] = stored_as("metrics")
    recent_metrics: tuple[MetricRow, ...] | None = optional()
    baselines: tuple[BaselineRow, ...]
