"""Judged rows that the model was trained on."""

import datetime

import numpy as np
import polars as pl
import pytest

from evalsteps import ConfigError, evaluate

from helpers import binary, settings

GATES = [{"metric": "roc_auc", "min": 0.6}, {"metric": "rows", "min": 1}]


def trained_on(training, rows=None, data=None, **sections):
    config = settings({"id": "id", **(data or {})}, **{"gates": GATES} | sections)
    return evaluate(config, binary() if rows is None else rows, training=training)


def test_an_overlap_is_counted_and_withholds_the_figures_of_labels(shrink, monkeypatch):
    shrink()
    monkeypatch.setattr("evalsteps.table.ids.overlap._ROWS_AT_ONCE", 300)
    assert trained_on({"id": np.arange(400, 900)}).passed
    result = trained_on({"id": np.tile(np.arange(300, 900), 2)})
    assert [(each.status, each.doubts) for each in result.gates] == [
        ("undefined", ("seen_in_training",)),
        ("pass", None),
    ]
    assert "100 of 400 rows (25.0%) share their id" in result.reason
    assert trained_on({"id": [7]}, gates=[GATES[0] | {"accept": "seen_in_training"}]).passed


@pytest.mark.parametrize(("judged", "trained"), [("7", 7.0), ("007", 7), ("7", " 7.0"), ("Ab-7", "aB-7")])
def test_another_spelling_hides_nothing(judged, trained):
    ids = [judged, *(f"other {at}" for at in range(399))]
    assert "1 of 400 rows" in trained_on({"id": [trained]}, binary().with_columns(id=pl.Series(ids))).reason


def test_ids_of_another_kind_prove_nothing():
    assert "on one side only" in trained_on({"id": ["C-1", "C-2"]}).reason
    rows, training = binary().with_columns(day=pl.lit("31/03/2026")), {"id": [7], "day": [datetime.date(2026, 3, 31)]}
    assert "on one side only" in trained_on(training, rows, {"id": ["id", "day"]}).reason


def test_a_figure_that_was_worked_out_beforehand_is_in_doubt_too():
    own = {"metrics": {"m": {"formula": "mean(row.score)", "better": "higher"}}, "gates": [{"metric": "m", "min": 0}]}
    assert not trained_on({"id": [7]}, data={"label": None}, **own).passed


def test_a_cluster_or_a_part_of_the_id_is_enough():
    rows = binary().with_columns(customer=pl.col("id") // 4, week=pl.col("id") % 4)
    assert "4 of 400 rows" in trained_on({"customer": [3]}, rows, {"cluster": "customer"}).reason
    assert "4 of 400 rows" in trained_on({"customer": [3]}, rows, {"id": ["customer", "week"]}).reason
    assert trained_on({"customer": [3], "week": [9]}, rows, {"id": ["customer", "week"]}).passed


def test_an_estimate_is_not_calibrated_on_training_rows():
    reference = binary(3000, 1).with_columns(pl.col("id") + 1000)
    config = settings({"id": "id"}, gates=[{"metric": "estimated_roc_auc", "min": 0.6}, GATES[0]])
    result = evaluate(config, binary(), reference=reference, training=reference)
    assert [each.doubts for each in result.gates] == [("seen_in_training",), None]


@pytest.mark.parametrize(
    ("training", "words"),
    [({"key": [1]}, "no column 'id'"), ({"id": [900, None]}, "empty in 1 row"), ({"id": []}, "no rows")],
)
def test_training_rows_that_cannot_be_recognised_are_invalid(training, words):
    result = trained_on(training)
    assert result.status == "invalid" and result.reason.startswith("training:") and words in result.reason


def test_it_needs_an_id():
    with pytest.raises(ConfigError, match="set id or cluster"):
        evaluate(settings(), binary(), training={"id": [1]})
