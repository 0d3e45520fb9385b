"""Text is cut into blocks wherever they happen to end. The cells must be those that Python's own readers find."""

import csv
import gzip
import io
import json
from pathlib import Path

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from evalsteps.config.sections import Source
from evalsteps.sources import load
from evalsteps.sources.cells.numbers import parse_text
from evalsteps.sources.request import Request
from evalsteps.support.bad_data import BadData
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Threads

from helpers import complaint, judged, value

NAMES = ["a", "b", "c"]
SIZES = st.sampled_from([1, 2, 7, 30, 1000])


def cells_of(name, content, wanted, sizes, **source):
    """Row by row. `sizes` replace those of the blocks."""
    Path(name).write_bytes(content)
    with Spill() as spill, pytest.MonkeyPatch.context() as patch:
        for constant, size in sizes.items():
            patch.setattr(f"evalsteps.sources.text.{constant}", size)
        kinds = dict.fromkeys(wanted, frozenset(["text"]))
        request = Request(Source(path=name, **source), "data", kinds, spill, Threads(), doubts_quotes=False)
        read = [row_group.read(wanted) for row_group in load(request, Path()).row_groups]
    return [row for columns in read for row in zip(*map(parse_text, columns.values()), strict=True)]


def trimmed(cell):
    return cell.strip() or None


@given(
    rows=st.lists(st.lists(st.text('xé7,;" \n', max_size=5), min_size=3, max_size=3), min_size=1, max_size=12),
    separator=st.sampled_from(",;§"),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-16"]),
    block=SIZES,
    stretch=SIZES,
)
def test_any_table_is_read_as_written(rows, separator, end, quoting, encoding, block, stretch):
    rows = [[*row[:2], "x" + row[2]] for row in rows]
    text = io.StringIO()
    text.write(f"sep={separator}{end}")
    for row in [NAMES, *rows]:
        line = io.StringIO()
        csv.writer(line, delimiter=separator, quoting=quoting).writerow(row)
        text.write(line.getvalue().removesuffix("\r\n") + end)
    sizes = {"regular_csv.BLOCK_BYTES": block, "rows.ROWS_AT_ONCE": stretch}
    found = cells_of("a.csv", text.getvalue().encode(encoding), NAMES, sizes, encoding=encoding)
    assert found == [tuple(map(trimmed, row)) for row in rows]


@given(st.lists(st.sampled_from(["x", "x", "x,y\n", ",", "\n", "\r\n", '"', '"x"', " "]), max_size=20), SIZES, SIZES)
def test_any_text_is_read_as_python_does_or_refused(pieces, block, stretch):
    text = "a,b\nx,y\n" + "".join(pieces)
    rows = [row for row in csv.reader(io.StringIO(text, newline=""), skipinitialspace=True) if "".join(row).strip()]
    outcomes = []
    for sizes in ({"regular_csv.BLOCK_BYTES": block, "rows.ROWS_AT_ONCE": stretch}, {}):
        try:
            outcomes.append(cells_of("a.csv", text.encode(), ["a", "b"], sizes, separator=","))
        except BadData as error:
            outcomes.append(str(error))
    assert outcomes[0] == outcomes[1]
    if isinstance(outcomes[0], str):
        assert '"' in text or any(len(row) != 2 for row in rows)
    else:
        assert outcomes[0] == [tuple(map(trimmed, row)) for row in rows[1:]]


VALUES = [
    st.text('xé"\\\n,{}[]😀', max_size=4),
    st.integers(-(2**70), 2**70),
    st.integers(-5, 5),
    st.floats(allow_nan=False, allow_infinity=False),
    st.booleans(),
]


@st.composite
def records(draw):
    """Mostly alike, so that polars gets to parse them."""
    columns = {name: draw(st.sampled_from([*VALUES, st.one_of(VALUES)])) | st.none() for name in NAMES}
    unused = st.recursive(st.one_of(VALUES), lambda inner: st.lists(inner) | st.fixed_dictionaries({"a": inner}))
    first = draw(st.fixed_dictionaries(columns))
    return [first, *draw(st.lists(st.fixed_dictionaries({}, optional=columns | {"other": unused}), max_size=30))]


