"""A config built in Python may hold numpy's values. They become what a TOML file would give."""

from collections.abc import Mapping
from typing import Any

import numpy as np

_DEEPEST = 8  # no setting lies deeper, and a dict may hold itself


def plain(value: Any, depth: int = 0) -> Any:
    if depth > _DEEPEST:
        return value
    if isinstance(value, np.ndarray):
        value = list(value) if value.ndim else value[()]
    if isinstance(value, Mapping):
        table = {_key(key): plain(each, depth + 1) for key, each in value.items()}
        if len(table) < len(value):
            raise ValueError("has the same key twice, as text and as a number")
        return table
    if isinstance(value, list | tuple):
        return [plain(each, depth + 1) for each in value]
    if isinstance(value, np.floating):
        return float(str(value))  # by its digits: widened, the 0.7 of a float32 is 0.699999988
    if isinstance(value, np.datetime64 | np.timedelta64):
        return str(value)
    return value.item() if isinstance(value, np.generic) else value


def _key(key: Any) -> Any:
    """Keys are text, also those that are classes, as from a classifier's `classes_`."""
    key = plain(key) if isinstance(key, np.generic) else key
    return str(key).lower() if isinstance(key, int | float) else key
