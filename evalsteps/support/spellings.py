"""The one rule for when two values are the same, however they are spelt.

Labels, classes, slices, join keys, categories, formulas and names in earlier runs all go by it. Numbers go by value,
exactly and at any size; true and false are 1 and 0; a time in ISO form is the same with a T or without. A leading zero
makes a code and not a number, so 007 is not 7. All else is the same only letter for letter.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

import polars as pl

# These mean "missing" only in a number or label column. In a text column, NA is ordinary text.
MISSING_WORDS = ("", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "\\n")
# What a spreadsheet shows where a formula failed. #N/A means "no value", so it is among the words above.
UNCALCULATED = "#NOT CALCULATED: open the workbook and save it"  # ours, for a formula that has no value yet
SPREADSHEET_ERRORS = (
    UNCALCULATED,
    *("#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#NULL!", "#NAME?", "#SPILL!", "#CALC!", "#FIELD!", "#ERROR!"),
    *("#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#NOMBRE!", "#NOM?", "#¡VALOR!", "#¡REF!", "#¡DIV/0!", "#¡NUM!"),
)

LARGE = 2**53  # from here on, a float cannot tell neighbouring whole numbers apart

_TRUTHS = {"true": "1", "false": "0"}
_WHOLE = "(?:0|[1-9][0-9]*)"
_WITH_POINT = rf"(?:{_WHOLE}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{{1,3}})?"
# Three digits after a comma may be thousands, unless the number starts with 0.
_WITH_COMMA = rf"(?:{_WHOLE},(?:[0-9]{{1,2}}|[0-9]{{4,}})|0,[0-9]{{3}})"
_NUMBER = rf"[+-]?(?:{_WITH_POINT}|{_WITH_COMMA})"
_CANONICAL_NUMBER = rf"0|-?[1-9][0-9]*|-?{_WHOLE}\.[0-9]*[1-9]"
_DAY, _CLOCK = "[0-9]{4}-[0-9]{2}-[0-9]{2}", "[0-9]{2}:[0-9]{2}:[0-9]{2}"
# Its groups are the day, the clock, and a fraction of a second without its trailing zeros. The zone must be UTC.
_ISO_TIME = rf"({_DAY})[T ]({_CLOCK})(?:(\.[0-9]*[1-9])0*|\.0+)?(?:Z| UTC|\+00(?::?00)?)?"


def canonical(text: str) -> str:
    """The one spelling that all spellings of this value share."""
    text = text.strip()
    if re.fullmatch(_NUMBER, text):
        digits = f"{Decimal(text.replace(',', '.')):f}"
        if "." in digits:
            digits = digits.rstrip("0").removesuffix(".")
        return "0" if digits == "-0" else digits
    if time := re.fullmatch(_ISO_TIME, text):
        return f"{time[1]} {time[2]}{time[3] or ''}".removesuffix(" 00:00:00")
    return _TRUTHS.get(text.lower(), text)


def canonical_values(texts: pl.Series) -> pl.Series:
    """`canonical` for a column of trimmed text. polars does the common cases, which leaves few cells for Python."""
    texts = canonical_times(texts).str.replace(r"^(0|-?[1-9][0-9]*)\.0+$", "$1")
    may_change = texts.str.contains(f"^(?:{_NUMBER}|(?i:true|false))$")
    others = texts.filter(may_change & ~texts.str.contains(f"^(?:{_CANONICAL_NUMBER})$")).unique()
    return texts.replace(others, [canonical(text) for text in others]) if len(others) else texts


def canonical_times(texts: pl.Series) -> pl.Series:
    """The part of `canonical_values` that concerns times."""
    if not texts.str.contains(f"^{_ISO_TIME}$").any():
        return texts
    return texts.str.replace(f"^{_ISO_TIME}$", "$1 $2$3").str.replace(f"^({_DAY}) 00:00:00$", "$1")


def sortable_digits(texts: pl.Series) -> pl.Series:
    """Canonical whole numbers without their sign, as text that sorts by size. Null for any other value."""
    digits = texts.str.extract(r"^-?([0-9]+)$")
    return digits.str.len_bytes().cast(pl.String).str.zfill(4) + digits


def has_other_spellings(text: str) -> bool:
    return bool(re.fullmatch(f"{_NUMBER}|{_DAY}|{_ISO_TIME}", text.strip())) or text.strip().lower() in _TRUTHS


def differ_in_decimals(texts: Iterable[str]) -> bool:
    """Whether spellings of one value differ as 1.1 and 1.10 do, which may be two versions. 1 and 1.0 do not."""
    decimals = {found[1] for text in texts if (found := re.fullmatch(r"[0-9]+\.([0-9]*[1-9]0*)", text))}
    return len(decimals) > 1


def one_spelling_each(texts: Iterable[str]) -> dict[str, str]:
    """For each text, the shortest of those among `texts` that spell the same value."""
    chosen: dict[str, str] = {}
    longer_last = sorted(texts, key=lambda text: (len(text), text))
    return {text: chosen.setdefault(canonical(text), text) for text in longer_last}


@dataclass(frozen=True)
class LabelRule:
    """People write labels, so there the rule also ignores letter case, and some words mean that there is no label."""

    match_case: bool | None = None  # None ignores it too, but asks where a program has written two cases
    missing: tuple[str, ...] | None = None  # in place of the usual words

    def key(self, text: str) -> str:
        """A key that is the same for all spellings of one class."""
        return canonical(text) if self.match_case else canonical(text).casefold()

    def keys(self, texts: pl.Series) -> pl.Series:
        """`key` for a column of trimmed text."""
        return canonical_values(texts) if self.match_case else canonical_values(texts).str.to_lowercase()

    def is_missing(self, text: str) -> bool:
        if self.missing is None:
            return text.strip().lower() in MISSING_WORDS
        return self.key(text) in self._missing_keys

    def are_missing(self, texts: pl.Series) -> pl.Series:
        """`is_missing` for a column of trimmed text. A null is missing."""
        if self.missing is None:
            return texts.str.to_lowercase().is_in(MISSING_WORDS).fill_null(True)
        return self.keys(texts).is_in(self._missing_keys).fill_null(True)

    @property
    def _missing_keys(self) -> list[str]:
        return ["", *map(self.key, self.missing or ())]
