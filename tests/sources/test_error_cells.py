"""A sheet's error cells arrive as in its CSV export."""

import zipfile

import pytest
import xlsxwriter
import xlwt

from evalsteps.config.sections import Source
from evalsteps.sources import Request, load
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Threads

from helpers import complaint, judged

CODES = {"#REF!": 23, "#N/A": 42, "#DIV/0!": 7}
CELLS = ["g", "north", *CODES]


def xlsx(path):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("empty")
        sheet = book.add_worksheet()
        for at, cell in enumerate(CELLS):
            sheet.write_formula(at, 1, "=A1", None, cell)


def xls(path):
    book = xlwt.Workbook()
    book.add_sheet("empty")
    sheet = book.add_sheet("scores")
    for at, cell in enumerate(CELLS):
        sheet.row(at).set_cell_error(1, CODES[cell]) if cell in CODES else sheet.write(at, 1, cell)
    book.save(path)


def archive(path, members):
    with zipfile.ZipFile(path, "w") as file:
        for name, content in members.items():
            file.writestr(name, content)


def ods(path, stored='office:value-type="string" office:string-value=""'):
    error = f'table:formula="of:=1/0" {stored} calcext:value-type="error"'
    plain = 'office:value-type="string"'
    rows = "".join(
        f"<table:table-row><table:table-cell {error if cell in CODES else plain}><text:p>{cell}</text:p>"
        "</table:table-cell></table:table-row>"
        for cell in CELLS
    )
    content = f'<office:document-content><table:table table:name="s">{rows}</table:table></office:document-content>'
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    archive(path, {"mimetype": kind, "META-INF/manifest.xml": "<manifest:manifest/>", "content.xml": content})


def zero_in_ods(path):
    ods(path, 'office:value-type="float" office:value="0"')


@pytest.mark.parametrize("write", [xlsx, xls, ods, zero_in_ods])
def test_error_cells_are_their_text(write, tmp_path):
    write(path := tmp_path / f"a.{write.__name__.split('_')[-1]}")
    with Spill() as spill:
        dataset = load(Request(Source(), "data", {"g": frozenset({"raw"})}, spill, Threads()), tmp_path, path)
        assert dataset.row_groups[0].read(["g"])["g"].to_list() == CELLS[1:]


def test_a_binary_workbook_is_refused_with_the_way_out():
    archive("a.xlsb", {"xl/workbook.bin": b""})
    assert "save it as .xlsx" in complaint(judged("a.xlsb"))
