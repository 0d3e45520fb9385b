"""Values that other tools spell in other ways."""

from pathlib import Path

import polars as pl
import pytest

from helpers import cells, complaint, judged, notes, value


def test_one_value_in_two_spellings_is_one_slice():
    for name, spelled, rows in (("a", ["1", "True"], cells(tp=40)), ("b", ["1.0", "true"], cells(fn=60))):
        rows.with_columns(senior=pl.lit(spelled[0]), paid=pl.lit(spelled[1])).write_csv(f"{name}.csv")
    gates = [{"metric": "recall", "min": 0.5} | each for each in ({"where": {"senior": 1}}, {"by": "paid"})]
    assert [(each["value"], each["rows"]) for each in judged("*.csv", gates=gates)["gates"]] == [(0.4, 100)] * 2


def test_versions_stay_apart_and_keep_their_spelling():
    rows = cells(tp=3).with_columns(version=pl.Series(["1.0", "1.1", "1.10"]))
    result = judged(rows, {"slices": ["version"]})
    assert [value(result, "rows", version=each) for each in rows["version"]] == [1, 1, 1]


@pytest.mark.parametrize("column", [[True, False], [1, 0], [1.0, 0.0], ["TRUE", "FALSE"]])
@pytest.mark.parametrize("formula", ["9 * (b == 'True')", "9 * ('0' != b)", "9 * (b in ['1'])", "{'1': 9, '0': 0}[b]"])
def test_a_formula_finds_a_value_in_any_spelling(column, formula):
    result = judged(cells(fn=2).with_columns(b=pl.Series(column)), costs={"fn": formula})
    assert value(result, "cost") == 9
    assert "value_matches_nothing" not in notes(result)


def test_a_text_that_is_in_no_row_gets_a_note():
    result = judged(cells(fn=2).with_columns(plan=pl.lit("Monthly")), costs={"fn": "100 if plan == 'monthly' else 1"})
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
