"""Choosing among candidates."""

import datetime
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn.metrics import mean_absolute_error, roc_auc_score

from evalsteps import ConfigError, Result, evaluate
from evalsteps.engine import passes

from cases import draw, seeds
from helpers import COSTS, binary, figures, multiclass, regression, same, settings, toml

RANKS = {"metric": "roc_auc", "min": 0.7}


def with_rivals(rows=2000, seed=0):
    random = np.random.default_rng(seed + 100)
    twin = (pl.col("p") + random.normal(0, 0.002, rows)).clip(0, 1)
    return binary(rows, seed, digits=6).with_columns(noise=random.random(rows), twin=twin, timid=pl.col("p") / 3)


def config_for(names, *gates, by="roc_auc", data=None, **sections):
    candidates = names if isinstance(names, dict) else {name: {"score": name} for name in names}
    chosen = {"candidates": candidates, "gates": list(gates)} | ({"choose_by": by} if by else {})
    return {"data": {"label": "y", **(data or {})}, **chosen, **sections}


def test_the_leaderboard_ranks_and_tells_apart():
    rows = with_rivals()
    result = evaluate(config_for(["noise", "old", "twin", "p"], RANKS), rows)
    aucs = {name: roc_auc_score(rows["y"], rows[name]) for name in ("noise", "old", "twin", "p")}
    assert [(each.name, each.value) for each in result.candidates] == [
        (name, approx(aucs[name])) for name in sorted(aucs, key=aucs.get, reverse=True)
    ]
    assert [(each.passed, each.behind) for each in result.candidates] == [
        *[(True, False)] * 2,
        (True, True),
        (False, True),
    ]
    best, _, old, _ = result.candidates
    assert old.high > best.low - 0.05  # only the pairing makes so small a lead sure
    assert result.chosen == best.name and result.overall()["roc_auc"].figure == best.figure
    assert Result(result.to_dict()).candidates == result.candidates


def test_the_best_that_passes_is_chosen_and_none_is_shipped_if_none_does():
    rows = with_rivals()
    result = evaluate(config_for(["timid", "old"], {"metric": "recall", "min": 0.3}), rows)
    assert [(each.name, each.chosen) for each in result.candidates] == [("timid", False), ("old", True)]
    assert result.passed and result.candidates[0].breached == ("recall >= 0.3",)
    failed = evaluate(config_for(["timid", "old"], {"metric": "recall", "min": 0.99}), rows)
    assert (failed.status, failed.chosen, failed.candidates[0].chosen) == ("fail", None, True)
    assert "none passed" in failed.reason


def test_money_chooses_by_default_and_less_is_better_for_an_error():
    rows = with_rivals()
    candidates = {"all": {"score": "p", "threshold": 0.0}, "some": {"score": "p", "threshold": 0.2}}
    assert evaluate(config_for(candidates, by=None, costs=COSTS), rows).chosen == "some"
    rows, candidates = regression(), {name: {"prediction": name} for name in ("old", "p")}
    result = evaluate(config_for(candidates, by="mae", task="regression"), rows)
    assert (result.chosen, result.candidates[1].value) == ("p", approx(mean_absolute_error(rows["y"], rows["old"])))


def test_each_candidate_faces_the_champion():
    gate = {"metric": "roc_auc", "versus": "champion", "better_by_at_least": 0, "judge": "pessimistic"}
    result = evaluate(config_for(["noise", "p"], gate, champion={"score": "old"}), with_rivals())
    assert [(each.name, each.passed) for each in result.candidates] == [("p", True), ("noise", False)]


def test_a_pessimistic_gate_is_stricter_with_more_candidates():
    rows, gate = with_rivals(), {"metric": "recall", "judge": "pessimistic"}
    limit = evaluate(settings(), rows).overall()["recall"].low - 0.001
    assert evaluate(config_for(["p"], gate | {"min": limit}), rows).passed
    result = evaluate(config_for(["p", "noise", "timid", "old"], gate | {"min": limit}), rows)
    assert not next(each for each in result.candidates if each.name == "p").passed
    assert result.gates[0].confidence == approx(1 - 0.05 / 4) and "among 4 candidates" in result.gates[0].caveats[0]


