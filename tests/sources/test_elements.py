"""`column[1]`, from every way in which a list is stored."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from sklearn.metrics import brier_score_loss, log_loss

from helpers import ANIMALS, SCORES, binary, complaint, judged, multiclass, value

Y, P = [0, 1, 0, 1, 1], [0.0, 0.8, 0.35, 1.0, 1e-05]
SCORE = {"score": "proba[1]"}


def sparse(p):
    kept = {at: each for at, each in enumerate([1 - p, p]) if each}
    return {"type": 0, "size": 2, "indices": list(kept), "values": list(kept.values())}


def dense(p):
    return {"type": 1, "size": None, "indices": None, "values": [1 - p, p]}


CELLS = {
    "list": lambda p: [1 - p, p],
    "dense": dense,
    "mixed": lambda p: dense(p) if p == 0.8 else sparse(p),
    "text": lambda p: str([1 - p, p]),
    "numpy text": lambda p: str(np.array([1 - p, p])),
    "postgres text": lambda p: f"{{{1 - p},{p}}}",
    "sparse text": lambda p: "({size},{indices},{values})".format(**sparse(p)),
}


def codes(result):
    return [problem["code"] for problem in result["problems"]]


@pytest.mark.parametrize("kind", CELLS)
def test_every_form_gives_the_element(kind, shrink):
    shrink(2)
    frame = pl.DataFrame({"y": Y, "proba": [CELLS[kind](p) for p in P]})
    frame.write_parquet("d.parquet")
    Path("d.jsonl").write_text("\n".join(map(json.dumps, frame.to_dicts())))
    sources = [frame, "d.parquet", "d.jsonl", pd.read_parquet("d.parquet")]
    if "text" in kind:
        frame.write_csv("d.csv")
        sources.append("d.csv")
    for source in sources:
        assert value(judged(source, model=SCORE), "brier") == approx(brier_score_loss(Y, P))
        assert "proba[1]" in complaint(judged(source, model={"score": "proba"}))
        beyond = judged(source, model={"score": "proba[2]"})
        assert (codes(beyond), beyond["problems"][0]["count"]) == (["index_out_of_range"], 5)


@pytest.mark.parametrize("cell", ["0.8", "[0,2, 0,8]", "[0.1 ... 0.8]", "[0.2, 0.8", "(2,[0,1],[0.8])", "[[0.2, 0.8]]"])
def test_text_that_is_no_list_is_invalid(cell):
    result = judged(pl.DataFrame({"y": [0, 1], "proba": ["[0.9, 0.1]", cell]}), model=SCORE)
    assert codes(result) == ["not_a_list"] and "row 2" in complaint(result)


@pytest.mark.parametrize("cells", [[[0.9, 0.1], None], [[0.9, 0.1], [0.2, None]], [dense(0.1), None], ["[1,0]", ""]])
def test_an_empty_cell_is_no_score(cells):
    assert "row 2" in complaint(judged(pl.DataFrame({"y": [0, 1], "proba": cells}), model=SCORE))


def test_a_column_with_that_very_name_wins():
    frame = pl.DataFrame({"y": Y, "proba": [[0.5, 0.5]] * 5, "proba[1]": P})
    assert value(judged(frame, model=SCORE), "brier") == approx(brier_score_loss(Y, P))


def test_elements_in_scores_formulas_and_drift():
    rows = multiclass()
    packed = rows.select("y", proba=pl.concat_arr(SCORES.values()))
    model = {"scores": {name: f"proba[{at}]" for at, name in enumerate(ANIMALS)}}
    expected = log_loss(rows["y"], rows.select(SCORES.values()))
    assert value(judged(packed, task="multiclass", model=model), "log_loss") == approx(expected)

    rows = binary()
    packed = rows.select("y", proba=pl.concat_list(1 - pl.col("p"), "p"))
    packed.write_parquet("reference.parquet")
    result = judged(
        packed,
        model={"score": "chance"},
        columns={"chance": "1 - col('proba')[0]"},
        reference={"path": "reference.parquet"},
        gates=[{"metric": "psi[proba[1]]", "max": 1e-9}],
    )
    assert result["status"] == "pass" and value(result, "brier") == approx(brier_score_loss(rows["y"], rows["p"]))


def test_a_users_schema_sees_the_list_and_not_its_elements():
    Path("checks.py").write_text(
        "import pandera.polars as pa\nS = pa.DataFrameSchema({'y': pa.Column(), 'proba': pa.Column()}, strict=True)"
    )
    frame = pl.DataFrame({"y": Y, "proba": [[1 - p, p] for p in P]})
    assert judged(frame, {"schema": "checks:S"}, model=SCORE)["problems"] == []
