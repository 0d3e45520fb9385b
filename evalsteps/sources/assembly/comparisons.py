"""Text that a formula compares a column with. A misspelt one matches no row, and would quietly zero a cost."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import polars as pl

from evalsteps.result import Note
from evalsteps.schemas.problems import Problem
from evalsteps.sources.cells.numbers import parse_text
from evalsteps.support.spellings import canonical, canonical_values, differ_in_decimals
from evalsteps.support.words import listing, nearest, suggestion

Seen = set[tuple[str, str]]  # a column, and a value as it is spelt there
Noted = TypeVar("Noted", bound=Note)
_FOR_A_HINT = 50


def texts_by_column(pairs: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    compared: dict[str, set[str]] = {}
    for name, text in pairs:
        compared.setdefault(name, set()).add(text)
    return compared


def values_seen(cells: Mapping[str, pl.Series], compared: Mapping[str, set[str]]) -> Seen:
    """The values that are like a text that their column is compared with, and a few others for a hint."""
    seen: Seen = set()
    for name, texts in compared.items():
        values = parse_text(cells[name].unique()).drop_nulls().sort()
        matching = values.filter(_loosely(values).is_in(_loosely(pl.Series([*texts])).to_list()))
        seen |= {(name, value) for value in [*matching, *values.head(_FOR_A_HINT)]}
    return seen


@dataclass(frozen=True)
class TextTest:
    """One text that a column is tested for, and what the column has."""

    column: str
    text: str
    values: list[str]  # some of the column's
    matches: list[str]
    near_misses: list[str]  # values that differ from it only in letter case or a final mark, and that nothing tests for

    @property
    def resembles_a_value(self) -> bool:
        return nearest(self.text, self.values) is not None

    def matches_nothing(self, note: Noted) -> Noted:
        """`note` with the words for that. Its hint is made of cells."""
        summary = f"A formula compares {self.column} with {self.text!r}, which is in no row."
        return replace(note, message=f"{summary} {suggestion(self.text, self.values)}".rstrip(), summary=summary)

    @property
    def misses_some(self) -> str:
        return (
            f"A formula tests {self.column} for {self.text!r}, which is not the same as {listing(self.near_misses)}. "
            "Name each spelling with in [...], or correct the cells."
        )

    def problems(self) -> Iterator[Problem]:
        tested = f"A formula tests {self.column} for {self.text!r}"
        in_other_case = [value for value in self.near_misses if value.casefold() == self.text.casefold()]
        if in_other_case and not self.matches:
            message = f"{tested}, and the cells have {listing(in_other_case)}. Letter case counts, so write it that way"
            yield Problem(self.column, 1, (), message, "text_in_other_case")
        if differ_in_decimals(self.matches):
            message = (
                f"{tested}, and the cells have {listing(self.matches)}, which are one number. If they are versions, "
                "give them a letter, as in v1.10; if they are amounts, compare with a number without quotes"
            )
            yield Problem(self.column, 1, (), message, "number_spelt_twice")


def text_tests(compared: Mapping[str, set[str]], seen: Seen) -> Iterator[TextTest]:
    for name, texts in compared.items():
        values = sorted(value for column, value in seen if column == name)
        loose = dict(zip(values, _loosely(pl.Series(values, dtype=pl.String)), strict=True))
        tested = set(map(canonical, texts))
        # A formula that names two spellings of a number tells them apart.
        same = canonical if len(tested) == len(texts) else str.strip
        for text in sorted(texts):
            alike = _loosely(pl.Series([text])).item()
            near = [value for value in values if loose[value] == alike]
            matches = [value for value in near if same(value) == same(text)]
            yield TextTest(name, text, values, matches, [value for value in near if canonical(value) not in tested])


def _loosely(texts: pl.Series) -> pl.Series:
    """A key that compares text by value, and without letter case, the width of letters, and punctuation at the end."""
    by_value = canonical_values(texts.str.strip_chars())
    return by_value.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".,;:!?")