def test_a_candidate_without_a_figure_cannot_be_chosen():
    candidates = {"mute": {"score": "timid"}, "old": {"score": "old"}}
    result = evaluate(config_for(candidates, by="precision"), with_rivals())
    assert [(each.name, each.passed) for each in result.candidates] == [("old", True), ("mute", False)]
    assert not evaluate(config_for(["p", "old"]), with_rivals().with_columns(y=1)).passed


def test_a_doubted_or_thin_figure_chooses_no_one():
    config, rows = config_for(["p", "old"], data={"id": "id"}), with_rivals()
    result = evaluate(config, rows, training={"id": [7]})
    assert result.chosen is None and "choose_by: roc_auc is 0." in result.reason and "in doubt" in result.reason
    assert evaluate(config, rows.head(20)).chosen is None
    passed = evaluate(config, rows)
    assert (passed.chosen, passed.threshold, passed.gates, passed.notes[0].code) == ("p", 0.5, (), "no_gates")


def test_a_waiver_does_not_put_a_candidate_ahead():
    candidates = {"all": {"score": "noise", "threshold": 0.01}, "some": {"score": "p"}}
    waivers = [{"gate": "g", "until": "2999-01-01", "reason": "known"}]
    config = config_for(candidates, {"name": "g", "metric": "precision", "min": 0.5}, by="recall", waivers=waivers)
    assert evaluate(config, with_rivals()).chosen == "some"


def test_nothing_is_called_close_without_an_interval():
    assert "to tell" not in evaluate(config_for(["p", "noise"], by="ece"), with_rivals())._repr_html_()


def test_a_class_that_only_a_rival_predicts_is_not_judged():
    rows = multiclass().with_columns(same="y", stray=pl.when(pl.col("id") < 3).then(pl.lit("bat")).otherwise("y"))
    candidates = {name: {"prediction": name} for name in ("stray", "same")}
    config = config_for(candidates, {"metric": "recall[*]", "min": 0.5}, by="accuracy", task="multiclass")
    assert evaluate(config, rows).chosen == "same"


def test_a_doubt_on_one_candidate_withholds_its_pass():
    rows = with_rivals(6000).with_columns(y=pl.when((pl.col("noise") > 0.5) | (pl.col("id") % 4 == 0)).then("y"))
    config = config_for(["noise", "p"], {"metric": "roc_auc", "min": 0.1}, data={"min_label_coverage": 0})
    assert "in doubt" in evaluate(config, rows).candidates[1].reason


def test_a_candidate_does_not_answer_for_the_drift_of_another():
    rows = with_rivals().select("y", "p", "old")
    config = config_for(["old", "p"], {"metric": "psi[*]", "max": 0.1})
    result = evaluate(config, rows, reference=rows.with_columns(pl.col("p") / 3))
    assert [(each.name, each.passed) for each in result.candidates] == [("p", False), ("old", True)]


def test_a_gate_with_its_own_window_judges_every_candidate():
    day = datetime.date(2026, 3, 29)
    rows = with_rivals(4000).with_columns(at=day - pl.duration(days=pl.col("id") % 28))
    rows = rows.with_columns(p=pl.when(pl.col("id") % 28 < 2).then("noise").otherwise("p"))
    outage = {"from": "2026-03-10", "to": "2026-03-11", "reason": "a fault"}
    config = config_for(["p", "old"], RANKS | {"window": "2d"}, data={"time": "at", "window": "28d"}, outages=[outage])
    result = evaluate(config, rows, as_of=day)
    assert [(each.name, each.passed) for each in result.candidates] == [("p", False), ("old", True)]


def test_all_candidates_are_folded_in_one_pass(monkeypatch):
    folds, summaries = [], passes._summaries
    monkeypatch.setattr(passes, "_summaries", lambda plans, batch: folds.append(len(plans)) or summaries(plans, batch))
    evaluate(config_for(["p", "old", "noise"], RANKS), with_rivals())
    assert folds == [3, 1]


