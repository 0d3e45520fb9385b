"""Laws that hold where features meet. Each seed draws a task, a metric, slices, periods, labels, weights and formats.

A new feature joins them by becoming one more draw in `draw`.
"""

import datetime
import math
import random
import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
import polars as pl
import pytest
from deltalake import write_deltalake

from evalsteps import Config, evaluate, metrics

from helpers import ANIMALS, COSTS, OWN, binary, figures, judged, multiclass, record, regression, same, settings, toml

DAY = datetime.date(2026, 3, 29)
SEEDS = pytest.mark.parametrize("seed", range(24))
MAKERS = {"binary": binary, "multiclass": multiclass, "regression": regression}
MATRIX = {"owl": {"cat": "fee", "dog": 9}, "cat": {"owl": 20}, "dog": {"cat": 5}}


@dataclass(frozen=True)
class Case:
    rows: pl.DataFrame
    data: dict
    sections: dict
    gate: dict  # without versus and limits
    labels_apart: bool
    formats: tuple  # of the data, the labels and the reference

    @property
    def metric(self):
        return Config(**settings(self.data, **self.sections)).catalog.find(self.gate["metric"])

    def against(self, versus, **more):
        limit = {"worse_by_at_most": 0} if self.metric.direction else {"min": 0, "max": 0}
        return self.gate | {"versus": versus, "name": "the gate"} | limit | more

    def run(self, gate, rows=None, reference=None):
        rows, sections = self.rows if rows is None else rows, dict(self.sections)
        if self.labels_apart:
            labels = write(rows.select("id", "y", "^model$").drop_nulls().reverse(), "labels", self.formats[1])
            sections["labels"] = sections.get("labels", {}) | {"path": labels}
            rows = rows.drop("y")
        sections["reference"] = {
            "path": write(self.rows if reference is None else reference, "before", self.formats[2])
        }
        Path("history").mkdir(exist_ok=True)
        path = write(rows, "now", self.formats[0])
        return judged(path, self.data, DAY, name="m", history={"path": "history"}, gates=[gate], **sections)


def write(rows, stem, form):
    """Besides the usual formats, each as another tool would spell the same values."""
    floats = [name for name, dtype in rows.schema.items() if dtype == pl.Float64]
    match form:
        case "parquet":
            rows.write_parquet(path := f"{stem}.parquet")
        case "narrow":
            narrow = [pl.col(name).cast(pl.Float32) for name in floats]
            rows.with_columns(*narrow, pl.col("id").cast(pl.Decimal(20, 4))).write_parquet(path := f"{stem}.parquet")
        case "delta":  # an earlier version's rows are still in its folder
            shutil.rmtree(path := f"{stem}.delta", ignore_errors=True)
            write_deltalake(path, rows.head(50).to_arrow())
            write_deltalake(path, rows.to_arrow(), mode="overwrite")
        case "csv":
            rows.write_csv(path := f"{stem}.csv")
        case "padded":
            as_floats = rows.with_columns(pl.col(pl.Int64).cast(pl.Float64))
            as_floats.write_csv(path := f"{stem}.csv", float_precision=5)
        case "german":
            rows.write_csv(path := f"{stem}.csv", separator=";", decimal_comma=True, float_precision=4)
        case "json":
            rows.write_ndjson(path := f"{stem}.jsonl")
    return path


FORMATS = ("parquet", "narrow", "csv", "padded", "german", "json", "delta")


