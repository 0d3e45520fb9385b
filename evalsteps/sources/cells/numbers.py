"""Numbers as people and spreadsheets write them. The whole column decides what a comma means, never one cell."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from evalsteps.formulas.compiler import Kind
from evalsteps.result import Note
from evalsteps.sources.cells.vectors import LIKE_A_VECTOR, element_advice
from evalsteps.support.arrays import Ints
from evalsteps.support.bad_data import bad_data
from evalsteps.support.spellings import LARGE, MISSING_WORDS, canonical_values, sortable_digits
from evalsteps.support.words import listing

_NO_NUMBER = (*MISSING_WORDS, "none")
_ABOVE_ONE = r"^(?:[2-9]|1[0-9])"
_CELLS_TRIED = 1_000  # for one that proves a mark to be the decimal one

# A sign, perhaps with its country as in US$, or a currency's code.
_CURRENCY = r"(?:US|R|A|C|CA|AU|NZ|HK)?\p{Sc}|\b(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|kr|zł)\b"
_GAP = "[ '’\u00a0\u2009\u202f]"  # spaces and apostrophes, which only ever mark thousands


def _form(decimal: str, thousands: str) -> str:
    """The pattern of a number that is written with these marks."""
    # Groups of two digits may come first, as in India's 12,34,567.
    marked_groups = rf"(?:{thousands}[0-9]{{2}})*(?:{thousands}[0-9]{{3}})+"
    spaced_groups = rf"(?:{_GAP}[0-9]{{3}})+"
    whole = rf"(?:[1-9][0-9]{{0,2}}(?:{marked_groups}|{spaced_groups})|[0-9]+)"
    digits = rf"(?:{whole}(?:{decimal}[0-9]*)?|{decimal}[0-9]+)"
    exponent = r"(?:[eE][+-]?[0-9]+)?"
    return rf"^[+-]?{digits}{exponent}$"


_FORMS = {".": _form(r"\.", ","), ",": _form(",", r"\.")}


@dataclass(frozen=True)
class Clues:
    """The first cell of each telling kind, as (row, text). "." and "," prove that mark to be the decimal one."""

    cells: dict[str, tuple[int, str]] = field(default_factory=dict)
    currencies: frozenset[str] = frozenset()

    def merge(self, later: "Clues") -> "Clues":
        return Clues(later.cells | self.cells, self.currencies | later.currencies)

    def at_rows(self, rows: Ints) -> "Clues":
        """The clues, with each cell's row looked up in `rows`."""
        return Clues({kind: (int(rows[at]), text) for kind, (at, text) in self.cells.items()}, self.currencies)


def gather_clues(column: pl.Series, first_row: int) -> Clues:
    text = column.cast(pl.String)
    mark = _likely_mark(text)
    return _clues(text, mark, *_plain_numbers(text, mark), first_row)


def settled_numbers(text: pl.Series, stated: str | None) -> tuple[pl.Series, Clues] | None:
    """The cells as floats, with their clues, if no other cell could have them read otherwise."""
    mark = stated or _likely_mark(text)
    numbers, are_odd = _plain_numbers(text, mark)
    if are_odd.any():
        return None
    clues = _clues(text, mark, numbers, are_odd)
    is_settled = stated or mark in clues.cells or f"either {mark}" not in clues.cells
    return (numbers, clues) if is_settled else None


def _likely_mark(text: pl.Series) -> str:
    """A wrong guess only makes more cells odd, and those are all looked at."""
    return "," if text.head(_CELLS_TRIED).str.contains(",", literal=True).any() else "."


def _plain_numbers(text: pl.Series, mark: str) -> tuple[pl.Series, pl.Series]:
    """The cells that are digits and at most that mark as floats, and a mask of the others. This takes no regex."""
    digits = text if mark == "." else text.str.replace(",", ".", literal=True)
    numbers = digits.cast(pl.Float64, strict=False)
    are_odd = text.is_not_null() & ~numbers.is_finite().fill_null(False)
    if mark == ",":
        are_odd |= text.str.contains(".", literal=True).fill_null(False)
    return numbers, are_odd


def _clues(text: pl.Series, mark: str, numbers: pl.Series, are_odd: pl.Series, first_row: int = 0) -> Clues:
    """Of plain numbers only a few are looked at, since the others have nothing to add once the mark is proven."""
    above_one = ((numbers >= 2) & ~are_odd).arg_true().head(1)

    def with_marks_in(start: pl.Series) -> Clues:
        marked = start.str.contains(mark, literal=True).arg_true()
        places = np.unique(pl.concat([marked, above_one, are_odd.arg_true()]).to_numpy()).astype(np.int64)
        return _clues_of_all(text.gather(places)).at_rows(first_row + places) if len(places) else Clues()

    clues = with_marks_in(text.head(_CELLS_TRIED))
    is_proven = mark in clues.cells and clues.cells[mark][0] - first_row < _CELLS_TRIED
    return clues if is_proven or len(text) <= _CELLS_TRIED else with_marks_in(text)


