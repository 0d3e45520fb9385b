"""Values that other tools spell in other ways."""

from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest

from helpers import cells, complaint, judged, notes, value


def test_one_value_in_two_spellings_is_one_slice():
    for name, spelled, rows in (("a", ["1", "True"], cells(tp=40)), ("b", ["1.0", "true"], cells(fn=60))):
        rows.with_columns(senior=pl.lit(spelled[0]), paid=pl.lit(spelled[1])).write_csv(f"{name}.csv")
    gates = [{"metric": "recall", "min": 0.5} | each for each in ({"where": {"senior": 1}}, {"by": "paid"})]
    assert [(each["value"], each["rows"]) for each in judged("*.csv", gates=gates)["gates"]] == [(0.4, 100)] * 2


def test_numbers_are_slices_by_value_and_codes_by_their_letters():
    rows = cells(tp=5).with_columns(price=pl.Series(["9.90", "9.9", "7", "007", "7e0"]))
    result = judged(rows, {"slices": ["price"]})
    assert [value(result, "rows", price=each) for each in ("9.9", "7", "007")] == [2, 2, 1]
    assert "'9.90' as '9.9'" in notes(result)["slice_spelling"]


@pytest.mark.parametrize("column", [[True, False], [1, 0], [1.0, 0.0], ["TRUE", "FALSE"]])
@pytest.mark.parametrize("formula", ["9 * (b == 'True')", "9 * ('0' != b)", "9 * (b in ['1'])", "{'1': 9, '0': 0}[b]"])
def test_a_formula_finds_a_value_in_any_spelling(column, formula):
    result = judged(cells(fn=2).with_columns(b=pl.Series(column)), costs={"fn": formula})
    assert value(result, "cost") == 9
    assert "value_matches_nothing" not in notes(result)


def test_a_text_that_is_in_no_row_gets_a_note():
    result = judged(cells(fn=2).with_columns(plan=pl.lit("Monthly")), costs={"fn": "100 if plan == 'Montly' else 1"})
    assert "Did you mean 'Monthly'?" in notes(result)["value_matches_nothing"]


def test_a_label_derived_from_na_is_missing_unless_the_formula_asks_for_na():
    rows = cells(tp=3).with_columns(churn=pl.Series(["Yes", "No", "NA"]))
    assert "min_label_coverage" in complaint(judged(rows, columns={"y": "churn == 'Yes'"}))
    assert value(judged(rows, columns={"y": "churn != 'NA'"}), "fp") == 1


def test_a_spreadsheets_error_is_no_class():
    rows = pl.DataFrame({"y": ["cat", "dog", "#VALUE!"], "p": "cat"})
    assert "#VALUE!" in complaint(judged(rows, task="multiclass", model={"prediction": "p"}))


def test_sparks_escaped_quotes_and_an_accountants_zero():
    Path("a.csv").write_text('y,p,remark,fee\n1,0.1,"a \\"b\\", c", $ -   \n1,0.1,"C:\\\\",$5\n')
    assert value(judged("a.csv", costs={"fn": "fee"}), "cost") == 5


def test_rs_row_names_are_explained():
    Path("a.csv").write_text('"y" "p"\n"1" 1 0.9\n"2" 0 0.1\n')
    assert "row.names = FALSE" in complaint(judged("a.csv"))


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Decimal(30, 20)])
def test_a_narrow_or_decimal_score_meets_the_threshold_that_its_text_meets(dtype):
    rows = pl.DataFrame({"y": [1, 0, 0], "p": pl.Series(["0.7", "0.7", "0.1"]).cast(dtype)})
    result = judged(rows, model={"score": "p", "threshold": 0.7}, costs={"fp": "3 if p == 0.7 else 0"})
    assert (value(result, "fpr"), value(result, "cost")) == (0.5, 3)


