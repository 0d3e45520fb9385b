"""Text that a formula compares a column with. A misspelt one matches no row, and would quietly zero a cost."""

from collections.abc import Iterable, Iterator, Mapping

import polars as pl

from evalsteps.load.numbers import parse_text
from evalsteps.result import Note
from evalsteps.support.spellings import canonical, canonical_values
from evalsteps.support.words import listing, suggestion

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
        matching = values.filter(_loosely(values).is_in(_loosely(pl.Series([*map(canonical, texts)])).to_list()))
        seen |= {(name, value) for value in [*matching, *values.head(_FOR_A_HINT)]}
    return seen


def notes_on_comparisons(compared: Mapping[str, set[str]], seen: Seen) -> Iterator[Note]:
    for name, texts in compared.items():
        values = sorted(value for column, value in seen if column == name)
        for text in sorted(text for text in texts if canonical(text) not in values):
            message = f"A formula compares {name} with {text!r}, which is in no row. {suggestion(text, values)}"
            yield Note("value_matches_nothing", message.rstrip())


def notes_on_near_misses(setting: str, compared: Mapping[str, set[str]], seen: Seen) -> Iterator[Note]:
    """A filter for 'churn' leaves out 'Churn' as it does another model, and a count alone would not show that."""
    for name, texts in compared.items():
        tested = pl.Series(sorted(map(canonical, texts)))
        others = pl.Series(sorted(value for column, value in seen if column == name), dtype=pl.String)
        near = others.filter(_loosely(others).is_in(_loosely(tested).to_list()) & ~others.is_in(tested.to_list()))
        if len(near):
            message = f"{setting} tests {name} for {listing(tested)}, which is not the same as {listing(near)}."
            yield Note("filter_near_miss", message)


def _loosely(texts: pl.Series) -> pl.Series:
    """Without letter case, the width of letters, and punctuation at the end."""
    return texts.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".,;:!?")
