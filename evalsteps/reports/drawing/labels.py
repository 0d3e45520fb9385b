"""Users' text, cut to fit."""

from evalsteps.result.rows import Slice
from evalsteps.support.words import one_line


def short(text: str, most: int) -> str:
    text = one_line(text)
    return text if len(text) <= most else text[: most - 1] + "…"


def slice_label(values: Slice) -> str:
    """A slice's values without the columns' names, which the heading gives."""
    return ", ".join("(empty)" if value is None else value for value in values.values())


def few_words(text: str, most: int) -> str:
    words = short(text, 20 * most).split()
    return " ".join(words[:most]) + ("…" if len(words) > most else "")
