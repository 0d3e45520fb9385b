"""A sheet that is written row by row. Text is never taken for a formula, and each formula is stored with its value."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from evalsteps.support.words import one_line

STYLES: dict[str, dict[str, Any]] = {
    "text": {},
    "title": {"bold": True, "font_size": 13},
    "header": {"bold": True, "bottom": 1, "text_wrap": True, "valign": "bottom"},
    "money": {"num_format": "#,##0"},
    "count": {"num_format": "#,##0"},
    "number": {"num_format": "#,##0.00"},
    "share": {"num_format": "0.0%"},
}
STYLES |= {
    f"{unit} to try": STYLES[unit] | {"font_color": "#0000ff", "bg_color": "#fff8dc"} for unit in ("number", "share")
}


class Value(NamedTuple):
    """A number, or a formula of ours and what it gives. In the formula, {row} is the cell's own row."""

    number: float | None
    style: str = "money"
    formula: str | None = None


class Sheet:
    def __init__(self, worksheet: Any, formats: Mapping[str, Any], first_width: int = 34) -> None:
        self._sheet, self._formats = worksheet, formats
        self.row = 0  # the last that was written, counted from 1
        worksheet.set_column(0, 0, first_width)
        worksheet.set_column(1, 20, 14)
        worksheet.set_landscape()
        worksheet.fit_to_pages(1, 0)

    def add(self, *cells: str | Value | None, style: str = "text") -> None:
        """Writes the next row. `style` is that of its text."""
        for column, cell in enumerate(cells):
            if isinstance(cell, str):
                self._sheet.write_string(self.row, column, one_line(cell), self._formats[style])
            elif cell and cell.formula:
                formula, value = cell.formula.format(row=self.row + 1), "" if cell.number is None else cell.number
                self._sheet.write_formula(self.row, column, formula, self._formats[cell.style], value)
            elif cell and cell.number is not None:
                self._sheet.write_number(self.row, column, cell.number, self._formats[cell.style])
        self.row += 1

    def section(self, title: str, header: Sequence[str] = ()) -> None:
        self.row += bool(self.row)
        self.add(title, style="title")
        if header:
            self.add(*header, style="header")


def return_on(gain: float | None, cash: float | None, of_gain: str, of_cash: str) -> Value:
    """The last two are the cells of the first two."""
    value = gain / cash if gain is not None and cash else None
    return Value(value, "share", None if gain is None else f'=IF({of_cash}=0,"",{of_gain}/{of_cash})')
