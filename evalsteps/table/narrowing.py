"""Rows that have passed validation need not pass it again for a population that asks less of them."""

from dataclasses import replace

from evalsteps.table.population import Population
from evalsteps.table.table import Table


def narrowed(table: Table, validated: Population, wanted: Population) -> Table | None:
    """The table of `validated`, with only the roles of `wanted`. None if that asks for anything else.

    Both must be of the same rows.
    """
    columns = table.reader.columns
    asks_less = all(columns.roles.get(key) == role for key, role in wanted.roles.items())
    has_same_slices = wanted.cuts == tuple(grouping.cut for grouping in table.groupings[1:])
    has_same_classes = bool(wanted.classes) and bool(validated.classes)
    if not (asks_less and has_same_slices and has_same_classes and table.sample):
        return None
    columns = replace(columns, roles=wanted.roles, recipes={key: columns.recipes[key] for key in wanted.roles})
    frame = {key: column for key, column in table.sample.frame.items() if key in wanted.roles}
    return replace(table, reader=replace(table.reader, columns=columns), sample=replace(table.sample, frame=frame))
