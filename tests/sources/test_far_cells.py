"""A stray cell far from the others costs no memory: its sheet is passed over, or refused if it has the table."""

import pytest
import xlsxwriter
import xlwt
from test_error_cells import archive

from helpers import complaint, judged, value

TABLE = {(0, 0): "y", (0, 1): "p", (1, 0): "1", (1, 1): "0.9", (2, 0): "0", (2, 1): "0.1"}
LAST = (1_048_575, 16_383)


def xlsx(sheets):
    with xlsxwriter.Workbook("a.xlsx") as book:
        for name, cells in sheets.items():
            sheet = book.add_worksheet(name)
            for (row, column), text in cells.items():
                sheet.write(row, column, text, book.add_format({"bold": True}))
    return "a.xlsx"


def ods(sheets):
    def empty(kind, counted, times):
        inside = "<table:table-cell/>" if kind == "row" else ""
        tag = f'<table:table-{kind} table:number-{counted}-repeated="{times}">{inside}</table:table-{kind}>'
        return tag if times else ""

    content = ""
    for name, cells in sheets.items():
        content += f'<table:table table:name="{name}">'
        next_row = 0
        for row in sorted({row for row, _ in cells}):
            content += empty("row", "rows", row - next_row) + "<table:table-row>"
            next_row, next_column = row + 1, 0
            for column in sorted(column for at, column in cells if at == row):
                content += empty("cell", "columns", column - next_column)
                text = cells[row, column]
                filled = f'<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>'
                content += filled if text else "<table:table-cell/>"
                next_column = column + 1
            content += "</table:table-row>"
        content += "</table:table>"
    members = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "META-INF/manifest.xml": "<manifest/>"}
    archive("a.ods", members | {"content.xml": f"<office:document-content>{content}</office:document-content>"})
    return "a.ods"


@pytest.mark.parametrize("write", [xlsx, ods])
class TestStrayCells:
    @pytest.mark.parametrize("others", [{}, {(0, 0): "notes"}])
    def test_on_another_sheet_they_do_not_matter(self, write, others):
        assert value(judged(write({"notes": others | {LAST: "x"}, "scores": TABLE})), "rows") == 2

    def test_beside_the_table_they_are_refused(self, write):
        message = complaint(judged(write({"notes": {(0, 0): "notes"}, "scores": TABLE | {LAST: "x"}})))
        assert "'scores' reaches to XFD1048576, past the limit of 10,000,000 empty cells" in message

    def test_they_do_not_hide_a_second_table(self, write):
        path = write({"may": TABLE | {LAST: "x"}, "june": TABLE})
        assert "set sheet" in complaint(judged(path))
        assert value(judged(path, {"sheet": "june"}), "rows") == 2

    def test_a_style_alone_is_no_cell(self, write):
        assert value(judged(write({"scores": TABLE | {LAST: ""}})), "rows") == 2


def test_an_xls_file_is_refused_whichever_sheet_has_them():
    book = xlwt.Workbook()
    scores, notes = book.add_sheet("scores"), book.add_sheet("notes")
    for (row, column), text in TABLE.items():
        scores.write(row, column, text)
    notes.write(65_535, 255, "x")
    book.save("a.xls")
    assert "'notes' reaches to IV65536" in complaint(judged("a.xls"))
