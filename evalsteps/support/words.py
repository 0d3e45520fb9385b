"""Numbers and names as people read them."""

import difflib
import math
import re
from collections.abc import Iterable, Mapping

# Control characters, line separators, overrides of the writing direction, and code points that are not characters.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest of `known`, or lists them if none is near."""
    options = list(known)
    near = nearest(name, options)
    if near is not None:
        return f"Did you mean {near!r}?"
    return f"Known: {listing(options, 25)}." if options else ""


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The one of `known` that `name` may be a misspelling of, in any letter case."""
    folded = {option.casefold(): option for option in known}
    close = difflib.get_close_matches(name.casefold()[:200], folded, n=1, cutoff=0.6)
    return folded[close[0]] if close else None


def listing(names: Iterable[object], most: int = 8, *, width: int = 60) -> str:
    shown = [repr(name[:width] if isinstance(name, str) else name) for name in names]
    text = ", ".join(shown[:most])
    if len(shown) > most:
        text += f" and {len(shown) - most:,} more"
    return text


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def slice_name(values: Mapping[str, str | None]) -> str:
    parts = [f"{key} = {'(empty)' if value is None else value}" for key, value in values.items()]
    return ", ".join(parts) or "all rows"


def one_line(text: str) -> str:
    """Spells out control characters, which could move a cursor, reorder text or start a new header."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def figure(value: float | None, unit: str = "number", currency: str = "", *, digits: int = 4) -> str:
    """A value in its unit: "number", "count", "share" or "money". `digits` are significant ones."""
    if value is None:
        return "no value"
    value += 0.0  # never -0
    if unit == "money":
        return f"{value:,.{max(2, digits - 2)}f} {currency}".rstrip()
    if unit == "share":
        return f"{100 * value:,.{max(1, digits - 3)}f}%"
    if value == round(value) and abs(value) < 1e15:
        return f"{value:,.0f}"
    if not 1e-5 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    magnitude = math.floor(math.log10(abs(value)))
    decimals = max(0, digits - 1 - magnitude)
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def figures_apart(value: float, limit: float, unit: str, currency: str = "", rounding: float = 0.0) -> tuple[str, str]:
    """Both figures, with enough digits that a near miss does not read "0.8 is below 0.8"."""
    if abs(value - limit) > rounding:
        for digits in range(4, 14):
            shown_value = figure(value, unit, currency, digits=digits)
            shown_limit = figure(limit, unit, currency, digits=digits)
            if shown_value != shown_limit:
                return shown_value, shown_limit
    return figure(value, unit, currency), figure(limit, unit, currency)