def draw(seed):
    choose = random.Random(seed).choice
    task = list(MAKERS)[seed % 3]
    rows = MAKERS[task](1200, seed).with_columns(pl.col(pl.Float64).round(4))
    rows = rows.with_columns(price=pl.col("id") % 3 * 9.5 + 0.4, got=pl.col("id") % 4 == 0)
    data, sections = {"id": "id", "min_label_coverage": 0}, {"task": task, "metrics": OWN[task]}
    data |= choose([{}, {"weight": "w"}, {"cluster": "fee"}, {"slices": ["tier"]}])
    if task == "binary":
        campaign = {"value": "fee", "offer": "0.2 * fee", "acceptance": 0.6}
        sections |= choose([{}, {"costs": COSTS}, {"campaign": campaign | {"treated": "got"}}])
        sections["model"] = {"score": "p"} | choose([{"threshold": 0.3}, {"top": 0.4}])
    elif task == "multiclass":
        sections |= choose([{}, {"costs": {"matrix": MATRIX}}])
    else:
        sections |= choose(
            [{}, {"costs": {"over": 1, "under": "fee"}, "baselines": [{"name": "b", "prediction": "old"}]}]
        )
    if choose([False, True]):
        rows = rows.with_columns(y=pl.when(pl.col("id") % 10 > 0).then("y"))
    if choose([False, True]):
        rows = rows.with_columns(at=DAY - pl.duration(days=7 + pl.col("id") % 14))
        data |= {"time": "at", "window": "28d", "period": "1w"}
        sections["labels"] = {"mature_after": "7d"}

    can_draw_on = {"rows", "errors", "decisions", "scores", "probabilities"}
    if sections.keys() & {"costs", "campaign"}:
        can_draw_on.add("costs")
    names = [metric.name for metric in metrics.defaults(task, ANIMALS) if metric.needs in can_draw_on]
    names += [name for name in metrics.EXAMPLES[task] if "[" not in name]
    name = choose(names if seed % 4 else ["mine"]).replace("[cat]", "[Cat]")
    gate = {"metric": name} | choose([{}, {"by": "tier"}, {"by": "price"}, {"where": {"price": "9.90"}}])
    return Case(rows, data, sections, gate, choose([False, True]), tuple(choose(FORMATS) for _ in range(3)))


def assert_no_difference(result):
    assert result["gates"], result["problems"]
    for verdict in result["gates"]:
        assert verdict["status"] == "pass", verdict["message"]
        assert math.isclose(verdict["value"], 0, abs_tol=1e-9), verdict["message"]


@SEEDS
def test_data_differs_from_itself_by_0(seed):
    case = draw(seed)
    assert_no_difference(case.run(case.against("reference")))
    assert_no_difference(case.run(case.gate | {"metric": f"psi[{'p' if seed % 3 != 1 else 'p_cat'}]", "max": 0}))


@SEEDS
def test_no_column_drifts_from_itself_and_a_lost_one_never_passes(seed):
    case = draw(seed)
    choose = random.Random(seed).choice
    drift = choose([{}, {"drift": {"ignore": ["old"]}}, {"drift": {"categorical": ["fee"]}}])
    case = replace(case, rows=case.rows.with_columns(spare=pl.col("id") % 50 / 4), sections=case.sections | drift)
    gate = case.gate | {"metric": f"{choose(['psi', 'missing', 'unseen'])}[*]", "max": 0}
    result = case.run(gate)
    assert_no_difference(result)
    watched = {verdict["column"] for verdict in result["gates"]}
    assert watched == set(case.rows.columns) - {
        "id",
        "y",
        "at",
        case.data.get("weight"),
        *drift.get("drift", {}).get("ignore", ()),
    }
    lost = case.run(gate, case.rows.drop("spare"))["gates"]
    assert {verdict["column"] for verdict in lost if verdict["status"] != "pass"} == {"spare"}
    assert all(verdict["status"] != "pass" for verdict in lost if verdict["column"] == "spare")


@SEEDS
def test_a_second_run_finds_the_first(seed):
    case = draw(seed)
    first = case.run(case.against("previous"))
    assert {verdict["status"] for verdict in first["gates"]} == {"skipped"}
    record(first)
    respelt = case.rows.with_columns(pl.col("y").str.to_uppercase()) if seed % 3 == 1 else case.rows
    assert_no_difference(replace(case, formats=case.formats[::-1]).run(case.against("previous"), respelt))


@SEEDS
def test_the_format_and_the_spelling_change_nothing(seed):
    case = draw(seed)
    if seed % 2 and not case.labels_apart:  # then rows are told apart by their contents
        case = replace(case, data=case.data | {"id": []})
    gate = {"metric": case.gate["metric"], "by": "tier", "min": -1e9}
    plain = replace(case, formats=("parquet",) * 3)
    same(figures(case.run(gate)), figures(plain.run(gate)))