def _clues_of_all(cells: pl.Series) -> Clues:
    text = cells.str.strip_chars()
    plain = text.cast(pl.Float64, strict=False).null_count() == text.null_count()
    body = text if plain else _bare(text)
    with_dot = body.str.contains(_FORMS["."])
    with_comma = body.str.contains(_FORMS[","])
    kinds = {
        ".": with_dot & ~with_comma,
        ",": with_comma & ~with_dot,
        "either .": with_dot & with_comma & body.str.contains(".", literal=True),
        "either ,": with_dot & with_comma & body.str.contains(",", literal=True),
        "thousands": (with_dot & body.str.contains(f",|{_GAP}")) | (with_comma & body.str.contains(rf"\..*,|{_GAP}")),
        "percent": text.str.ends_with("%") & (with_dot | with_comma),
        "above one": ~text.str.ends_with("%") & body.str.contains(_ABOVE_ONE),
    }
    if not plain:
        kinds["list"] = text.str.contains(LIKE_A_VECTOR)
    firsts = {kind: (at, text[at]) for kind, mask in kinds.items() for at in mask.arg_true().head(1)}
    if plain:
        return Clues(firsts)
    signs = text.filter(with_dot | with_comma).str.extract(f"({_CURRENCY})").drop_nulls().unique()
    return Clues(firsts, frozenset(signs))


def settle_mark(
    name: str, clues: Clues, stated: str | None, dot_is_doubtful: bool, section: str
) -> tuple[str, list[Note]]:
    """The column's decimal mark and what was noticed, or BadData where the column cannot tell."""
    cells = {kind: f"{text!r} in row {row + 1}" for kind, (row, text) in clues.cells.items()}
    setting = f'set decimal = "." or decimal = "," under [{section}]'
    if "list" in cells:
        row, text = clues.cells["list"]
        is_single = len(text.strip("[]{} ").replace(",", " ").split()) == 1
        cause = f"{name}: {text[:80]!r} in row {row + 1} is a list; {element_advice(name, is_single)}"
        raise bad_data(cause, name, code="nested_values", summary=f"{name}: row {row + 1} holds a list")
    if len(clues.currencies) > 1:
        raise bad_data(
            f"{name}: amounts are in several currencies ({listing(sorted(clues.currencies))})",
            name,
            code="mixed_currencies",
        )
    if "percent" in cells and "above one" in cells:
        raise bad_data(
            f"{name}: {cells['percent']} has a % sign and {cells['above one']} has none; use one form",
            name,
            code="mixed_percentages",
            summary=f"{name}: some cells have a % sign and others none; use one form",
        )
    proven = [mark for mark in ".," if mark in cells]
    if stated is None and len(proven) > 1:
        raise bad_data(
            f"{name}: {cells['.']} has a decimal point and {cells[',']} a decimal comma; "
            f"correct the file, or {setting} to list the cells that differ",
            name,
            code="mixed_decimal_marks",
            summary=f"{name}: some cells have a decimal point and others a decimal comma",
        )
    doubt = cells.get("either ,")
    if not doubt and dot_is_doubtful:
        doubt = cells.get("either .")
    if stated is None and not proven and doubt:
        raise bad_data(
            f"{name}: {doubt} may hold a decimal mark or a thousands mark; {setting}",
            name,
            code="ambiguous_decimal_mark",
            summary=f"{name}: the cells may hold a decimal mark or a thousands mark; {setting}",
        )
    mark = stated or (proven[0] if proven else ".")
    return mark, _format_notes(name, clues, mark, stated)


def _format_notes(name: str, clues: Clues, mark: str, stated: str | None) -> list[Note]:
    cells = clues.cells
    noticed = {
        "decimal commas": mark == "," and stated is None,
        "thousands marks": "either ." in cells if mark == "," else "thousands" in cells,
        "percentages (50% is 0.5)": "percent" in cells,
        f"the currency sign {''.join(clues.currencies)}": bool(clues.currencies),
    }
    forms = ", ".join(form for form, seen in noticed.items() if seen)
    return [Note("number_format", f"{name} was read with {forms}.")] if forms else []


def dots_are_doubtful(columns: Iterable[Clues], by_layout: bool) -> bool:
    """Whether 1.234 could be a thousand, going by the table's other columns and then by its separator."""
    kinds = {kind for clues in columns for kind in clues.cells}
    return "," in kinds or (by_layout and "." not in kinds)


def parse_as(kind: Kind, cells: pl.Series, mark: str) -> tuple[pl.Series, pl.Series | None]:
    """The cells as a formula reads them, and a mask of those that are not of their kind, if any are not."""
    match kind:
        case "number":
            return parse_numbers(cells, mark)
        case "digits":
            return parse_digits(cells, mark), None
        case "flag":
            return parse_flags(cells)
        case "text":
            return parse_text(cells), None
        case "canonical":
            return canonical_values(parse_text(cells)), None
    return cells, None


