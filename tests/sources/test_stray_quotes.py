import re
from pathlib import Path

import pytest

from helpers import complaint, judged, value


@pytest.fixture(params=["plain", "titled", "crlf", "semicolons"])
def read(request):
    def write_and_judge(*lines, **sections):
        text = "\n".join(["Scores", *lines] if request.param == "titled" else lines) + "\n"
        change = {"crlf": ("\n", "\r\n"), "semicolons": (",", ";")}.get(request.param, ("", ""))
        Path("a.csv").write_bytes(text.replace(*change).encode())
        return judged("a.csv", **sections)

    return write_and_judge


@pytest.mark.parametrize("between", [0, 1, 900])
@pytest.mark.parametrize(
    ("header", "form"), [("y,p,note", "1,0.9,{}"), ("note,y,p", "{},1,0.9"), ("y,note,p", "1,{},0.9")]
)
@pytest.mark.parametrize("opening", ['"big', '"big, and cut of'])
def test_rows_between_two_quotes_are_not_lost(read, header, form, opening, between):
    said = complaint(read(header, *map(form.format, ["ok", opening, *["ok"] * between, 'screen 27"', "ok"])))
    assert re.search(f"line [34] opens a quote that takes in what looks like {between + 1} more row", said)


def test_in_a_table_without_numbers(read):
    task = {"task": "multiclass", "model": {"prediction": "p"}}
    assert "stray" in complaint(read("y,p,note", "a,a,ok", 'a,b,"big', "b,c,ok", 'c,c,27"', **task))
    honest = read("y,p,note", 'a,b,"Hi', 'well, yes, no"', "c,c,ok", **task)
    assert value(honest, "rows") == 2
    Path("b.csv").write_text('y,p,note\na,b,ok\nb,c,"It cost\n1,000,000"\nc,c,ok\n')
    assert value(judged("b.csv", **task), "rows") == 3


def test_in_the_header(read):
    assert re.search("line [12] opens", complaint(read('y,p,"note', "1,0.1,ok", '1,0.1,27"', "1,0.9,ok")))


@pytest.mark.parametrize("form", ["y,p,note", "note,y,p", "y,note,p"])
@pytest.mark.parametrize(
    "text",
    ["two\nlines", "Dear Ann,\n\nwell, yes, no\nBob", "12 Main St, Flat 4, Leeds\nUK", "a,b,c\nd,e,f", "1\n2\n3", "\n"],
)
def test_honest_line_breaks(read, form, text):
    row = ",".join({"y": "1", "p": "0.9", "note": f'"{text}"'}[name] for name in form.split(","))
    assert value(read(form, row, row), "rows") == 2
