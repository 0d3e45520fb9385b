"""Which of several id columns names the unit that repeats, such as the customer who is scored every week."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evalsteps.config.roles import CLUSTER, TIME
from evalsteps.result import Note
from evalsteps.sources.request import folded
from evalsteps.support.arrays import Array, ratio
from evalsteps.table.ids.hashing import hash_key
from evalsteps.table.population import Population
from evalsteps.table.reader import RoleReader
from evalsteps.table.sample import Sample

FEWEST_UNITS = 10  # fewer are fixed groups, such as regions, and too few for a jackknife
_MANY_UNITS = 100  # so many cost an interval nothing as clusters, even if their rows are not alike
_SURELY_ALIKE = 4  # standard errors
_OCCASIONS = frozenset(
    {"at", "ds", "dt", "ts", "time", "timestamp", "datetime", "date", "hour", "day", "week", "wk", "month", "quarter"}
    | {"year", "period", "snapshot", "cutoff", "horizon", "fold", "split", "repeat", "run", "seed", "wave"}
)
_NUMBERING = frozenset({"id", "idx", "index", "key", "no", "num", "number", "start", "end"})


def with_units(population: Population, reader: RoleReader, sample: Sample) -> tuple[RoleReader, Sample, list[Note]]:
    """The reader and the sample, in which the repeated unit is the cluster unless the config names one.

    Of the id columns that repeat and name no time or fold, the unit is the one whose rows are most alike, or else the
    one with the most values. If many units repeat, the sample shows it.
    """
    if len(reader.ids) < 2 or CLUSTER in reader.columns.roles:
        return reader, sample, []
    names = {key: reader.columns.roles[key].text for key in reader.ids}
    values = {key: sample.frame[key].n_unique() for key in reader.ids}
    repeated = [key for key in reader.ids if values[key] < len(sample.tags)]
    candidates = [key for key in repeated if not _is_occasion(names[key], population)]
    outputs = reader.keys_for("label", "prediction", "probability", "rank", "outcome")
    alike = {key: _likeness(sample, key, outputs) * (values[key] >= FEWEST_UNITS) for key in candidates}
    if len(repeated) < len(reader.ids):  # one column tells the rows apart by itself, so no other need be a unit
        candidates = [key for key in candidates if alike[key] or values[key] >= _MANY_UNITS]
    if not candidates:
        return reader, sample, []

    unit = max(candidates, key=lambda key: (alike[key], values[key], names[key]))
    name = names[unit]
    if values[unit] < FEWEST_UNITS:
        message = (
            f"Rows share a value of {name}, and are taken as independent, since it has fewer than {FEWEST_UNITS} "
            f'values. If those are a sample of many more, set cluster = "{name}" under [data].'
        )
        return reader, sample, [Note("repeated_units", message)]
    message = (
        f"Rows that share a value of {name} are taken as one unit in the intervals, except in a slice with fewer than "
        f"{FEWEST_UNITS} of them. To choose another column, set cluster under [data]."
    )
    with_cluster = replace(sample, frame={**sample.frame, CLUSTER: sample.frame[unit]})
    return _clustered_by(unit, reader), with_cluster, [Note("repeated_units", message)]


def _is_occasion(name: str, population: Population) -> bool:
    is_the_time = TIME in population.roles and folded(population.roles[TIME].text) == folded(name)
    return is_the_time or names_an_occasion(name)


def names_an_occasion(name: str) -> bool:
    """The last word decides: `week_id` and `scored_at` name a time, and `day_care_id` does not."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    telling = [word for word in words if word not in _NUMBERING]
    return bool(telling) and telling[-1].removesuffix("s") in {each.removesuffix("s") for each in _OCCASIONS}


def _likeness(sample: Sample, key: str, outputs: Sequence[str]) -> float:
    """The largest correlation of a label or an output between rows with the same value, or 0 if none stands out.

    With standardised values r, it is the mean of r r' over the P ordered pairs, and its standard error is √(2 / P).
    """
    _, units = np.unique(hash_key(sample.frame[key]), return_inverse=True)
    sizes = np.bincount(units).astype(float)
    pairs = float((sizes * (sizes - 1)).sum())

    def correlation(values: Array) -> float:
        known = np.isfinite(values)
        centred = np.where(known, values - ratio(values[known].sum(), known.sum()), 0)
        squares = np.square(centred)
        products = np.square(np.bincount(units, centred)).sum() - squares.sum()
        return float(np.nan_to_num(ratio(products, pairs * squares.mean())))

    highest = max((correlation(sample.frame[each].cast(float).to_numpy()) for each in outputs), default=0.0)
    return round(highest, 9) if highest * (pairs / 2) ** 0.5 > _SURELY_ALIKE else 0.0


def _clustered_by(unit: str, reader: RoleReader) -> RoleReader:
    columns = reader.columns
    roles = {**columns.roles, CLUSTER: replace(columns.roles[unit], purpose="cluster")}
    columns = replace(columns, roles=roles, recipes={**columns.recipes, CLUSTER: columns.recipes[unit]})
    numeric_keys = reader.numeric_keys | {CLUSTER} if unit in reader.numeric_keys else reader.numeric_keys
    return replace(reader, columns=columns, numeric_keys=numeric_keys, is_cluster_inferred=True)
