"""From a loaded `Dataset` to a `Table` of rows that can be trusted, or to every problem that stands in the way."""

from evalsteps.table.population import Population
from evalsteps.table.table import Table, validate

__all__ = ["Population", "Table", "validate"]
