import polars as pl
import pytest
from scipy import stats

from helpers import binary, cells, judged, notes, regression, value

GOOD = cells(tp=40, fp=10, fn=10, tn=140)  # recall 0.8, with a Wilson interval of 0.670 to 0.888
MONEY = {"tp": 1, "fp": 1, "fn": 5}  # the model costs 100, treating all 200 and treating none 250


def verdict(frame, sections=None, **gate):
    (found,) = judged(frame, gates=[gate], **sections or {})["gates"]
    return found


def grouped(**parts):
    return pl.concat(part.with_columns(g=pl.lit(name)) for name, part in parts.items())


@pytest.mark.parametrize(
    ("limits", "status"),
    [
        ({"min": 0.8}, "pass"),
        ({"max": 0.8}, "pass"),
        ({"min": 0.8000001}, "fail"),
        ({"min": 0.5, "max": 0.79}, "fail"),
        ({"min": 0.66, "judge": "pessimistic"}, "pass"),
        ({"min": 0.68, "judge": "pessimistic"}, "fail"),
        ({"min": 0.68, "judge": "pessimistic", "confidence": 0.8}, "pass"),
        ({"max": 0.88, "judge": "pessimistic"}, "fail"),
        ({"min": 0.88, "judge": "optimistic"}, "pass"),
        ({"min": 0.89, "judge": "optimistic"}, "fail"),
        ({"max": 0.66, "judge": "optimistic"}, "fail"),
        ({"min": 0.5, "min_rows": 200}, "pass"),
        ({"min": 0.5, "min_rows": 201}, "undefined"),
    ],
)
def test_limits(limits, status):
    assert verdict(GOOD, metric="recall", **limits)["status"] == status


def test_rounding_does_not_breach_a_limit():
    assert verdict(cells(fp=30), {"costs": {"fp": 0.1}}, metric="cost", max=3)["status"] == "pass"


def test_a_breach_says_what_how_much_against_which_limit_on_how_many_rows():
    message = verdict(GOOD, metric="recall", min=0.95)["message"]
    assert message == "recall is 0.800 (0.670 to 0.888), below the minimum of 0.95. 200 labelled rows."
    assert (
        "0.800 (0.670 to 0.888), below the minimum of 0.80001" in verdict(GOOD, metric="recall", min=0.80001)["message"]
    )


def test_an_open_question_says_how_many_rows_could_settle_it():
    message = verdict(GOOD, metric="recall", min=0.75, judge="pessimistic")["message"]
    # 200 * ((0.8 - 0.6696) / 0.05) ** 2 = 1,360
    assert "not surely above" in message
    assert "About 1,400 rows" in message


@pytest.mark.parametrize("judge", ["estimate", "pessimistic", "optimistic"])
@pytest.mark.parametrize(
    ("frame", "gate"),
    [
        (cells(fn=10, tn=90), {"metric": "precision", "max": 1}),
        (cells(tn=100), {"metric": "roc_auc", "min": 0}),
        (cells(tp=3, tn=3), {"metric": "accuracy", "min": 0}),
        (cells(tn=100), {"metric": "savings", "min": -1}),
        (grouped(a=GOOD), {"metric": "recall", "min": 0, "where": {"g": "b"}}),
        (grouped(a=GOOD, b=cells(tp=5)), {"metric": "recall", "min": 0, "where": {"g": "b"}}),
    ],
)
def test_nothing_passes_without_evidence(frame, gate, judge):
    result = judged(frame, costs=MONEY, gates=[gate | {"judge": judge}])
    assert (result["status"], result["gates"][0]["status"]) == ("fail", "undefined")


def test_judging_on_an_interval_needs_one():
    assert verdict(GOOD, metric="ks", min=0, judge="optimistic")["status"] == "undefined"


def test_severity():
    breach, warning = {"metric": "recall", "min": 0.9}, {"metric": "precision", "min": 0.9, "severity": "warn"}
    assert [judged(GOOD, gates=each)["status"] for each in ([], [warning], [warning, breach])] == [
        "pass",
        "warn",
        "fail",
    ]


def test_gates_on_rows_need_no_labels():
    sections = {"data": {"min_label_coverage": 0}}
    assert verdict(GOOD.with_columns(y=None), sections, metric="rows", min=200)["status"] == "pass"
    assert verdict(GOOD.with_columns(y=None), sections, metric="accuracy", min=0)["status"] == "undefined"