@pytest.mark.parametrize("seed", range(8))
def test_a_query_for_the_window_changes_nothing(seed, monkeypatch):
    case = replace(draw(seed), formats=("parquet",) * 3)
    rows = case.rows.with_columns(at=pl.lit(DAY).cast(pl.Datetime) - pl.duration(hours=pl.col("id") - 100))
    case = replace(case, rows=rows, data=case.data | {"time": "at", "window": "14d", "timezone": "Asia/Tokyo"})
    gate = {"metric": case.gate["metric"], "by": "tier", "min": -1e9}
    from_files = case.run(gate)
    if seed % 2:
        with duckdb.connect("all.db") as database:
            database.execute("CREATE TABLE scores AS FROM 'now.parquet'")
    else:
        with closing(sqlite3.connect("all.db")) as database:
            pl.read_parquet("now.parquet").to_pandas().to_sql("scores", database, index=False)
    monkeypatch.setenv("WAREHOUSE", f"{'duckdb' if seed % 2 else 'sqlite'}:///all.db")
    query = 'SELECT * FROM scores WHERE "at" BETWEEN :window_start AND :window_end'
    config = from_files["config"]
    config["data"] |= {"url_env": "WAREHOUSE", "query": query}
    same(figures(evaluate(config, as_of=DAY).to_dict()), figures(from_files))


@pytest.mark.parametrize("seed", range(12))
def test_spreading_a_config_over_bases_changes_nothing(seed):
    case, choose = draw(seed), random.Random(seed).choice
    whole = case.run(case.against("reference"))
    sections = settings(case.data, gates=[case.against("reference")], **case.sections)
    for name, stem in {"data": "now", "labels": "labels", "reference": "before"}.items():
        for path in Path().glob(f"{stem}.*"):
            sections[name] = sections.get(name, {}) | {"path": path.name}
    files = {"a/own.toml": {"extends": "../b/near.toml"}, "b/near.toml": {"extends": "c/far.toml"}, "b/c/far.toml": {}}
    for name, section in sections.items():
        if not isinstance(section, dict):
            files[choose(list(files))][name] = section
            continue
        for key, setting in section.items():
            file = choose(list(files))
            files[file].setdefault(name, {})[key] = "../" * file.count("/") + setting if key == "path" else setting
    for file, written in files.items():
        Path(file).parent.mkdir(parents=True)
        Path(file).write_text(toml(written))
    spread = evaluate("a/own.toml", as_of=DAY).to_dict()
    assert_no_difference(spread)
    same(figures(spread), figures(whole))


@SEEDS
def test_a_slice_differs_from_its_copy_by_0(seed):
    case = draw(seed)
    if case.sections.get("model", {}).get("top"):  # ties at the cut-off go by id
        case = replace(case, sections=case.sections | {"model": {"score": "p"}})
    copy = case.rows.with_columns(pl.col("id") + 10**6, copy=pl.lit("second"))
    both = pl.concat([case.rows.with_columns(copy=pl.lit("first")), copy])
    case = replace(case, gate={"metric": case.gate["metric"], "by": "copy"})
    for versus in ({"copy": "First"}, "best"):
        assert_no_difference(case.run(case.against(versus), both))


@SEEDS
def test_periods_that_are_well_within_a_limit_add_up_to_no_breach_and_the_reverse(seed):
    case = draw(seed)
    if "period" not in case.data or case.metric.shape == "none" or case.metric.grows_with_rows:
        case = replace(
            case,
            rows=case.rows.with_columns(at=DAY - pl.duration(days=7 + pl.col("id") % 14)),
            data=case.data | {"time": "at", "period": "1w"},
            gate=case.gate | {"metric": "mine"},
        )
    for most, status in ((1e6, "pass"), (-1e6, "fail")):
        limits = {"worse_by_at_most": 1e6} if most > 0 else {"worse_by_at_most": None, "better_by_at_least": 1e6}
        limits = limits if case.metric.direction else {"min": None, "max": most}
        result = case.run(case.against("reference", judge="sequential", **limits))
        assert result["status"] == status, result["reason"]