def parse_numbers(column: pl.Series, mark: str = ".") -> tuple[pl.Series, pl.Series | None]:
    """The column as floats, NaN made null, and a mask of the cells that hold something else, if any do."""
    if column.dtype == pl.Float16:  # polars would print the digits of a float32
        distinct, among = np.unique(column.cast(pl.Float32).to_numpy(), return_inverse=True)
        column = pl.Series(column.name, distinct.astype(np.float16).astype(str).astype(float)[among])
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        # The 0.7 of a float32 is 0.699999988 once widened, and would miss a threshold that its own CSV meets.
        goes_by_digits = column.dtype.is_decimal() or (column.dtype.is_float() and column.dtype != pl.Float64)
        numbers = (column.cast(pl.String) if goes_by_digits else column).cast(pl.Float64)
        if column.dtype.is_float() and numbers.is_nan().any():
            numbers = numbers.fill_nan(None)
        return numbers, None
    text = column.cast(pl.String)
    numbers, are_odd = _plain_numbers(text, mark)
    if not are_odd.any():
        return numbers, None
    places = are_odd.arg_true()
    others, unreadable = _any_numbers(text.gather(places).str.strip_chars(), mark)
    return numbers.scatter(places, others), None if unreadable is None else are_odd.scatter(places, unreadable)


def _any_numbers(text: pl.Series, mark: str) -> tuple[pl.Series, pl.Series | None]:
    if mark == ".":
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.null_count() == text.null_count():
            return numbers.fill_nan(None), None
    body = _bare(text)
    lower = text.str.to_lowercase()
    thousands_mark = "," if mark == "." else "."
    digits = body.str.replace_all(f"{_GAP}|[{thousands_mark}]", "").str.replace(",", ".", literal=True)
    cells = pl.DataFrame({"digits": digits, "lower": lower, "valid": body.str.contains(_FORMS[mark])})
    # Through the exponent, 7% is exactly the float 0.07, which 7 / 100 need not be.
    percent = (pl.col("digits") + "e-2").cast(pl.Float64, strict=False)
    numbers = cells.select(
        pl.when(pl.col("valid") & pl.col("lower").str.ends_with("%"))
        .then(percent)
        .when("valid")
        .then(pl.col("digits").cast(pl.Float64, strict=False))
        .otherwise(pl.col("lower").replace_strict({"true": 1.0, "false": 0.0}, default=None))
    ).to_series()
    return numbers, _unreadable(numbers, lower)


def parse_digits(column: pl.Series, mark: str = ".") -> pl.Series:
    """For whole numbers that are too large for a float to tell apart: their digits, by `sortable_digits`. Else null."""
    is_large = (parse_numbers(column, mark)[0].abs() >= LARGE).fill_null(False)
    if not is_large.any():
        return pl.repeat(None, len(column), dtype=pl.String, eager=True)
    texts = parse_text(column)
    return sortable_digits(canonical_values(texts.zip_with(is_large, texts.clear(len(texts)))))


def parse_flags(column: pl.Series) -> tuple[pl.Series, pl.Series | None]:
    if column.dtype == pl.Boolean:
        return column, None
    lower = column.cast(pl.String).str.strip_chars().str.to_lowercase()
    lower = lower.str.replace(r"^([01])[.,]0+$", "$1")  # 1.0 is 1
    words = dict.fromkeys(["1", "true", "t", "yes", "y"], True) | dict.fromkeys(["0", "false", "f", "no", "n"], False)
    flags = lower.replace_strict(words, default=None, return_dtype=pl.Boolean)
    return flags, _unreadable(flags, lower)


def parse_text(column: pl.Series) -> pl.Series:
    """The cells as text without padding; an empty cell is null."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    text = column.cast(pl.String).str.strip_chars()
    return text.replace("", None) if (text == "").any() else text


def _unreadable(values: pl.Series, lower: pl.Series) -> pl.Series | None:
    mask = (values.is_null() & ~lower.is_in(_NO_NUMBER)).fill_null(False)
    return mask if mask.any() else None


def _bare(text: pl.Series) -> pl.Series:
    """Digits, marks and a leading sign: no currency, no %, an accountant's (5) or 5- as -5, and $ - as 0."""
    currency = f"(?:{_CURRENCY})"
    dash_for_zero = rf"^{currency}\s*-$|^-\s*{currency}$"
    # Each of the next two patterns keeps what its groups catch.
    unit = rf"\s*%$|^([-(]?)\s*{currency}\s*|\s*{currency}(\)?)$"
    negative = r"^\((.*)\)$|^([^-]*[0-9])-$"
    return (
        text.str.replace(dash_for_zero, "0")
        .str.replace("−", "-", literal=True)
        .str.replace(unit, "${1}${2}")
        .str.replace(negative, "-${1}${2}")
    )