def joined(ids, label_ids, labels=("1", "0", "1"), **data):
    pl.DataFrame({"id": label_ids, "y": labels}).write_parquet("labels.parquet")
    rows = pl.DataFrame({"id": ids, "p": [0.9, 0.1, 0.2]})
    return judged(rows, {"id": "id", "min_label_coverage": 0, **data}, labels={"path": "labels.parquet"})


WHOLE = [[11, 100000, 13], ["11.0", "1e+05", "13"], [11.0, 1e5, 13.0], [Decimal("11.00"), Decimal(100000), Decimal(13)]]


@pytest.mark.parametrize("ids", WHOLE)
@pytest.mark.parametrize("label_ids", WHOLE)
def test_whole_numbers_join_by_value(ids, label_ids, shrink):
    shrink(2)
    assert value(joined(ids, label_ids), "recall") == 0.5


@pytest.mark.parametrize("codes", [["007", "1e5", "13"], ["7.0", "1e5", "13", "b7"]])
def test_codes_join_by_their_letters(codes, shrink):
    shrink(2)
    assert value(joined([7, 100000, 13], codes, ["1"] * len(codes)), "label_coverage") == 1 / 3


def test_an_id_in_two_spellings_is_repeated():
    assert "not unique" in complaint(judged(cells(tp=2).with_columns(id=pl.Series(["11", "11.0"])), {"id": "id"}))


@pytest.mark.parametrize("start", [13 * 10**17, -(13 * 10**17) - 3, 10**40])
@pytest.mark.parametrize("formula", ["a == {}", "a > {}", "{} >= a", "a in [{}, 5]", "a != b", "a < b"])
def test_large_whole_numbers_compare_exactly(start, formula):
    numbers, formula = [start + step for step in range(4)], formula.format(start + 1)
    cells(fn=4).with_columns(a=pl.Series(map(str, numbers)), b=pl.lit(str(start + 1))).write_csv("a.csv")
    expected = sum(eval(formula, {"a": number, "b": start + 1}) for number in numbers)
    assert value(judged("a.csv", costs={"fn": formula}), "cost") == expected


def test_two_cases_in_a_prediction_are_asked_about():
    rows = pl.DataFrame({"y": list("aAbB"), "p": list("aabB")})
    task = {"task": "multiclass", "model": {"prediction": "p"}}
    assert "match_case" in complaint(judged(rows, **task))
    assert [value(judged(rows, {"match_case": each}, **task), "accuracy") for each in (True, False)] == [0.75, 1]
    assert value(judged(rows.with_columns(p=pl.lit("a")), **task), "accuracy") == 0.5


def test_the_words_for_no_label_can_be_stated():
    regions = pl.DataFrame({"y": ["NA", "EU", "?", "NA"], "p": ["NA", "NA", "EU", "EU"]})
    data = {"missing": ["?", -999], "min_label_coverage": 0.5}
    assert value(judged(regions, data, task="multiclass", model={"prediction": "p"}), "accuracy") == 1 / 3
    amounts = pl.DataFrame({"y": ["4", "?", "-999.0", "2"], "p": 1.0})
    assert value(judged(amounts, data, task="regression"), "mae") == 2
    assert (
        value(joined([1, 2, 3], [1, 2, 3], ["NA", "EU", "?"], positive="NA", missing=["?"]), "label_coverage") == 2 / 3
    )


@pytest.mark.parametrize(
    ("data", "sections"),
    [
        ({"label": "z", "positive": "yes"}, {}),
        ({"label": "left"}, {"columns": {"left": "z == 'yes'"}}),
        ({"slices": ["z"]}, {}),
        ({}, {"costs": {"fn": "9 if z == 'yes' else 0"}}),
    ],
)
def test_a_spreadsheets_error_is_no_value(data, sections):
    rows = cells(tp=3).with_columns(z=pl.Series(["yes", "#REF!", "#REF!"]))
    assert "#REF!" in complaint(judged(rows, data, **sections))
