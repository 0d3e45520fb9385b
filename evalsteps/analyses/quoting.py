"""Which cells a result may quote. Results travel, and a column that is watched only under `*` may name people."""

from evalsteps.config import Config
from evalsteps.load.request import folded

MOST_CATEGORIES = 100
FEWEST_ROWS = 20
LONG = 1e6  # a number this large may be a telephone's or an account's


def is_harmless(categories: int, rows: int) -> bool:
    """Whether a value that fills these rows, in a column with so many, describes a group and not a person."""
    return categories <= MOST_CATEGORIES and rows >= FEWEST_ROWS


def named_columns(config: Config) -> frozenset[str]:
    """Those whose values the config asks to see, in folded spelling."""
    names = [column for columns in config.data.slices for column in columns]
    names += [column for gate in config.gates for column in gate.by]
    names += [*config.drift.listed, *config.drift.categorical] if config.drift else []
    names += (config.explain.columns or ()) if config.explain else ()
    names += [model.prediction for model in config.models.values() if model.prediction]
    return frozenset(map(folded, names))
