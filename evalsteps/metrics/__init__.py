"""Each metric is declared once. Slices, intervals, comparisons, gates and reports follow from the declaration."""

from evalsteps.metrics.base import Metric, Need
from evalsteps.metrics.catalog import EXAMPLES, FIXED, Catalog, defaults, drifting_column, find

__all__ = ["EXAMPLES", "FIXED", "Catalog", "Metric", "Need", "defaults", "drifting_column", "find"]
