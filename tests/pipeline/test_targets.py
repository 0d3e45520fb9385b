"""The list of customers to treat."""

import csv

import polars as pl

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
