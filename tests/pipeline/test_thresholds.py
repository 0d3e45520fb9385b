"""Thresholds that are found on the reference for a target."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn.metrics import precision_recall_curve, recall_score, roc_curve

from evalsteps import ConfigError, evaluate

from helpers import COSTS, binary, notes, settings, toml


def tuned(target, rows, reference, data=None, **sections):
    return evaluate(settings(data, model={"score": "p", "threshold": target}, **sections), rows, reference=reference)


def expected(target, rows, weight):
    y, p = rows["y"].to_numpy(), rows["p"].to_numpy()
    rates, recalls, cuts = roc_curve(y, p, sample_weight=weight, drop_intermediate=False)
    if target == "cheapest":
        fee = rows["fee"].to_numpy() * (1 if weight is None else weight)
        return min(cuts[1:], key=lambda cut: np.where(p >= cut, 0.2 * fee, y * fee).sum())
    if "precision" in target:
        precisions, _, cuts = precision_recall_curve(y, p, sample_weight=weight)
        return cuts[precisions[:-1] >= target["precision"]].min()
    return cuts[recalls >= target["recall"]].max() if "recall" in target else cuts[rates <= target["fpr"]].min()


@pytest.mark.parametrize("target", [{"recall": 0.8}, {"recall": 1}, {"precision": 0.7}, {"fpr": 0.05}, "cheapest"])
@pytest.mark.parametrize(("digits", "is_weighted", "is_large"), [(2, True, False), (9, False, True), (3, True, True)])
def test_it_is_exact_also_beyond_the_sample(target, digits, is_weighted, is_large, shrink):
    if is_large:
        shrink(500, sample=100)
    reference, rows = binary(3000, 1, digits), binary(500, 2, digits)
    result = tuned(target, rows, reference, {"weight": "w"} if is_weighted else {}, costs=COSTS)
    cut = expected(target, reference, reference["w"].to_numpy() if is_weighted else None)
    assert result.thresholds == {"model": cut} and result.threshold == cut
    weight = rows["w"] if is_weighted else None
    assert result.value_of("recall") == approx(recall_score(rows["y"], rows["p"] >= cut, sample_weight=weight))


@pytest.mark.parametrize(
    ("target", "change", "why"),
    [
        ({"precision": 0.99}, {"p": 1 - pl.col("p")}, "the best on 5 rows or more is"),
        ({"fpr": 0.1}, {"p": pl.lit(0.5)}, "the highest score alone gives 1"),
        ("cheapest", {"y": pl.col("id") % 20 == 0, "p": pl.lit(0.5)}, "flagging no one"),
        ({"recall": 0.8}, {"y": pl.col("id") < 3}, "fewer than 5 labelled rows of one class"),
    ],
)
def test_a_target_out_of_reach_never_passes(target, change, why):
    gate = {"metric": "accuracy", "min": 0, "accept": ["threshold_unreachable"]}
    gates = [gate, {"metric": "fpr", "max": 1}, {"metric": "roc_auc", "min": 0.5}]
    result = tuned(target, binary(), binary(1000, 1).with_columns(**change), costs=COSTS, gates=gates)
    assert [each.status for each in result.gates] == ["undefined", "pass", "undefined", "pass"]
    assert result.status == "fail" and why in result.reason and result.reason.startswith("model.threshold cannot reach")
    assert result.thresholds == {"model": None} and result.threshold is None
    result.write("out")


def test_each_candidate_and_the_champion_get_their_own():
    reference, rows = binary(3000, 1).with_columns(flat=0.5), binary(1000, 2).with_columns(flat=0.5)
    target = {"fpr": 0.1}
    config = {
        "data": {"label": "y"},
        "choose_by": "recall",
        "candidates": {name: {"score": name, "threshold": target} for name in ("flat", "p")},
        "champion": {"score": "old", "threshold": target},
    }
    result = evaluate(config, rows, reference=reference)
    own, old = expected(target, reference, None), expected(target, reference.with_columns(p="old"), None)
    assert result.thresholds == {"model": own, "flat": None, "p": own, "champion": old}
    assert [(each.name, each.passed, each.threshold) for each in result.candidates] == [
        ("flat", False, None),
        ("p", True, own),
    ]


def test_the_rows_that_found_it_cannot_judge_it():
    rows, gates = binary(1000), [{"metric": "recall", "min": 0.8}]
    assert tuned({"recall": 0.8}, rows, rows.reverse(), gates=gates).gates[1].doubts == ("tuned_on_judged_rows",)
    assert tuned({"recall": 0.9}, rows, binary(1000, 1), gates=gates).passed


@pytest.mark.parametrize(("data", "digits"), [({"id": "id"}, 2), ({}, 9)])
def test_rows_that_are_in_part_the_same_are_seen(data, digits):
    rows = binary(2000, digits=digits)
    result = tuned({"recall": 0.8}, rows[:1000], rows[700:], data)
    assert "30.0% of the rows" in result.reason and result.threshold is None
    assert tuned({"recall": 0.8}, rows[:1000], binary(2000, 1, digits), data).passed


@pytest.mark.parametrize("code", ["seen_in_training", "reference_partly_labelled", "empty_part"])
def test_a_threshold_from_a_doubted_reference_is_not_shipped(code):
    reference = binary(1000, 1).with_columns(pl.col("id") + 1000)
    if code == "reference_partly_labelled":
        reference = reference.with_columns(y=pl.when(pl.col("p") > 0.3).then("y"))
    Path("reference").mkdir()
    reference.write_parquet("reference/a.parquet")
    if code == "empty_part":
        Path("reference/b.parquet").touch()
    training = {"id": [1000 if code == "seen_in_training" else 5000]}

    def result_with(**accept):
        model, gates = {"score": "p", "threshold": {"recall": 0.8}}, [{"metric": "roc_auc", "min": 0.5, **accept}]
        config = settings({"id": "id", "min_label_coverage": 0.1}, model=model, gates=gates)
        return evaluate(config, binary(), reference="reference", training=training)

    assert (result_with().status, result_with().threshold) == ("fail", None) and code in result_with().reason
    assert result_with(accept=code).passed and result_with(accept=code).threshold


def test_a_note_says_when_the_data_misses_the_target():
    halved = binary(1000, 2).with_columns(pl.col("p") / 2)
    assert "more than chance" in notes(tuned({"recall": 0.8}, halved, binary(1000)).to_dict())["threshold_found"]


def test_a_target_replaces_that_of_a_base():
    Path("base.toml").write_text(toml(settings(model={"score": "p", "threshold": {"recall": 0.8}})))
    Path("own.toml").write_text(toml({"extends": "base.toml", "model": {"threshold": {"fpr": 0.1}}}))
    reference = binary(1000, 1)
    assert evaluate("own.toml", binary(), reference=reference).threshold == expected({"fpr": 0.1}, reference, None)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ({"threshold": {"recall": 80}}, "write 80% as 0.8"),
        ({"threshold": {"recall": 0}}, "above 0"),
        ({"threshold": {"fpr": 1}}, "below 1"),
        ({"threshold": {"recall": 0.8, "fpr": 0.1}}, "or one of"),
        ({"threshold": "cheapest"}, r"needs a \[costs\]"),
        ({"threshold": {"recall": 0.8}, "version": "v"}, "versions cannot share"),
        ({"threshold": {"recall": 0.8}, "score_kind": "uplift"}, "uplift"),
    ],
)
def test_mistakes(model, words):
    with pytest.raises(ConfigError, match=words):
        evaluate(settings(model={"score": "p", **model}), binary(), reference=binary())


def test_it_needs_a_reference_with_labels():
    with pytest.raises(ConfigError, match=r"needs a \[reference\]"):
        tuned({"recall": 0.8}, binary(), None)
    assert tuned({"recall": 0.8}, binary(), binary().drop("y")).reason.startswith("reference:")
