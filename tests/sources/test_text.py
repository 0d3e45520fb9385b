"""Text files as people type and save them: the clean file's figures, or a message that says what to do."""

import csv
import io
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalsteps.sources.cells.numbers import gather_clues, parse_numbers, settle_mark
from evalsteps.support.bad_data import BadData

from helpers import complaint, figures, judged, notes, same, value

ROWS = [
    ("007", "NA", 1, 0.9, 1234.5),
    ("7", "Zürich", 0, 0.65, 20.0),
    ("8", "NA", 1, 0.07, 3000.0),
    ("9", "Zürich", 0, 0.25, 45.25),
]
HEADER = ["id", "region", "y", "p", "fee"]
CLEAN = pl.DataFrame(ROWS, HEADER, orient="row")


def read(source, **data):
    if isinstance(source, str | bytes):
        Path("a.csv").write_bytes(source.encode() if isinstance(source, str) else source)
        source = Path("a.csv")
    return judged(
        source, {"id": "id", "slices": ["region"], **data}, costs={"tp": "fee / 10", "fp": "fee", "fn": "fee"}
    )


def written(separator=",", header=HEADER, end="\n", quoting=csv.QUOTE_MINIMAL, **forms):
    text = io.StringIO()
    rows = [[forms.get(name, str)(cell) for name, cell in zip(HEADER, row, strict=True)] for row in ROWS]
    csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting).writerows([header, *rows])
    return text.getvalue()


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


def each_line(change):
    return "".join(change(at, line) + "\n" for at, line in enumerate(written().splitlines()))


ORDINARY = {
    "clean": (written(), None),
    "semicolons": (written(";"), "separator"),
    "tabs": (written("\t"), "separator"),
    "bars": (written("|"), "separator"),
    "decimal commas": (written(";", p=german, fee=german), "number_format"),
    "quoted decimal commas": (written(p=german, fee=german), "number_format"),
    "thousands": (written(fee="{:,.2f}".format), "number_format"),
    "swiss thousands": (written(fee=lambda n: f"{n:,.2f}".replace(",", "'")), "number_format"),
    "dollars": (written(fee="${:,.2f}".format), "number_format"),
    "euros": (written(";", fee=lambda n: f"{german(n)}\u00a0€"), "number_format"),
    "percent": (written(p="{:.0%}".format), "number_format"),
    "exponents": (written(p="{:E}".format), None),
    "bom": (written().encode("utf-8-sig"), None),
    "utf-16": (written("\t").encode("utf-16"), "encoding"),
    "utf-16 without a mark": (written().encode("utf-16-le"), "encoding"),
    "windows-1252": (written().encode("cp1252"), "encoding"),
    "sep line": ("sep=;\r\n" + written(";", end="\r\n"), "separator"),
    "crlf": (written(end="\r\n"), None),
    "cr": (written(end="\r"), None),
    "mixed ends": (written().replace("\n", "\r\n", 2), None),
    "no last line end": (written().rstrip(), None),
    "trailing separators": (written(end=",\n"), None),
    "title": ("Scores, March\n\n" + written(), "title_rows"),
    "empty rows": (written().replace("\n", "\n,,,,\n\n", 2), "empty_rows"),
    "padding": (written().replace(",", " , "), None),
    "all quoted": (written(quoting=csv.QUOTE_ALL), None),
    "header case": (written(header=[name.upper() for name in HEADER]), "header_case"),
    "float labels": (written(y="{:.1f}".format), None),
    "true and false": (written(y=lambda y: str(bool(y)).upper()), None),
    "index column": (each_line(lambda at, line: f"{at or ''},{line}"), None),
    "line breaks in quotes": (each_line(lambda at, line: f'{line},"say ""hi"",\nbye"'), None),
    "an unused column twice": (each_line(lambda at, line: f"{line},x,x"), None),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_files(kind):
    content, note = ORDINARY[kind]
    result = read(content)
    same(figures(result), figures(read(CLEAN)))
    assert note is None or note in notes(result)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (written(fee=lambda _: "1,234"), 'set decimal = "." or decimal = ","'),
        (written(";", p=round, fee=lambda _: "1.234"), "set decimal"),
        (written(fee=lambda n: german(n) if n > 100 else n), "has a decimal point and"),
        (written(fee=lambda n: f"{'$' if n > 100 else '€'}{n}"), "several currencies"),
        (written(p=lambda n: f"{n:.0%}" if n > 0.5 else 100 * n), "use one form"),
        (written().replace("0.65", "high"), "not a number (row 2: 'high')"),
        (written().replace("0.65", "NA"), "no value"),
        (written().replace("20.0", "20,0"), "row 2: '6 fields"),
        (written().replace(",20.0", ""), "row 2: '4 fields"),
        (written()[:-12], "row 4"),
        (written().replace("Zürich", '"Zürich', 1), "quote that is not closed"),
        (each_line(lambda at, line: f"{line},{'p' if at == 0 else 0}"), "'p' appears 2 times"),
        (written() + "Total,,2,,4299.75\n", "is a total"),
        (written() + written(), "row 5"),
        (written().encode().replace("ü".encode(), b"\xfc", 1), "set encoding"),
        (written().replace("20.0", "2\0\0"), "NUL"),
        ("<html><body>Sign in</body></html>", "HTML"),
        (written().partition("\n")[2], "no column 'y'"),
    ],
)
def test_ambiguous_and_damaged_files(content, says):
    assert says in complaint(read(content))


