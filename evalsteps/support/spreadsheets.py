"""Text that stays text in a spreadsheet, which runs a cell that starts with = + - or @ unless ' comes first."""

import polars as pl

_STARTS_A_FORMULA = r"^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])"


def safe_in_spreadsheets(frame: pl.DataFrame) -> pl.DataFrame:
    columns = [_as_text(column) if column.dtype == pl.String else column for column in frame]
    names = _as_text(pl.Series(frame.columns))
    return pl.DataFrame([column.alias(name) for column, name in zip(columns, names, strict=True)])


def _as_text(cells: pl.Series) -> pl.Series:
    is_formula = cells.str.contains(_STARTS_A_FORMULA) & ~cells.str.contains(r"^-[0-9]+$")
    return ("'" + cells).zip_with(is_formula, cells)
