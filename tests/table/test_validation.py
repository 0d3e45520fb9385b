import math

import polars as pl
import pytest

from evalsteps import ConfigError

from helpers import binary, changed, complaint, judged, multiclass, notes, process, regression, row, value, write_audit


@pytest.mark.parametrize("batched", [False, True])
def test_all_problems_come_at_once(batched, shrink):
    if batched:
        shrink()
    frame = binary().with_columns(id=pl.int_range(400))
    frame = changed(frame, p={17: 1.7, 300: -0.1, 5: math.nan, 6: None}, y={200: 2}, id={399: 3}, w={9: -1})
    result = judged(frame, {"id": "id", "weight": "w"}, costs={"fn": "fees"})
    found = {(each["column"], each["count"], *(one["row"] for one in each["examples"])) for each in result["problems"]}
    assert found == {("p", 2, 17, 300), ("p", 2, 5, 6), ("y", 1, 200), ("id", 2, 4, 399), ("w", 1, 9), ("fees", 1)}
    assert "Did you mean 'fee'" in complaint(result)


@pytest.mark.parametrize("label", [0.7, math.inf, -1.0])
def test_a_label_is_never_rounded(label):
    assert "row 3" in complaint(judged(changed(binary().cast({"y": pl.Float64}), y={3: label})))


def test_many_faults_keep_their_count_and_few_examples():
    (problem,) = judged(binary(5000).with_columns(id=pl.int_range(5000) // 2), {"id": "id"})["problems"]
    assert (problem["count"], len(problem["examples"])) == (5000, 5)


def test_an_id_of_several_columns():
    frame = pl.DataFrame({"a": ["1", "1", "11"], "b": ["11", "1", "1"], "y": [0, 1, 0], "p": 0.5})
    assert judged(frame, {"id": ["a", "b"]})["status"] == "pass"
    assert "not unique" in complaint(judged(frame, {"id": "a"}))
    assert "no value" in complaint(judged(changed(frame, a={1: " "}), {"id": ["a", "b"]}))


def test_unlabelled_rows_are_left_out_only_as_far_as_stated():
    frame = changed(binary(), y=dict.fromkeys(range(1, 41)))
    assert "90.0% of the rows have a label" in complaint(judged(frame))
    assert "91.0%" in complaint(judged(frame, {"min_label_coverage": 0.91}))
    result = judged(frame, {"min_label_coverage": 0.9})
    assert (value(result, "rows"), value(result, "label_coverage"), row(result, "f1")["rows"]) == (400, 0.9, 360)


def test_worded_labels():
    frame = pl.DataFrame({"y": ["Yes", "no", " YES", "No"], "p": [0.9, 0.8, 0.7, 0.1]})
    assert "set positive" in complaint(judged(frame))
    assert "Did you mean" in complaint(judged(frame, {"positive": "Yess"}))
    result = judged(frame, {"positive": "yes"})
    assert (value(result, "tp"), value(result, "fp")) == (2, 1)
    assert "label_spelling" in notes(result)


def test_scores_that_only_rank():
    frame, ranks = binary().with_columns(pl.col("p") * 100), {"score": "p", "score_kind": "rank"}
    assert 'score_kind = "rank"' in complaint(judged(frame))
    assert value(judged(frame, model=ranks), "roc_auc") == pytest.approx(value(judged(binary()), "roc_auc"))
    assert "not a finite number" in complaint(judged(changed(frame, p={1: math.inf}), model=ranks))


def test_probabilities_sum_to_one_but_for_rounding():
    rounded = multiclass().with_columns(pl.col("^p_.*$").round(2))
    assert judged(rounded, task="multiclass")["status"] == "pass"
    assert "do not sum to 1" in complaint(judged(changed(rounded, p_cat={7: 0.99}, p_dog={7: 0.5}), task="multiclass"))
    assert "row 2: 'emu'" in complaint(judged(changed(rounded, y={2: "emu"}), task="multiclass"))


def test_regression_needs_finite_numbers():
    assert "row 8" in complaint(judged(changed(regression(), p={8: -math.inf}), task="regression"))


def test_limits_on_slices_and_classes():
    frame = binary(10_001)
    with pytest.raises(ConfigError, match=r"more than 10,000 slices.* by id"):
        judged(frame, {"slices": ["id"]})
    assert "1,000 classes" in complaint(judged(frame, {"label": "id"}, task="multiclass", model={"prediction": "w"}))


@pytest.mark.parametrize(
    "switch", [{"PANDERA_VALIDATION_ENABLED": "False"}, {"PANDERA_VALIDATION_DEPTH": "SCHEMA_ONLY"}]
)
def test_the_environment_cannot_switch_validation_off(tmp_path, switch):
    assert process("check", write_audit(tmp_path, changed(binary(), p={1: 7.0})), env=switch).returncode == 3


CHECKS = """
import pandera.polars as pa

class Predictions(pa.DataFrameModel):
    fee: float = pa.Field(le=500)
    w: int
    tier: str = pa.Field(isin=["basic", "plus", "pro"])

Unique = pa.DataFrameSchema({"id": pa.Column(int, unique=True)})
"""


@pytest.mark.parametrize("batched", [False, True])
def test_a_schema_of_the_users_own(tmp_path, shrink, batched):
    if batched:
        shrink()
    (tmp_path / "checks.py").write_text(CHECKS)
    binary().write_csv("good.csv")
    assert judged("good.csv", {"schema": "checks:Predictions"})["status"] == "pass"
    frame = binary().with_columns(pl.col("w").cast(pl.Float64), id=pl.int_range(400))
    changed(frame, fee={300: 900.0}, w={2: 1.5}, p={1: 7.0}, id={400: 0}).write_csv("bad.csv")
    problems = judged("bad.csv", {"schema": "checks:Predictions"})["problems"]
    assert {(each["column"], each["examples"][0]["row"]) for each in problems} == {("p", 1), ("w", 2), ("fee", 300)}
    assert "id: 2 rows" in complaint(judged("bad.csv", {"schema": "checks:Unique"}))
    with pytest.raises(ConfigError, match="cannot load checks:Nothing"):
        judged("good.csv", {"schema": "checks:Nothing"})