def test_by_judges_each_slice_and_skips_small_ones():
    frame = grouped(a=GOOD, b=cells(tp=5, fn=45), c=cells(fn=3), empty=GOOD).with_columns(
        pl.col("g").replace("empty", None)
    )
    result = judged(frame, gates=[{"metric": "recall", "min": 0.5, "by": "g"}])
    found = {gate["slice"]["g"]: gate["status"] for gate in result["gates"]}
    assert found == {"a": "pass", "b": "fail", "c": "skipped", None: "pass"}
    assert value(result, "recall", g="b") == 0.1


def test_a_by_gate_with_only_small_slices_is_breached():
    frame = grouped(a=cells(tp=5), b=cells(tp=5))
    assert judged(frame, gates=[{"metric": "recall", "min": 0.5, "by": "g"}])["status"] == "fail"


def test_by_and_where_together():
    frame = grouped(a=GOOD, b=cells(fn=200)).with_columns(h=pl.int_range(pl.len()) % 2)
    result = judged(frame, gates=[{"metric": "recall", "min": 0.5, "by": "h", "where": {"g": "a"}}])
    assert [(gate["slice"], gate["value"]) for gate in result["gates"]] == [({"h": h, "g": "a"}, 0.8) for h in "01"]


def test_an_optimistic_gate_corrects_for_its_slices():
    frame = grouped(**{f"s{at}": GOOD for at in range(20)}, tiny=cells(tp=1))
    gate = judged(frame, gates=[{"metric": "recall", "min": 0.9, "by": "g", "judge": "optimistic"}])["gates"][0]
    assert gate["status"] == "pass"
    assert gate["high"] == pytest.approx(stats.binomtest(40, 50).proportion_ci(1 - 0.05 / 20, "wilson").high)


def test_savings_against_a_named_baseline():
    assert verdict(GOOD, {"costs": MONEY}, metric="savings", min=0.55)["value"] == 0.5
    assert verdict(GOOD, {"costs": MONEY}, metric="savings", min=0.55, baseline="treat_none")["value"] == 0.6


@pytest.mark.parametrize(
    ("gate", "status"),
    [
        ({"metric": "recall", "worse_by_at_most": 0.2}, "pass"),
        ({"metric": "recall", "worse_by_at_most": 0.19}, "fail"),
        ({"metric": "fnr", "worse_by_at_most": 0.19}, "fail"),
        ({"metric": "fpr", "better_by_at_least": 0.9}, "pass"),
        ({"metric": "fpr", "better_by_at_least": 0.95}, "fail"),
        ({"metric": "precision", "better_by_at_least": 2.2, "relative": True}, "pass"),
        ({"metric": "precision", "better_by_at_least": 2.3, "relative": True}, "fail"),
        ({"metric": "fnr", "worse_by_at_most": 5, "relative": True}, "undefined"),
        ({"metric": "positive_rate", "min": -0.5}, "fail"),
    ],
)
def test_versus_a_champion_that_flags_everyone(gate, status):
    found = verdict(GOOD.with_columns(old=0.9), {"champion": {"score": "old"}}, versus="champion", **gate)
    assert found["status"] == status


def test_high_accuracy_on_a_rare_class_is_no_better_than_naive():
    result = judged(
        cells(fn=10, tn=990), gates=[{"metric": "accuracy", "versus": "naive", "better_by_at_least": 0.001}]
    )
    assert result["status"] == "fail"
    assert "no_better_than_majority" in notes(result)


@pytest.mark.parametrize(
    ("code", "frame", "sections"),
    [
        ("auc_below_half", binary().with_columns(p=1 - pl.col("p")), {}),
        ("default_threshold", GOOD, {"model": {"score": "p"}}),
        ("no_gates", GOOD, {"gates": []}),
        ("double_counted_gain", GOOD, {"costs": {"tp": -100, "fn": 100, "fp": 5}}),
        (
            "poorly_calibrated",
            binary(3000).with_columns(pl.col("p") ** 0.3),
            {"model": {"score": "p", "policy": "expected_cost"}},
        ),
        ("rule_matches_nothing", GOOD, {"baselines": [{"name": "r", "rule": "p > 2"}]}),
        ("few_in_class", cells(tp=5, tn=95), {}),
    ],
)
def test_notes_come_only_when_they_apply(code, frame, sections):
    sound = {
        "model": {"score": "p", "policy": "expected_cost"},
        "costs": {"fp": 1, "fn": 1},
        "gates": [{"metric": "rows", "min": 1}],
    }
    assert notes(judged(binary(3000), **sound)) == {}
    assert code in notes(judged(frame, **sound | sections))


def test_worse_than_the_mean_is_said_in_words():
    result = judged(regression().with_columns(pl.col("p") + 30), task="regression", gates=[{"metric": "r2", "min": 0}])
    assert "worse than always predicting the mean" in result["gates"][0]["message"]
    assert "worse_than_mean" in notes(result)
