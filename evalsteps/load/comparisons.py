"""Text that a formula compares a column with. A misspelt one matches no row, and would quietly zero a cost."""

from collections.abc import Iterable, Iterator, Mapping

import polars as pl

from evalsteps.load.numbers import parse_text
from evalsteps.result import Note
from evalsteps.support.spellings import canonical, canonical_values
from evalsteps.support.words import suggestion

Seen = set[tuple[str, str]]  # a column, and a value in it
_FOR_A_HINT = 50


def texts_by_column(pairs: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    compared: dict[str, set[str]] = {}
    for name, text in pairs:
        compared.setdefault(name, set()).add(text)
    return compared


def values_seen(cells: Mapping[str, pl.Series], compared: Mapping[str, set[str]]) -> Seen:
    seen: Seen = set()
    for name, texts in compared.items():
        values = canonical_values(parse_text(cells[name].unique()).drop_nulls()).sort()
        matching = values.filter(values.is_in([*map(canonical, texts)]))
        seen |= {(name, value) for value in [*matching, *values.head(_FOR_A_HINT)]}
    return seen


def notes_on_comparisons(compared: Mapping[str, set[str]], seen: Seen) -> Iterator[Note]:
    for name, texts in compared.items():
        values = sorted(value for column, value in seen if column == name)
        for text in sorted(text for text in texts if canonical(text) not in values):
            message = f"A formula compares {name} with {text!r}, which is in no row. {suggestion(text, values)}"
            yield Note("value_matches_nothing", message.rstrip())