def means(cell, written):
    if written is None or isinstance(written, str):
        return cell == trimmed(written or "")
    if isinstance(written, bool):
        return cell == str(written).lower()
    return type(written)(cell) == written


@given(records(), st.sampled_from(["lines", "array", "indented"]), st.booleans(), st.sampled_from([5, 100, 100_000]))
def test_any_records_are_read_as_written(written, form, in_ascii, block):
    if form == "lines":
        text = "\n".join(json.dumps(each, ensure_ascii=in_ascii) for each in written)
    else:
        text = json.dumps(written, ensure_ascii=in_ascii, indent=2 if form == "indented" else None)
    found = cells_of("a.json", text.encode(), NAMES, {"transcoding.BLOCK_BYTES": block})
    for row, record in zip(found, written, strict=True):
        assert all(means(cell, record.get(name)) for name, cell in zip(NAMES, row, strict=True)), (row, record)


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ('{"y": 1, "p": 0.9, "p": 0.1}', "appears 2 times"),
        ('{"y": 1, "p": "high"}', "not a number (row 101"),
        ('{"y": 1, "p": [0.9]}', "lists"),
        ('{"y": 1.5, "p": 0.9}', "row 101"),
        ('{"y": 1, "p": 0.9', "record 101 is cut off"),
        ('{"y": 1, "p": 0.9}{"y": 1, "p": 0.9}', "record 101"),
        ('{"y": 1{"p": 0.9}', "record 101"),
        (',"y": 1, "p": 0.9}', "record 101"),
        ("[1, 0.9]", "record 101 is not a JSON object"),
        ('{"y": 1, "p": 0.9, "x": ' + "[" * 200 + "]" * 200 + "}", "the limit is 100 levels"),
    ],
)
def test_one_odd_record_among_regular_ones(line, says):
    regular = '{"y": 1, "p": 0.9}\n{"y": 0, "p": 0.1}\n' * 50
    Path("a.jsonl").write_text(f"{regular}{line}\n{regular}")
    assert says in complaint(judged("a.jsonl"))


@pytest.mark.parametrize("rows", [2, 100])
@pytest.mark.parametrize("end", [",", "", "]]", "}"])
def test_an_array_that_ends_wrongly(rows, end):
    Path("a.json").write_text(json.dumps([{"y": 1, "p": 0.9}] * rows).removesuffix("]") + end)
    assert "is cut off or is not JSON" in complaint(judged("a.json"))


MIB = 1 << 20


@pytest.mark.parametrize("form", ["y,p,note\n1,0.9,{}\n", 'y,p,note\n1,0.9,"\n{}"\n'])
def test_the_limit_on_a_line(form):
    Path("a.csv").write_text(form.format("x" * (32 * MIB - 9)))
    assert value(judged("a.csv"), "rows") == 1
    Path("a.csv").write_text(form.format("x" * 32 * MIB))
    assert "is longer than 32 MiB" in complaint(judged("a.csv"))


def test_the_limit_on_a_record():
    Path("a.jsonl").write_text(json.dumps({"y": 1, "p": 0.9, "note": "x" * 16 * MIB}))
    assert "longer than 16 MiB" in complaint(judged("a.jsonl"))


@pytest.mark.parametrize("odd", ["1\n1,0.5,7", "1,0.5,7\n1", "1,0.\r5", "1,0.5\x00"])
def test_plain_lines_whose_fields_only_add_up_are_refused(odd):
    Path("rows.csv").write_bytes(("y,p\n" + "0,0.25\n" * 300 + odd + "\n" + "1,0.75\n" * 300).encode())
    assert judged("rows.csv")["status"] == "invalid"


def test_the_limit_on_fields():
    Path("a.csv").write_text("y,p\n1,0.9\n" + "1," * MIB)
    assert "line 3 has more than 100,000 fields" in complaint(judged("a.csv"))


@pytest.mark.parametrize(("name", "pack"), [("a.csv.gz", gzip.compress), ("a.csv.zst", zstandard.compress)])
@pytest.mark.parametrize("byte", [b"x", b",", b"\n"])
def test_endless_text_is_not_unpacked_to_its_end(name, pack, byte):
    Path(name).write_bytes(pack(b"y,p\n1,0.9\n") + pack(byte * 10 * MIB) * 20 + b"damaged")
    assert "the limit" in complaint(judged(name))
