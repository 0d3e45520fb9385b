"""Laws that hold where features meet, swept over the cases of tests/cases.py."""

import math
import random
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import duckdb
import polars as pl

from evalsteps import evaluate

from cases import DAY, SEEDS, draw, seeds
from helpers import figures, record, same, settings, toml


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


@seeds(4)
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


@seeds(6)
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


@seeds(6)
def test_periods_that_are_well_within_a_limit_add_up_to_no_breach_and_the_reverse(seed):
    case = draw(seed)
    if "period" not in case.data or case.metric.shape == "none" or case.metric.grows_with_rows:
        case = replace(
            case,
            rows=case.rows.with_columns(at=DAY - pl.duration(days=7 + pl.col("id") % 14)),
            data=case.data | {"time": "at", "period": "1w"},
            gate=case.gate | {"metric": "mine"},
        )
    for most, status in ((case.far, "pass"), (-case.far, "fail")):
        limits = {"worse_by_at_most": most} if most > 0 else {"worse_by_at_most": None, "better_by_at_least": -most}
        limits = limits if case.metric.direction else {"min": None, "max": most}
        result = case.run(case.against("reference", judge="sequential", **limits))
        assert result["status"] == status, result["gates"]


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

    def of_its_rows(result):
        """The windows differ, and so do the periods in which they have no rows."""
        return figures({"metrics": [each for each in result["metrics"] if each["metric"] == name and each["rows"]]})

    expected = of_its_rows(case.run(gate))
    for result in results:
        assert result["status"] == "pass"
        same(of_its_rows(result), expected)
    if name != "flip_rate":  # the reference has no champion
        assert_no_difference(unnamed.run(unnamed.against("reference")))


@seeds(6)
def test_pruning_changes_no_figure(seed):
    """The folders are named by the hour in UTC, and the days are Tokyo's."""
    case = replace(draw(seed), formats=("parquet",) * 3)
    hours = pl.lit(DAY).cast(pl.Datetime) - pl.duration(hours=pl.col("id") % 50 * 17 - 100)
    rows = case.rows.with_columns(at=hours.dt.to_string("%FT%TZ"), model=pl.col("id") // 50 % 2)
    data = {"time": "at", "window": "14d", "timezone": "Asia/Tokyo", "filter": "model == 1"}
    case = replace(case, rows=rows, data=case.data | data)
    whole = case.run({"metric": case.gate["metric"], "by": "tier", "min": -1e9})
    pl.read_parquet("now.parquet").write_parquet("folders", partition_by=["at", "model"])
    pruned = evaluate(whole["config"], "folders", as_of=DAY).to_dict()
    assert len(pruned["inputs"]) < 50  # of 100 folders, half of which pass the filter
    assert [each["status"] for each in pruned["gates"]] == [each["status"] for each in whole["gates"]]
    same(figures(pruned), figures(whole))


@seeds(6)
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


@seeds(6)
def test_taking_evidence_away_never_turns_a_breach_into_a_pass(seed):
    case = draw(seed)
    if not (case.metric.direction and case.metric.needs_labels):
        case = replace(case, gate=case.gate | {"metric": "mae" if seed % 3 == 2 else "accuracy"})
    versus = ("reference", "previous")[seed % 2]
    stored = record(case.run(case.against("previous")))
    # The same rows cannot be better than themselves.
    gate = case.against(versus, worse_by_at_most=None, better_by_at_least=case.far)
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
