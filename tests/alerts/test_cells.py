"""Planted values, looked for in everything that a run sends or stores."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from evalsteps import EvalstepsError, evaluate
from evalsteps.pipeline.follow_up import follow_up, read_for_audit
from evalsteps.public_result import Result
from evalsteps.reports.markdown import markdown

from helpers import binary, judged, notes, settings, write_audit
from warehouses import on

AT = pl.int_range(pl.len())
ROWS = binary(3000).with_columns(email=pl.format("planted{}@example.com", AT))
ONE = AT == 7
FAULTS = {
    "a repeated id": (ROWS.with_columns(id=pl.format("planted{}", AT % 2990)), {"id": "id"}, {}),
    "no header": (ROWS.select("email", "tier").write_csv(include_header=False), {}, {}),
    "a filter that keeps nothing": (ROWS, {"filter": "email == 'nobody'"}, {}),
    "a filter that resembles a value": (ROWS, {"filter": "email != 'plant1@example.com'"}, {}),
    "a shifted score": (ROWS.with_columns(p=pl.when(ONE).then("email").otherwise(pl.col("p").cast(str))), {}, {}),
    "a list": (ROWS.with_columns(p=pl.when(ONE).then(pl.lit("[0.1, 77077]")).otherwise(pl.col("p").cast(str))), {}, {}),
    "two decimal marks": (ROWS.with_columns(p=pl.when(ONE).then(pl.lit("77077,5")).otherwise(pl.lit("0.5"))), {}, {}),
    "the wrong label": (ROWS.with_columns(y="email"), {}, {}),
    "the wrong positive": (ROWS.with_columns(y="email"), {"positive": "yes"}, {}),
    "shifted labels": (
        ROWS.with_columns(y=pl.when(AT < 5).then("email").otherwise(pl.lit("yes"))),
        {"positive": "yes"},
        {},
    ),
    "the wrong prediction": (ROWS.head(200), {}, {"task": "multiclass", "model": {"prediction": "email"}}),
    "the wrong arm": (ROWS, {}, {"trial": {"arm": "email", "control": "none"}}),
    "the wrong time": (ROWS, {"time": "email"}, {}),
    "a column twice": (ROWS.select("y", "p", "email").write_csv().replace("email", "p", 1), {}, {}),
    "a text in no row": (ROWS, {}, {"costs": {"fn": "9 if email == 'nobody' else 5", "fp": 1}}),
    "labels of others": (ROWS.drop("y"), {"id": "email", "min_label_coverage": 0}, {"labels": {"path": "labels.csv"}}),
}


def has_planted(text):
    return "planted" in text or "77077" in text


@pytest.mark.parametrize("fault", FAULTS)
def test_examples_stay_in_the_runs_own_files(fault, receiver, monkeypatch):
    rows, data, sections = FAULTS[fault]
    monkeypatch.setenv("OPS", f"json://{receiver.address}/ops")
    Path("data.csv").write_text(rows if isinstance(rows, str) else rows.write_csv())
    ROWS.select("y", email=pl.format("{}.", "email")).write_csv("labels.csv")
    gates = [{"metric": "cost", "max": 1e9} if "costs" in sections else {"metric": "accuracy", "min": 0.1}]
    path = write_audit(Path(), None, data | {"path": "data.csv"}, gates=gates, alerts=[{"url_env": "OPS"}], **sections)
    config = read_for_audit(path)
    result = evaluate(config)
    follow_up(config, result, None, False, print)
    with pytest.raises(EvalstepsError) as caught:
        result.raise_for_status()
    (alert,) = receiver.at("/ops")
    assert not [text for text in (alert, markdown(result), str(caught.value)) if has_planted(text)]
    assert has_planted(json.dumps(result.to_dict()))


def test_a_reference_without_a_header_names_no_column():
    ROWS.select("email", "tier").write_csv("before.csv", include_header=False)
    result = judged(ROWS, reference={"path": "before.csv"}, gates=[{"metric": "psi[*]", "max": 0.1}])
    assert result["status"] == "invalid" and not has_planted(json.dumps(result))


@on("postgres", "duckdb")
def test_a_databases_complaint_loses_its_cell(warehouse):
    warehouse.store("y INT, p TEXT", [(1, "planted@example.com")])
    with pytest.raises(EvalstepsError, match=r"invalid input|Could not convert") as caught:
        warehouse.judged("SELECT y, CAST(p AS INT) AS p FROM {t}")
    assert not has_planted(Result.of_error("m", caught.value).reason)


def orders(seed, customers=300):
    """One customer has many orders, and after the first seed the model is wrong on them."""
    who = np.random.default_rng(seed).integers(0, customers, 9000) * (np.arange(9000) % 8 > 0)
    rows = binary(9000, seed).with_columns(who=pl.Series(who))
    return rows.with_columns(
        email=pl.format("planted{}@example.com", "who"),
        phone=4_155_577_077 + 100_000 * pl.col("who"),
        account=77_077 + pl.col("who"),
        owner=pl.when(AT < 5).then(pl.lit("planted")).otherwise(pl.lit("shop")),
        y=pl.when((pl.col("who") == 0) & (seed > 0)).then(pl.col("p") < 0.5).otherwise("y").cast(int),
    ).drop("who")


def test_columns_under_a_star_are_watched_and_not_quoted():
    config = settings({"id": "id"}, gates=[{"metric": "psi[*]", "max": 0.01}], explain={})
    result = evaluate(config, orders(1), reference=orders(0))
    result.write("out")
    assert {"psi[email]", "psi[phone]", "psi[owner]"} <= {each.metric for each in result.gates}
    assert not [file for file in Path("out").iterdir() if has_planted(file.read_text().replace(",", ""))]
    (owner,) = (each for each in result.drift if each.column == "owner")
    assert dict(zip(owner.bins, owner.current, strict=True)) == pytest.approx(
        {"(other values)": 5 / 9000, "shop": 8995 / 9000}
    )
    assert "column_not_explained" in notes(result.to_dict())


def test_a_column_that_the_config_lists_is_quoted():
    orders(0).write_parquet("before.parquet")
    sections = {"drift": {"columns": ["email"]}, "reference": {"path": "before.parquet"}, "explain": {}}
    result = judged(orders(1), {"id": "id"}, **sections)
    assert result["segments"][0]["rule"] == "email == 'planted0@example.com'"
    assert has_planted("".join(result["drift"][0]["bins"]))
