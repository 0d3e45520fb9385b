"""Every value against scikit-learn, scipy or numpy."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats
from sklearn import metrics as sk

from evalsteps import metrics
from evalsteps.metrics.built_in.campaign import REQUEST

from helpers import ANIMALS, COSTS, SCORES, asking, binary, cells, judged, multiclass, notes, regression, row, value


def agree(result, expected, model="model"):
    assert {name: value(result, name, model) for name in expected} == approx(expected, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("seed", [1, 2])
def test_binary(seed, weighted):
    frame = binary(seed=seed).with_columns(pl.col("w") / 1.7)
    y, p, fee = (frame[name].to_numpy() for name in ("y", "p", "fee"))
    w = frame["w"].to_numpy() if weighted else np.ones(len(y))
    called, by = p >= 0.3, {"sample_weight": w}
    tn, fp, fn, tp = sk.confusion_matrix(y, called, **by).ravel()
    false_rate, true_rate, _ = sk.roc_curve(y, p, **by)
    bins = np.minimum(np.floor(p * 10), 9)
    cost = (w * np.where(called, 0.2 * fee, y * fee)).sum()
    naive = min((w * 0.2 * fee).sum(), (w * y * fee).sum())
    expected = {
        "rows": 400,
        "label_coverage": 1,
        "tp": tp,
        "fp": fp,
        "fn": fn,
        "tn": tn,
        "specificity": tn / (tn + fp),
        "fpr": fp / (tn + fp),
        "fnr": fn / (tp + fn),
        "npv": tn / (tn + fn),
        "cost": cost,
        "savings_amount": naive - cost,
        "savings": 1 - cost / naive,
        "accuracy": sk.accuracy_score(y, called, **by),
        "balanced_accuracy": sk.balanced_accuracy_score(y, called, **by),
        "precision": sk.precision_score(y, called, **by),
        "recall": sk.recall_score(y, called, **by),
        "f1": sk.f1_score(y, called, **by),
        "f2": sk.fbeta_score(y, called, beta=2, **by),
        "f0.5": sk.fbeta_score(y, called, beta=0.5, **by),
        "mcc": sk.matthews_corrcoef(y, called, **by),
        "kappa": sk.cohen_kappa_score(y, called, **by),
        "prevalence": np.average(y, weights=w),
        "positive_rate": np.average(called, weights=w),
        "flip_rate": np.average(called != (frame["old"].to_numpy() >= 0.5), weights=w),
        "roc_auc": sk.roc_auc_score(y, p, **by),
        "average_precision": sk.average_precision_score(y, p, **by),
        "ks": abs(true_rate - false_rate).max(),
        "log_loss": sk.log_loss(y, p, **by),
        "brier": sk.brier_score_loss(y, p, **by),
        "ece": sum(abs((w * (p - y))[bins == each].sum()) for each in range(10)) / w.sum(),
    }
    result = judged(
        frame,
        {"weight": "w"} if weighted else {},
        model={"score": "p", "threshold": 0.3},
        champion={"score": "old"},
        costs=COSTS,
        gates=asking("f2", "f0.5"),
    )
    agree(result, expected)
    assert {each.name for each in metrics.FIXED["binary"] if each not in REQUEST} - set(expected) == {
        "age_days",
        "spend",
        "measured_savings_amount",
        *(f"realised_{name}" for name in ("savings_amount", "cash_out", "customers_kept", "roi")),
        "qini",
    }
    assert np.array(result["confusion"][0]["counts"]) == approx(np.array([[tn, fp], [fn, tp]]))
    rival = sk.roc_auc_score(y, frame["old"], **by)
    agree(result, {"roc_auc": rival}, "champion")
    agree(result, {"roc_auc": expected["roc_auc"] - rival}, "difference")


@pytest.mark.parametrize("weighted", [False, True])
def test_multiclass(weighted):
    frame = multiclass()
    y, chances = frame["y"].to_numpy(), frame.select(*SCORES.values()).to_numpy()
    called, by = np.array(ANIMALS)[chances.argmax(1)], {"sample_weight": frame["w"].to_numpy() if weighted else None}
    expected = {
        "accuracy": sk.accuracy_score(y, called, **by),
        "balanced_accuracy": sk.balanced_accuracy_score(y, called, **by),
        "mcc": sk.matthews_corrcoef(y, called, **by),
        "kappa": sk.cohen_kappa_score(y, called, **by),
        "log_loss": sk.log_loss(y, chances, **by),
        "brier": sk.brier_score_loss(y, chances, **by),
    }
    if not weighted:
        expected["roc_auc_ovo"] = sk.roc_auc_score(y, chances, multi_class="ovo")
    for how in ("macro", "weighted", None):
        found = [*sk.precision_recall_fscore_support(y, called, average=how, **by)[:3]]
        found.append(sk.roc_auc_score(y, chances, multi_class="ovr", average=how, **by))
        for name, each in zip(("precision", "recall", "f1", "roc_auc"), found, strict=True):
            expected |= {f"{name}_{how}": each} if how else {f"{name}[{c}]": each[at] for at, c in enumerate(ANIMALS)}
    result = judged(frame, {"weight": "w"} if weighted else {}, task="multiclass")
    agree(result, expected)
    assert result["confusion"][0]["counts"] == sk.confusion_matrix(y, called, **by).tolist()


@pytest.mark.parametrize("weighted", [False, True])
def test_many_classes_with_tied_scores_in_slices(weighted, shrink):
    rng, names = np.random.default_rng(0), list("abcdefghijklmnop")
    y = rng.integers(0, 16, 900)
    chances = rng.multinomial(64, 0.05 + 0.2 * np.eye(16)[y]) / 64
    frame = pl.DataFrame(chances, names).with_columns(
        y=np.array(names)[y], region=rng.choice(["east", "west"], 900), w=rng.choice([0, 0.5, 2], 900)
    )
    shrink(batch=400)
    data = {"slices": ["region"], **({"weight": "w"} if weighted else {})}
    result = judged(frame, data, task="multiclass", model={"scores": {name: name for name in names}})
    for where, rows in [({}, frame), ({"region": "west"}, frame.filter(region="west"))]:
        given = rows["y"].to_numpy(), rows.select(names).to_numpy()
        by = {"sample_weight": rows["w"].to_numpy() if weighted else None}
        assert value(result, "roc_auc_macro", **where) == approx(sk.roc_auc_score(*given, multi_class="ovr", **by))
        if not weighted:
            assert value(result, "roc_auc_ovo", **where) == approx(sk.roc_auc_score(*given, multi_class="ovo"))


@pytest.mark.parametrize("rows", [400, 41])
def test_regression(rows):
    frame = regression(rows)
    y, p = frame["y"].to_numpy(), frame["p"].to_numpy()
    error = y - p
    result = judged(frame, task="regression", gates=asking("absolute_error@0.9", "within@2.55"))
    expected = {
        "r2": sk.r2_score(y, p),
        "rmse": sk.root_mean_squared_error(y, p),
        "mae": sk.mean_absolute_error(y, p),
        "mape": sk.mean_absolute_percentage_error(y, p),
        "max_error": sk.max_error(y, p),
        "mean_error": error.mean(),
        "median_error": np.median(error),
        "mad": stats.median_abs_deviation(error),
        "median_absolute_error": sk.median_absolute_error(y, p),
        "absolute_error@0.9": np.quantile(abs(error), 0.9),
        "within@2.55": (abs(error) <= 2.55).mean(),
    }
    agree(result, expected)
    agree(result, {"r2": 0, "rmse": y.std(), "mae": abs(y - np.median(y)).mean()}, "naive")


def test_r2_far_from_zero():
    frame = regression().with_columns(pl.col("y", "p") + 1e9)
    agree(judged(frame, task="regression"), {"r2": sk.r2_score(frame["y"], frame["p"])})


def test_ties_at_the_top_count_pro_rata():
    # The top 3 of 10: one sure positive, and two of four tied rows of which one is positive.
    frame = pl.DataFrame({"y": [1, 1, 0, 0, 0, 1, 0, 0, 0, 0], "p": [0.9] + [0.5] * 4 + [0.1] * 5})
    result = judged(frame, gates=asking("lift@0.3", "precision@0.3", "recall@0.3"))
    agree(result, {"precision@0.3": 1.5 / 3, "recall@0.3": 1.5 / 3, "lift@0.3": 0.5 / 0.3})


def test_a_sure_miss_is_clipped_in_log_loss():
    frame = pl.DataFrame({"y": [1, 0, 1, 0], "p": [0.0, 1.0, 1.0, 0.3]})
    agree(judged(frame), {"log_loss": sk.log_loss(frame["y"], frame["p"])})


def test_flagging_nothing_has_no_precision_and_no_skill():
    result = judged(cells(fn=10, tn=990))
    assert (value(result, "precision"), row(result, "precision")["reason"]) == (None, "no row was flagged")
    agree(result, {"accuracy": 0.99, "recall": 0})
    agree(result, {"accuracy": 0.99, "roc_auc": 0.5, "average_precision": 0.01, "brier": 0.0099}, "naive")


def test_a_rule_counts_as_naive():
    frame = cells(tp=5, fn=5, tn=90).with_columns(hint="y")
    agree(judged(frame, baselines=[{"name": "hint", "rule": "hint == 1"}]), {"accuracy": 1, "f1": 1}, "naive")


def test_classes_that_are_absent_or_never_predicted():
    y, called = list("aaabbbcc"), list("aabbbdab")
    result = judged(pl.DataFrame({"y": y, "p": called}), task="multiclass", model={"prediction": "p"})
    expected = sk.precision_score(y, called, labels=list("abc"), average="macro", zero_division=0)
    agree(result, {"precision_macro": expected, "recall_macro": (2 / 3 + 2 / 3) / 3})
    assert value(result, "precision[c]") is value(result, "recall[d]") is None
    assert "'c'" in notes(result)["class_never_predicted"]


def test_the_first_declared_class_wins_a_tie():
    frame = pl.DataFrame({"y": ["b", "a"], "pa": [0.5, 0.6], "pb": [0.5, 0.4]})
    agree(judged(frame, task="multiclass", model={"scores": {"b": "pb", "a": "pa"}}), {"accuracy": 1})


def test_a_multiclass_cost_matrix():
    frame = pl.DataFrame({"y": list("aabbb"), "p": list("ababb"), "fee": [1, 2, 30, 40, 50]})
    costs = {"matrix": {"a": {"b": 7}, "b": {"a": "fee"}}}
    result = judged(frame, task="multiclass", model={"prediction": "p"}, costs=costs)
    assert {each["name"]: each["cost"] for each in result["baselines"]} == {"always_a": 120, "always_b": 14}
    agree(result, {"cost": 37, "savings_amount": -23})


def test_savings_keep_their_sign_when_gains_are_negative_costs():
    result = judged(cells(tp=8, fp=2, fn=2, tn=8), costs={"tp": -10, "fp": 5})
    agree(result, {"cost": -70, "savings_amount": 20, "savings": 20 / 50})


def test_the_cheapest_baseline_is_chosen_in_each_slice():
    frame = pl.concat([cells(tp=9, tn=1).with_columns(g=pl.lit("a")), cells(tp=1, tn=9).with_columns(g=pl.lit("b"))])
    baselines = [{"name": "last year", "cost_per_row": 0.9}]
    result = judged(frame, {"slices": ["g"]}, costs={"tp": 1, "fp": 1, "fn": 4}, baselines=baselines)
    cheapest = {each["slice"].get("g"): (each["name"], each["cost"]) for each in result["baselines"] if each["naive"]}
    assert cheapest == {None: ("last year", approx(18)), "a": ("last year", approx(9)), "b": ("treat_none", 4)}


def test_curves_lie_on_scikit_learns():
    frame = binary(5000, digits=6)
    curves = {each["curve"]: each for each in judged(frame)["curves"]}
    y, p, roc = frame["y"].to_numpy(), frame["p"].to_numpy(), curves["roc"]
    assert set(curves) == {"roc", "precision_recall", "gains", "calibration"}
    assert 100 < len(roc["fpr"]) < 400
    assert roc["recall"][1:] == approx([(p[y == 1] >= at).mean() for at in roc["threshold"][1:]], abs=1e-8)
    assert sk.auc(roc["fpr"], roc["recall"]) == approx(sk.roc_auc_score(y, p), abs=1e-3)
    traded = curves["precision_recall"]
    assert traded["precision"] == approx([y[p >= at].mean() for at in traded["threshold"]], abs=1e-8)


def test_the_errors_distribution():
    frame = regression()
    error = (frame["y"] - frame["p"]).to_numpy()
    curves = judged(frame, task="regression", champion={"prediction": "old"})["curves"]
    found = {(each["curve"], each["model"]): each for each in curves}
    histogram, cumulative = found["error_histogram", "model"], found["error_cdf", "model"]
    assert histogram["share"] == approx(np.histogram(error, histogram["edges"])[0] / 400)
    assert cumulative["share"] == approx([(error <= at).mean() for at in cumulative["error"]])
    assert found["error_histogram", "champion"]["edges"] == histogram["edges"]