@pytest.mark.parametrize(("mark", "cost"), [(".", 1234), (",", 1.234)])
def test_the_setting_settles_a_doubt(mark, cost):
    assert value(read("id;region;y;p;fee\n1;a;0;1;1,234\n", decimal=mark), "cost") == cost


def test_what_comes_late_in_a_file_counts(shrink):
    shrink()
    start = "id,region,y,p,fee\n" + "".join(f"{at},a,0,1,1\n" for at in range(900))
    assert value(read(start + "x,a,0,1,0.5\n"), "cost") == 900.5
    assert value(read(start + 'x,a,0,1,"$1,000.50"\n'), "cost") == 1900.5
    assert value(read(start + "007,a,0,1,1\n"), "cost") == 901
    assert "row 901" in complaint(read(start + "x,a,0,1,1,1\n"))
    assert "row 901: '7'" in complaint(read(start + "7,a,0,1,1\n"))


@pytest.mark.parametrize(
    "form", ["semicolons", "utf-16", "crlf", "trailing separators", "title", "empty rows", "padding", "all quoted"]
)
def test_polars_reads_the_usual_forms(form, monkeypatch):
    monkeypatch.delattr("evalsteps.sources.text.csv_file.read_irregular")
    assert value(read(ORDINARY[form][0]), "rows") == 4


def numbers_in(texts):
    column = pl.Series(texts, dtype=pl.String)
    return parse_numbers(column, settle_mark("x", gather_clues(column, 0), None, False, "data")[0])


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=5),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["{}", "${}", "{} €", "USD {}", " {} "]),
)
def test_any_amount_is_read_as_written(cents, marks, form):
    texts = [form.format(f"{each / 100:,.2f}".translate(str.maketrans(",.", marks))) for each in cents]
    assert numbers_in(texts)[0].to_list() == [each / 100 for each in cents]


@given(st.lists(st.text("0123456789.,-+e%$€() '", max_size=9), min_size=1, max_size=4))
def test_any_cell_is_a_number_or_is_reported(texts):
    try:
        numbers, unreadable = numbers_in(texts)
    except BadData as error:
        assert error.problems[0].column == "x"
        return
    for at, text in enumerate(texts):
        assert numbers[at] is not None or not text.strip() or unreadable[at]


PIECES = [
    b"y",
    b"p",
    b",",
    b";",
    b"\t",
    b"\n",
    b"\r",
    b'"',
    b"1",
    b"0",
    b"0.5",
    b" ",
    b"\xff",
    b"\0",
    b"sep=",
    b"1,0.5\n",
]


@settings(max_examples=300)
@given(st.sampled_from([b"", b"y,p\n", b"y;p\r\n"]), st.lists(st.sampled_from(PIECES), max_size=12))
def test_any_bytes_give_a_result(start, pieces):
    content = start + b"".join(pieces)
    Path("a.csv").write_bytes(content)
    result = judged("a.csv")
    assert result["problems"] or 1 <= value(result, "rows") < len(content.splitlines())
