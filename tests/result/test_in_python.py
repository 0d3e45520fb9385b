"""What a program does with a result: write it, show it, log it."""

import json
import math
import re
from html.parser import HTMLParser
from pathlib import Path

import polars as pl
import pytest
from pytest import approx
from sklearn.metrics import recall_score, roc_auc_score

from evalsteps import Result, RunError, evaluate

from helpers import asking, binary, cells, settings

MARKUP = "<script>alert(1)</script><style>*{color:red}</style>"


def test_flat_figures():
    rows = binary()
    flat = evaluate(settings(champion={"score": "old"}, gates=asking("lift@0.1")), rows).flat()
    ours, theirs = roc_auc_score(rows["y"], rows["p"]), roc_auc_score(rows["y"], rows["old"])
    assert [flat[f"{side}roc_auc"] for side in ("", "champion.", "difference.")] == approx(
        [ours, theirs, ours - theirs]
    )
    assert flat["roc_auc.low"] < ours < flat["roc_auc.high"] and "lift_at_0.1" in flat
    assert all(type(value) is float and math.isfinite(value) for value in flat.values())
    assert "precision" not in evaluate(settings(), cells(fn=5, tn=5)).flat()


def test_no_two_figures_share_a_flat_name():
    classes = ["a b", "a/b", "a-b", "A-b", "a.low", "a", "../..", "猫" * 200, "猫" * 201]
    labels = [name for at, name in enumerate(classes) for _ in range(10 + at)]
    rows = pl.DataFrame({"y": labels, "p": ["a", *labels[:-1]]})
    result = evaluate(settings({"match_case": True}, task="multiclass", model={"prediction": "p"}), rows)
    flat = result.flat()
    figures = result.metrics.filter(slice="").select("value", "low", "high").count().sum_horizontal().item()
    assert len({name.casefold() for name in flat}) == figures
    assert all(re.fullmatch(r"\w[\w.-]*", name) and len(name.encode()) <= 250 for name in flat)
    assert flat["recall-a"] == approx(recall_score(rows["y"], rows["p"], labels=["a"], average="macro"))


def test_writing_replaces_an_earlier_run():
    evaluate(settings(), binary()).write("deep/out")
    Result(evaluate(settings(), binary().drop("p")).to_dict()).write(Path("deep/out"))
    assert len(list(Path("deep/out").iterdir())) == 4
    assert json.loads(Path("deep/out/result.json").read_text())["status"] == "invalid"
    with pytest.raises(RunError, match="cannot write"):
        evaluate(settings(), binary()).write("deep/out/result.json")


def test_in_a_notebook_users_text_stays_text():
    rows = binary().with_columns(tier=pl.lit(MARKUP) + (pl.col("id") % 12).cast(pl.String))
    config = settings(name=MARKUP, gates=[{"metric": "recall", "min": 0.99, "by": "tier"}])
    failed, invalid = evaluate(config, rows), evaluate(config, rows.with_columns(p=pl.lit(MARKUP)))
    for result, said in (
        (failed, "roc_auc"),
        (invalid, "Invalid data"),
        (Result.of_error("x", RunError(MARKUP)), "run"),
    ):
        tags, texts, parser = set(), [], HTMLParser()
        parser.handle_starttag, parser.handle_data = lambda tag, _, tags=tags: tags.add(tag), texts.append
        parser.feed(result._repr_html_())
        assert tags <= {"div", "b", "code", "table", "tr", "th", "td"}
        assert MARKUP in "".join(texts) and said in "".join(texts)