@SEEDS
def test_a_figure_that_needs_no_labels_is_the_same_without_them(seed):
    case = draw(seed)
    champion = {"score": "old"} if seed % 3 == 0 else {"prediction": "old"}
    name = ("positive_rate", "flip_rate", "rows")[seed % 3]
    case = replace(case, sections=case.sections | {"champion": champion}, gate=case.gate | {"metric": name})
    gate, unlabelled = case.gate | {"min": 0}, without(case.rows, "every label")
    waiting = case.sections | {"labels": case.sections.get("labels", {}) | {"first_due": "2027-01-01"}}
    unnamed = replace(case, data=case.data | {"label": None}, sections=case.sections | {"labels": None})
    unnamed = replace(unnamed, rows=case.rows.drop("y"), labels_apart=False)
    results = [case.run(gate, unlabelled), replace(case, sections=waiting).run(gate, unlabelled), unnamed.run(gate)]
    expected = {key: figure for key, figure in figures(case.run(gate)).items() if key[0] == name}
    for result in results:
        assert result["status"] == "pass"
        same({key: figure for key, figure in figures(result).items() if key[0] == name}, expected)
    if name != "flip_rate":  # the reference has no champion
        assert_no_difference(unnamed.run(unnamed.against("reference")))


@pytest.mark.parametrize("seed", range(12))
def test_filtering_a_shared_table_is_as_reading_a_table_of_ones_own(seed):
    case = draw(seed)
    if seed % 2 and not case.labels_apart:
        case = replace(case, data=case.data | {"id": []})
    own = case.rows.with_columns(model=pl.lit("ours"))
    # The same ids, with other labels and with numbers that are no probabilities.
    others = own.with_columns(pl.col(pl.Float64) + 7, model=pl.lit("theirs")).with_columns(pl.col("y").reverse())
    shared = pl.concat([others.head(700), own, others.tail(500)]).sort("id", maintain_order=True)
    picked = {"filter": "model == 'ours'"}
    sections = case.sections | ({"labels": case.sections.get("labels", {}) | picked} if case.labels_apart else {})
    gate = case.against("reference")
    result = replace(case, rows=shared, data=case.data | picked, sections=sections).run(gate)
    assert_no_difference(result)
    same(figures(result), figures(replace(case, rows=own.sort("id")).run(gate)))


def without(rows, what):
    """Less evidence. The slice `pro` is the one that loses it, where only one does."""
    is_pro = pl.col("tier") == "pro"
    return {
        "every label": rows.with_columns(y=pl.when(False).then("y")),
        "most rows": rows.head(20),
        "every row": rows.clear(),
        "the labels of a slice": rows.with_columns(y=pl.when(~is_pro).then("y")),
        "a slice": rows.filter(~is_pro),
        "a column": rows.drop("y"),
    }[what]


@SEEDS
def test_taking_evidence_away_never_turns_a_breach_into_a_pass(seed):
    case = draw(seed)
    if not (case.metric.direction and case.metric.needs_labels):
        case = replace(case, gate=case.gate | {"metric": "mae" if seed % 3 == 2 else "accuracy"})
    versus = ("reference", "previous")[seed % 2]
    stored = record(case.run(case.against("previous")))
    # The same rows cannot be better than themselves.
    gate = case.against(versus, worse_by_at_most=None, better_by_at_least=1e9)
    assert case.run(gate)["status"] == "fail"
    for what in ("every label", "most rows", "every row", "the labels of a slice", "a slice"):
        assert case.run(gate, without(case.rows, what))["status"] in ("fail", "invalid"), what
    if versus == "reference":
        for what in ("every label", "most rows", "every row", "a slice", "a column"):
            assert case.run(gate, reference=without(case.rows, what))["status"] in ("fail", "invalid"), what
        return
    shutil.copytree(stored.parent, "whole")
    for damage in ("", "{}", Path("whole/result.json").read_text()[:500]):
        stored.write_text(damage)
        assert case.run(gate)["status"] == "fail"
    stored.unlink()
    assert case.run(gate)["status"] == "fail"
