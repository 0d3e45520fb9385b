"""Tables of plain text, which each kind of report escapes and lays out in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Cell:
    value: str = ""
    asides: tuple[str, ...] = ()  # such as its interval; small on a page, and elsewhere in brackets

    @property
    def text(self) -> str:
        return self.value + "".join(f" ({aside})" for aside in self.asides)


@dataclass(frozen=True)
class Tile:
    """One large figure at the top of a page."""

    title: str
    value: str
    aside: str
    doubts: tuple[str, ...] = ()  # the codes of those that touch it


@dataclass(frozen=True)
class TextTable:
    """The first column names the row; the others hold figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def without_empty_columns(self) -> "TextTable":
        kept = [at for at in range(len(self.header)) if any(row[at].value for row in self.rows)]
        return TextTable([self.header[at] for at in kept], [[row[at] for at in kept] for row in self.rows])


def amounts_header(word: str, currency: str) -> str:
    """The text for the corner of a table of amounts, such as "projected, in USD"."""
    return f"{word}, in {currency}" if currency else word