def test_bad_cells_of_any_candidate_name_its_column():
    result = evaluate(config_for(["p", "old"], RANKS), with_rivals().with_columns(old=float("nan")))
    assert result.status == "invalid" and result.chosen is None and result.problems[0].column == "old"


def test_candidates_may_have_classes_in_another_order():
    rows = multiclass()
    matrix = rows.select("p_cat", "p_dog", "p_owl").to_numpy()
    candidates = {
        "turned": {"scores": "turned", "classes": ["owl", "dog", "cat"]},
        "wrong": {"scores": "turned", "classes": ["cat", "dog", "owl"]},
        "guess": {"prediction": "old"},
    }
    given = {"y": rows["y"], "old": rows["old"], "turned": matrix[:, ::-1]}
    result = evaluate(config_for(candidates, by="accuracy", task="multiclass"), given)
    assert result.chosen == "turned"
    assert result.value_of("accuracy") == approx(
        (np.array(["cat", "dog", "owl"])[matrix.argmax(1)] == rows["y"].to_numpy()).mean()
    )


@seeds(6)
def test_a_candidate_is_judged_as_it_would_be_alone(seed):
    case = draw(seed)
    task, gate = case.sections["task"], case.against("reference")
    own = settings(case.data, **case.sections)["model"]
    rival = own | {"prediction": "old"} if task != "binary" else own | {"score": "old"}
    sections = case.sections | {"choose_by": "rmse" if task == "regression" else "accuracy"}
    reference = case.rows.filter(pl.col("id") % 3 > 0)
    among = replace(case, sections=sections | {"model": None, "candidates": {"own": own, "rival": rival}})
    result = among.run(gate, reference=reference)
    for entry in result["candidates"]:
        alone = replace(case, sections=case.sections | {"model": {"own": own, "rival": rival}[entry["name"]]})
        alone = alone.run(gate, reference=reference)
        assert entry["passed"] == (alone["status"] == "pass")
        if entry["chosen"]:
            same(figures(result), figures(alone))
            assert result["gates"] == alone["gates"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model": {"score": "p"}}, "keep one"),
        ({"candidates": {}}, "from 1 to 200"),
        ({"candidates": {"model": {"score": "p"}}}, "is taken"),
        ({"candidates": {"a": {"score": "p", "version": "v"}}}, "candidates.a.version does not apply"),
        ({"candidates": {"a": {"prediction": "p"}}}, r"under \[candidates.a\]"),
        ({"candidates": {"a": {"score": "y"}}}, "candidates.a: 'y' is the label"),
        ({"candidates": {"a": {"scor": "p"}}}, "Did you mean 'score'"),
        ({"choose_by": None}, "choose_by is missing"),
        ({"choose_by": "auc"}, "Did you mean 'roc_auc'"),
        ({"choose_by": "rows"}, "same for every candidate"),
        ({"choose_by": "positive_rate"}, "no better or worse"),
        ({"choose_by": "savings"}, "needs costs"),
        ({"choose_by": "estimated_roc_auc"}, "at their word"),
        ({"candidates": None, "model": {"score": "p"}}, r"needs \[candidates\]"),
    ],
)
def test_mistakes(changes, words):
    with pytest.raises(ConfigError, match=words):
        evaluate(config_for(["p", "old"]) | changes, binary())


def test_every_report_has_the_leaderboard_and_names_stay_text(command):
    with_rivals().write_csv("rows.csv")
    Path("base.toml").write_text(toml(settings({"path": "rows.csv"}, gates=[RANKS])))
    candidates = {"<b>|new": {"score": "p"}, "noise": {"score": "noise"}}
    Path("own.toml").write_text(toml({"extends": "base.toml", "choose_by": "roc_auc", "candidates": candidates}))
    done = command("check", "own.toml", "--out", "out")
    page, summary = Path("out/report.html").read_text(), Path("out/summary.md").read_text()
    notebook = Result(json.loads(Path("out/result.json").read_text()))._repr_html_()
    assert done.code == 0 and "'<b>|new' is chosen" in done.out
    for text in (done.out, page, summary, notebook):
        assert "surely behind" in text and ("<b>|new" in text) == (text is done.out)
    assert "decided model" in command("targets", "own.toml", "--out", "list.csv").err
