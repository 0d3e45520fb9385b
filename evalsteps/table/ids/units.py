"""Which of several id columns names the unit that repeats, such as the customer who is scored every week."""

import re
from dataclasses import replace

from evalsteps.config.roles import CLUSTER, TIME
from evalsteps.result import Note
from evalsteps.sources.request import folded
from evalsteps.table.population import Population
from evalsteps.table.reader import RoleReader
from evalsteps.table.sample import Sample

FEWEST_UNITS = 10  # fewer are fixed groups, such as regions, and too few for a jackknife
_FEWEST_BESIDE_A_KEY = 100  # where another id column tells the rows apart by itself
_OCCASIONS = frozenset(
    {"at", "ds", "dt", "ts", "time", "timestamp", "datetime", "date", "hour", "day", "week", "month", "quarter", "year"}
    | {"period", "snapshot", "cutoff", "horizon", "fold", "split", "repeat", "run", "seed"}
)


def with_units(population: Population, reader: RoleReader, sample: Sample) -> tuple[RoleReader, Sample, list[Note]]:
    """The reader and the sample, in which the repeated unit is the cluster unless the config names one.

    The unit is the id column with the most values among those that repeat, and that name no time or fold. If many units
    repeat, the sample shows it.
    """
    if len(reader.ids) < 2 or CLUSTER in reader.columns.roles:
        return reader, sample, []
    names = {key: reader.columns.roles[key].text for key in reader.ids}
    values = {key: sample.frame[key].n_unique() for key in reader.ids}
    repeated = [key for key in reader.ids if values[key] < len(sample.tags)]
    fewest = FEWEST_UNITS if len(repeated) == len(reader.ids) else _FEWEST_BESIDE_A_KEY
    units = [key for key in repeated if not _is_occasion(names[key], population)]
    if not units or (fewest > max(values[key] for key in units) and len(repeated) < len(reader.ids)):
        return reader, sample, []

    unit = max(units, key=lambda key: (values[key], names[key]))
    name = names[unit]
    is_sliced = any(folded(column) == folded(name) for cut in population.cuts for column in cut.columns)
    if is_sliced or values[unit] < fewest:  # a slice of one cluster would have no interval
        why = "the run is sliced by it" if is_sliced else f"it has fewer than {fewest} values"
        message = (
            f"Rows share a value of {name}, and are taken as independent, since {why}. If its values are a sample of "
            f'many more, the intervals may be too narrow: set cluster = "{name}" under [data].'
        )
        return reader, sample, [Note("repeated_units", message)]
    message = (
        f"Rows that share a value of {name} are taken as one unit in the intervals. To choose another column, set "
        "cluster under [data]."
    )
    with_cluster = replace(sample, frame={**sample.frame, CLUSTER: sample.frame[unit]})
    return _clustered_by(unit, reader), with_cluster, [Note("repeated_units", message)]


def _is_occasion(name: str, population: Population) -> bool:
    if TIME in population.roles and folded(population.roles[TIME].text) == folded(name):
        return True
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    return not _OCCASIONS.isdisjoint(words)


def _clustered_by(unit: str, reader: RoleReader) -> RoleReader:
    columns = reader.columns
    roles = {**columns.roles, CLUSTER: replace(columns.roles[unit], purpose="cluster")}
    columns = replace(columns, roles=roles, recipes={**columns.recipes, CLUSTER: columns.recipes[unit]})
    numeric_keys = reader.numeric_keys | {CLUSTER} if unit in reader.numeric_keys else reader.numeric_keys
    return replace(reader, columns=columns, numeric_keys=numeric_keys)
