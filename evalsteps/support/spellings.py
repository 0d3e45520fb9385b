"""One value in several spellings: pandas writes 1.0 and True where others write 1 and true."""

import re
from collections.abc import Iterable
from typing import TypeVar

import polars as pl

Texts = TypeVar("Texts", pl.Expr, pl.Series)
_WHOLE = r"^(-?[0-9]+)\.0$"  # a whole number with .0 after it


def plain_value(text: str) -> str:
    return {"true": "1", "false": "0"}.get(text.lower()) or re.sub(_WHOLE, r"\1", text)


def plain_values(texts: Texts) -> Texts:
    """As `plain_value`, for a column."""
    return texts.str.replace(_WHOLE, "$1").str.replace("^(?i)true$", "1").str.replace("^(?i)false$", "0")


def has_other_spellings(text: str) -> bool:
    """True of whole numbers, and of true and false."""
    return bool(re.fullmatch("-?[0-9]+", plain_value(text)))


def one_spelling_each(texts: Iterable[str]) -> dict[str, str]:
    """For each text, the shortest of those among `texts` that spell the same value."""
    chosen: dict[str, str] = {}
    longer_last = sorted(texts, key=lambda text: (len(text), text))
    return {text: chosen.setdefault(plain_value(text), text) for text in longer_last}
