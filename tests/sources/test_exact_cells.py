"""CSV and JSON in which a cell could be taken for a nearby one: it is read as it was written, or refused."""

import json
from pathlib import Path

import pytest

from helpers import complaint, judged, value


def written(name, text):
    Path(name).write_bytes(text.encode())
    return name


def errors_of(records, **data):
    path = written("a.jsonl", "".join(json.dumps(each) + "\n" for each in records))
    return judged(path, data, task="regression", model={"prediction": "p"})


def test_a_json_number_among_strings_with_decimal_commas_is_not_a_thousand():
    assert errors_of([{"y": 1.234, "p": 1234}, {"y": "2,5", "p": 2.5}])["status"] == "invalid"


def test_a_json_number_keeps_its_value_beside_a_column_of_strings():
    records = [{"y": 1.234, "p": "1234"}, {"y": 2.345, "p": "2345,0"}]
    assert value(errors_of(records), "mae") == pytest.approx((1234 - 1.234 + 2345 - 2.345) / 2)
    assert errors_of(records, decimal=",")["status"] == "invalid"


def test_a_json_string_may_have_a_thousands_mark():
    result = errors_of([{"y": "1.234", "p": 1230}, {"y": "2,5", "p": "2,5"}], decimal=",")
    assert value(result, "mae") == pytest.approx(2)


@pytest.mark.parametrize(
    "second", ['{"y":1,"p":0.9,"m":{},"p":0.1}', '{"y":1,"p":0.9,"m":"}","p":0.1}', '{"y":1,"p":0.9,"p":0.1}']
)
def test_a_repeated_key_with_two_values_is_refused_wherever_it_is(second):
    first = '{"y":0,"p":0.2,"m":1}'
    assert "they differ in row 2" in complaint(judged(written("a.jsonl", f"{first}\n{second}\n{first}\n")))


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([{"y": 1, "p": 0.9, "t": [",", ":"]}, {"y": 0, "p": 0.7, "t": []}], indent=1),
        '[{\r\n"y":1,\r\n"p":0.9,\r\n"y":1\r\n},{"y":0,"p":0.7}]',
        '[{"m":{"p":0.1},"y":1,"p":0.9},{"y":0,"p":0.7,"m":{"p":0.1}}]',
    ],
)
def test_what_only_looks_like_another_key_is_passed_over(text):
    assert value(judged(written("a.json", text)), "brier") == pytest.approx((0.1**2 + 0.7**2) / 2)


def test_a_number_of_thousands_of_digits_is_invalid():
    assert "too large" in complaint(judged(written("a.jsonl", f'{{"y":1,"p":0.9}}\n{{"y":0,"p":{"7" * 5_000}}}\n')))


def test_a_final_ctrl_z_is_no_part_of_the_last_cell():
    path = written("a.csv", "y,p,t\r\n1,0.9,a\r\n0,0.1,a\r\n1,0.2,a\x1a")
    assert value(judged(path, {"filter": "t == 'a'"}), "rows") == 3


def test_padding_is_taken_from_around_quoted_cells_and_not_from_within():
    path = written("a.csv", 'g,y,p\n"a" ,1,0.9\n"x"" ,y",0,0.1\n" ,z" ,0,0.1\n"" ,0,0.1\n')
    slices = {row["slice"].get("g") for row in judged(path, {"slices": ["g"]})["metrics"]}
    assert {"a", 'x" ,y', ",z"} <= slices
