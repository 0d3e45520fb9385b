"""One typed table for each source, checked once. Whatever a run works out is of a population of that table's rows."""

from evalsteps.table.checking import check_table
from evalsteps.table.masks import Masked
from evalsteps.table.population import Population, TableSpec
from evalsteps.table.selection import Selection

__all__ = ["Masked", "Population", "Selection", "TableSpec", "check_table"]
