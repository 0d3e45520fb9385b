"""A matrix of scores, gates on every class, and quantile forecasts."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn import metrics as sk

from evalsteps import ConfigError, evaluate

from helpers import ANIMALS, SCORES, asking, figures, judged, multiclass, record, regression, row, same, value

BAND = {"prediction": "p", "quantiles": {"0.1": "low", "0.9": "high"}}


def test_a_matrix_is_its_columns():
    rows = multiclass()
    given = {"y": rows["y"], "proba": rows.select(SCORES.values()).to_numpy()}
    model = {"scores": "proba", "classes": np.array(ANIMALS)}
    same(figures(judged(given, task="multiclass", model=model)), figures(judged(rows, task="multiclass")))
    for classes in (ANIMALS[:2], [*ANIMALS, "bat"]):
        assert judged(given, task="multiclass", model=model | {"classes": classes})["status"] == "invalid"


def test_top_k_accuracy():
    rows = multiclass()
    result = judged(rows, {"weight": "w"}, task="multiclass", gates=asking("top_k_accuracy@2"))
    expected = sk.top_k_accuracy_score(rows["y"], rows.select(SCORES.values()), k=2, sample_weight=rows["w"])
    assert value(result, "top_k_accuracy@2") == approx(expected)
    rarest = rows.group_by("y").agg(pl.sum("w"))["w"].min()
    assert value(result, "top_k_accuracy@2", "naive") == approx(1 - rarest / rows["w"].sum())
    tied = rows.with_columns(pl.lit(1 / 3).alias(column) for column in SCORES.values())
    assert value(judged(tied, task="multiclass", gates=asking("top_k_accuracy@2")), "top_k_accuracy@2") == approx(2 / 3)


def test_a_gate_on_every_class():
    rows = multiclass()
    result = evaluate(
        {"task": "multiclass", "data": {"label": "y"}, "model": {"scores": SCORES}}
        | {"gates": [{"metric": "recall[*]", "min": 0.6}]},
        rows,
    )
    decided = np.array(ANIMALS)[rows.select(SCORES.values()).to_numpy().argmax(1)]
    recalls = sk.recall_score(rows["y"], decided, average=None)
    assert [(each.column, each.value, each.status) for each in result.gates] == [
        (name, approx(recall), "pass" if recall >= 0.6 else "fail")
        for name, recall in zip(ANIMALS, recalls, strict=True)
    ]
    result.write("out")
    assert "of 3 classes" in Path("out/summary.md").read_text()


def test_a_class_without_rows_does_not_pass():
    result = judged(multiclass().filter(pl.col("y") != "owl"), task="multiclass", gates=asking("recall[*]"))
    assert [each["status"] for each in result["gates"]] == ["pass", "pass", "undefined"]


def test_a_class_that_only_the_reference_has_does_not_pass():
    gate = {"metric": "recall[*]", "versus": "reference", "worse_by_at_most": 0.5}
    config = {"task": "multiclass", "data": {"label": "y"}, "model": {"prediction": "old"}, "gates": [gate]}
    rows = multiclass().filter(pl.col("y") != "owl", pl.col("old") != "owl")
    assert [each.column for each in evaluate(config, rows, reference=multiclass()).breaches] == ["owl"]


def test_each_class_is_held_to_its_own_past():
    Path("history").mkdir()
    gate = {"metric": "recall[*]", "versus": "previous", "worse_by_at_most": 0.05}
    sections = {"task": "multiclass", "name": "m", "history": {"path": "history"}, "gates": [gate]}
    record(judged(multiclass(), as_of="2026-01-01", **sections))
    blind = multiclass().with_columns(p_cat=pl.col("p_cat") + pl.col("p_owl"), p_owl=0.0)
    statuses = {each["column"]: each["status"] for each in judged(blind, as_of="2026-01-02", **sections)["gates"]}
    assert (statuses["cat"], statuses["owl"]) == ("pass", "fail")


def test_a_formula_reads_the_probability_of_a_class_from_each_model():
    rows = multiclass()
    own = {"miss": {"formula": "mean((row.score['Dog'] - (row.label == 'dog')) ** 2)", "better": "lower"}}
    champion = {"scores": {"cat": "p_dog", "dog": "p_cat", "owl": "p_owl"}}
    result = judged(rows, task="multiclass", metrics=own, champion=champion)
    for model, column in (("model", "p_dog"), ("champion", "p_cat")):
        assert value(result, "miss", model) == approx(sk.brier_score_loss(rows["y"] == "dog", rows[column]))


def banded():
    return regression().with_columns(low=pl.col("p") - 5, high=pl.col("p") + 2)


def test_each_quantile_is_scored_on_its_own_column():
    rows = banded()
    result = judged(rows, {"weight": "w"}, task="regression", model=BAND, gates=asking("pinball@0.5"))
    for share, column in ((0.1, "low"), (0.5, "p"), (0.9, "high")):
        expected = sk.mean_pinball_loss(rows["y"], rows[column], alpha=share, sample_weight=rows["w"])
        assert value(result, f"pinball@{share}") == approx(expected)
    is_within = rows["y"].is_between(rows["low"], rows["high"])
    assert value(result, "band_coverage") == approx(np.average(is_within, weights=rows["w"]))
    assert value(result, "band_width") == approx(7)


def test_quantiles_that_cross_cover_nothing_and_are_not_narrow():
    result = judged(banded().rename({"low": "high", "high": "low"}), task="regression", model=BAND)
    assert (value(result, "band_coverage"), value(result, "band_width")) == (0, approx(7))


def test_keys_without_quotes_and_the_median_as_the_prediction():
    Path("band.toml").write_text(
        'task = "regression"\ndata.label = "y"\nmodel.quantiles = { 0.9 = "high", 0.50 = "p", 0.1 = "low" }'
    )
    same(
        figures(evaluate("band.toml", banded()).to_dict()),
        figures(
            judged(banded(), task="regression", model=BAND | {"quantiles": {0.3 - 0.2: "low", 0.5: "p", 0.9: "high"}})
        ),
    )


def test_an_own_metric_keeps_a_name_that_is_now_built_in():
    own = {"band_width": {"formula": "mean(fee)", "better": "lower"}}
    result = judged(banded(), task="regression", model=BAND, metrics=own)
    assert row(result, "band_width")["value"] == approx(banded()["fee"].mean())


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"model": {"scores": "proba"}}, "needs classes"),
        ({"model": {"scores": "proba", "classes": ["a", "b", "a"]}}, "each of its classes once"),
        ({"gates": asking("top_k_accuracy@3")}, "is always 1"),
        ({"gates": asking("top_k_accuracy@1.5")}, "whole number"),
        ({"metrics": {"m": {"formula": "mean(row.score['bat'])", "better": "higher"}}}, "'bat' is not a class"),
        ({"model": {"prediction": "p", "quantiles": {"0.1": "low"}}}, "quantiles does not apply"),
        ({"task": "regression", "model": BAND | {"quantiles": {"90": "high"}}}, "no quantile between 0 and 1"),
        ({"task": "regression", "model": BAND | {"quantiles": {"0.9": "y"}}}, "is the label"),
        ({"task": "regression", "gates": asking("band_width")}, "set two quantiles"),
        (
            {"task": "regression", "model": BAND, "champion": BAND | {"quantiles": {"0.2": "a", "0.8": "b"}}},
            "outer quantiles",
        ),
    ],
)
def test_mistakes(sections, words):
    with pytest.raises(ConfigError, match=words):
        judged(multiclass(), **{"task": "multiclass"} | sections)
