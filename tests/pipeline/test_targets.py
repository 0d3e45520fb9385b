"""The list of customers to treat."""

import csv

import openpyxl
import polars as pl
import pytest

from campaigns import CAMPAIGN, EXPECTED, FRAME, treated
from helpers import write_audit


def test_ids_stay_text_in_a_spreadsheet(tmp_path, command):
    frame = pl.DataFrame({"id": ["=1+1", "@x", "007", "-5", "+1 555"], "p": [0.9, 0.8, 0.7, 0.6, 0.5]})
    assert command("targets", write_audit(tmp_path, frame, {"id": "id"}), "--out", "list.csv").code == 0
    with open("list.csv") as file:
        assert [each["id"] for each in csv.DictReader(file)] == ["'=1+1", "'@x", "007", "-5", "'+1 555"]


def test_no_list_from_bad_data_and_none_over_the_data(tmp_path, command):
    config = write_audit(tmp_path, pl.DataFrame({"p": [0.5, 7.0]}))
    assert command("targets", config, "--out", "list.csv").code == 3
    assert not (tmp_path / "list.csv").exists()
    assert command("targets", config, "--out", "data.csv").code == 2


@pytest.fixture
def listed(tmp_path, command):
    """Makes the list of the 100 best, and returns it as text."""

    def make(*options, frame=FRAME, **sections):
        sections = {"model": EXPECTED, "campaign": CAMPAIGN | {"capacity": 100}} | sections
        done = command("targets", write_audit(tmp_path, frame, {"id": "id"}, **sections), "--out", "list.csv", *options)
        assert done.code == 0, done.err
        return pl.read_csv("list.csv", infer_schema=False)

    return make


BEST = [str(each["id"]) for each in treated(EXPECTED)]


@pytest.mark.parametrize("in_batches", [False, True])
def test_the_places_of_the_excluded_go_to_the_next_best(listed, in_batches, shrink):
    if in_batches:
        shrink()
    pl.DataFrame({"id": [each.zfill(6) for each in BEST[:20]], "why": "asked"}).write_csv("asked.csv")
    pl.DataFrame({"id": [int(each) for each in BEST[15:30]] + [99_999]}).write_parquet("lately.parquet")
    assert listed("--exclude", "asked.csv", "--exclude", "lately.parquet")["id"].to_list() == BEST[30:130]


@pytest.mark.parametrize(
    "content", ["", "customer\n1\n", "17\n", "id,why\n,asked\n", "id\n4.91511E+12\n", 'id\n"1,234"\n5\n']
)
def test_no_list_is_made_past_exclusions_that_cannot_be_read(tmp_path, command, content):
    (tmp_path / "asked.csv").write_text(content)
    config = write_audit(tmp_path, FRAME, {"id": "id"})
    done = command("targets", config, "--out", "list.csv", "--exclude", "asked.csv")
    assert (done.code, (tmp_path / "list.csv").exists()) == (3, False)
    assert "asked.csv" in done.out + done.err


def test_last_months_list_rules_its_customers_out_in_this_month(tmp_path, command):
    pl.DataFrame({"id": BEST[:20], "month": 1}).write_csv("january.csv")
    sections = {"model": EXPECTED, "campaign": CAMPAIGN}
    config = write_audit(tmp_path, FRAME.with_columns(month=2), {"id": ["id", "month"]}, **sections)
    assert command("targets", config, "--out", "list.csv", "--exclude", "january.csv").code == 0
    assert set(pl.read_csv("list.csv", infer_schema=False)["id"]) == set(BEST[20:])


def test_a_kept_column_is_copied_as_it_is_spelt(listed):
    frame = FRAME.with_columns(postcode=pl.col("id").cast(pl.String).str.zfill(5))
    assert listed("--keep", "postcode", frame=frame)["postcode"].to_list() == [each.zfill(5) for each in BEST[:100]]


def test_the_controls_stay_out_of_the_mailers_file(listed):
    mail = listed("--holdout", "0.3", "--control-out", "controls.csv")
    controls = pl.read_csv("controls.csv", infer_schema=False)
    assert (set(mail["arm"]), set(controls["arm"])) == ({"treatment"}, {"control"})
    assert sorted([*mail["id"], *controls["id"]]) == sorted(BEST[:100])


def test_the_rivals_targets_are_listed_too_but_never_the_excluded(listed):
    of_rule = {str(each) for each in FRAME.filter(pl.col("old") > 0.9)["id"]}
    pl.DataFrame({"id": [asked := min(of_rule - set(BEST[:100]))]}).write_csv("asked.csv")
    options = "--holdout", "0.5", "--rivals", "--exclude", "asked.csv"
    found = listed(*options, baselines=[{"name": "old hand", "rule": "old > 0.9"}])
    assert set(found["id"]) == {*BEST[:100], *of_rule} - {asked}
    assert set(found.filter(pl.col("targeted_by").str.contains("old hand"))["id"]) == of_rule - {asked}


def test_ids_stay_text_in_a_workbook(tmp_path, command):
    frame = pl.DataFrame({"id": ["=1+1", "007", "http://example.com"], "p": [0.9, 0.8, 0.7]})
    assert command("targets", write_audit(tmp_path, frame, {"id": "id"}), "--out", "list.xlsx").code == 0
    cells = [each for (each,) in openpyxl.load_workbook("list.xlsx").active.iter_rows(min_row=2, max_col=1)]
    assert [(each.value, each.data_type, each.hyperlink) for each in cells] == [(id, "s", None) for id in frame["id"]]
