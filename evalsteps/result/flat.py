"""The overall figures under names that experiment trackers accept."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterable

from evalsteps.result.rows import MetricRow

_LONGEST = 200  # MLflow takes 250 characters, and its file store makes a file of each name


def flat_figures(rows: Iterable[MetricRow]) -> dict[str, float]:
    # Named before those without a value are left out, so that a name does not depend on the data.
    figures = [
        (_name(row.model, _spelled(row.metric), end), _name(row.model, row.metric, end), (row.model, row.metric), value)
        for row in rows
        if not row.slice
        for end, value in (("", row.value), ("low", row.low), ("high", row.high))
    ]
    # Some stores ignore letter case.
    uses = Counter(name.casefold() for name, *_ in figures)
    unchanged = Counter(name.casefold() for name, original, *_ in figures if name == original)
    flat = {}
    for name, original, identity, value in figures:
        is_clear = uses[name.casefold()] == 1 or (name == original and unchanged[name.casefold()] == 1)
        if value is not None and math.isfinite(value):
            flat[name if is_clear else f"{name}-{_digest(ascii(identity))}"] = float(value)
    return flat


def _name(model: str, metric: str, end: str) -> str:
    return ".".join(filter(None, ["" if model == "model" else model, metric, end]))


def _spelled(metric: str) -> str:
    """`lift@0.1` is lift_at_0.1, and `recall[cat]` is recall-cat. Only a decimal point stays a point."""
    name = re.sub(r"(?:[^\w.]|\.(?!\d))+", "-", metric.replace("@", "_at_")).removesuffix("-")
    fitting = name.encode()[:_LONGEST].decode(errors="ignore")
    return name if fitting == name else f"{fitting}-{_digest(metric)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
