"""A sheet's error cells arrive as in its CSV export."""

import struct
import zipfile

import pytest
import xlsxwriter
import xlwt

from evalsteps.config.sections import Source
from evalsteps.sources import Request, load
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Threads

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


def ods(path):
    error = 'table:formula="of:=1/0" office:value-type="string" office:string-value="" calcext:value-type="error"'
    plain = 'office:value-type="string"'
    rows = "".join(
        f"<table:table-row><table:table-cell {error if cell in CODES else plain}><text:p>{cell}</text:p>"
        "</table:table-cell></table:table-row>"
        for cell in CELLS
    )
    content = f'<office:document-content><table:table table:name="s">{rows}</table:table></office:document-content>'
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    archive(path, {"mimetype": kind, "META-INF/manifest.xml": "<manifest:manifest/>", "content.xml": content})


def xlsb(path):
    def record(kind, body=b""):
        return bytes([kind] if kind < 128 else [kind % 128 + 128, kind // 128]) + bytes([len(body)]) + body

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    sheet = record(129) + record(148, struct.pack("<4I", 0, len(CELLS) - 1, 0, 0)) + record(145)
    for at, cell in enumerate(CELLS):
        sheet += record(0, struct.pack("<I", at) + bytes(13))
        sheet += record(3, bytes([*bytes(8), CODES[cell]])) if cell in CODES else record(6, bytes(8) + wide(cell))
    book = record(156, bytes(8) + wide("rId1") + wide("s")) + record(144) + record(132)
    relation = '<Relationships><Relationship Id="{}" Type="{}" Target="{}"/></Relationships>'
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    members = {
        "_rels/.rels": relation.format("rId1", f"{kinds}/officeDocument", "xl/workbook.bin"),
        "xl/workbook.bin": book,
        "xl/_rels/workbook.bin.rels": relation.format("rId1", f"{kinds}/worksheet", "worksheets/sheet1.bin"),
        "xl/worksheets/sheet1.bin": sheet + record(146) + record(130),
    }
    archive(path, members)


@pytest.mark.parametrize("write", [xlsx, xls, ods, xlsb])
def test_error_cells_are_their_text(write, tmp_path):
    write(path := tmp_path / f"a.{write.__name__}")
    with Spill() as spill:
        dataset = load(Request(Source(), "data", {"g": frozenset({"raw"})}, spill, Threads()), tmp_path, path)
        assert dataset.row_groups[0].read(["g"])["g"].to_list() == CELLS[1:]
