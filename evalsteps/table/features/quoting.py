"""Which cells a result may quote. Results travel, and a column that is watched only under `*` may name people."""

import numpy as np

from evalsteps.config import Config
from evalsteps.sources.request import folded
from evalsteps.support.arrays import Array

MOST_CATEGORIES = 100
FEWEST_ROWS = 20
LONG = 1e4  # a number this large may be a customer's or an account's


def is_harmless(categories: int, rows: int) -> bool:
    """Whether a value that fills these rows, in a column with so many, describes a group and not a person."""
    return categories <= MOST_CATEGORIES and rows >= FEWEST_ROWS


def shortened(values: Array) -> Array:
    """Long numbers, cut down to three significant digits. Their order stays."""
    step = 10.0 ** (np.floor(np.log10(np.maximum(abs(values), LONG))) - 2)
    return np.where(abs(values) < LONG, values, np.floor(values / step) * step)


def named_columns(config: Config) -> frozenset[str]:
    """The columns whose values the config asks to see, in folded spelling."""
    names = [column for columns in config.data.slices for column in columns]
    names += [column for gate in config.gates for column in gate.by]
    names += [*config.drift.listed, *config.drift.categorical] if config.drift else []
    names += (config.explain.columns or ()) if config.explain else ()
    names += [model.prediction for model in config.models.values() if model.prediction]
    return frozenset(map(folded, names))
