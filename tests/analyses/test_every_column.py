"""[drift], missing, unseen, and gates on every column."""

import datetime
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.stats import binomtest

from evalsteps import ConfigError, evaluate
from evalsteps.alerts.signature import signature_of
from evalsteps.cli.listings import show_history
from evalsteps.reports.files import write_reports
from evalsteps.support.storage import Folder
from evalsteps.table.features import survey

from helpers import binary, complaint, figures, notes, record, row, same, settings, value, write_audit

BEFORE = binary(2000, seed=1, digits=6)
NOW = binary(1500, digits=6)
AT = pl.int_range(pl.len())
PSI, MISSING, UNSEEN = ({"metric": f"{name}[*]", "max": 0.1} for name in ("psi", "missing", "unseen"))
COLUMNS = ["tier", "fee", "w", "p", "old"]


def result_of(now, *gates, before=BEFORE, data=None, as_of=None, **sections):
    config = settings({"id": "id"} | (data or {}), gates=list(gates), **sections)
    return evaluate(config, now, reference=before, as_of=as_of)


def watched(now, *gates, **options):
    return result_of(now, *gates, **options).to_dict()


def by_metric(result):
    return {each["metric"]: each["status"] for each in result["gates"]}


def columns_of(result):
    return [each["column"] for each in result["gates"]]


def test_all_is_the_references_columns_but_for_id_time_label_and_weight():
    day = datetime.date(2026, 1, 1)
    now, before = (each.with_columns(at=day) for each in (NOW.with_columns(extra=1), BEFORE.rename({"y": "truth"})))
    data = {"time": "at", "weight": "w"}
    result = watched(now, PSI, before=before, data=data, as_of=day, reference={"label": "truth"})
    assert by_metric(result) == {f"psi[{name}]": "pass" for name in ("tier", "fee", "p", "old")}
    assert {each["name"] for each in result["gates"]} == {"psi[*] <= 0.1"}


def test_a_star_gives_what_a_gate_on_each_column_gives(shrink, monkeypatch):
    now = NOW.with_columns(pl.col("fee") * 1.5, pl.col("tier").replace("pro", "gold"))
    each = watched(now, *({"metric": f"psi[{name}]", "max": 0.1} for name in COLUMNS))
    whole = watched(now, PSI)
    assert [(g["metric"], g["value"], g["status"]) for g in whole["gates"]] == [
        (g["metric"], g["value"], g["status"]) for g in each["gates"]
    ]
    shrink()
    monkeypatch.setattr(survey, "VALUES_AT_ONCE", 4000)
    in_parts = figures(watched(now.reverse(), PSI, before=BEFORE.reverse()))
    same(*({key: figure for key, figure in each.items() if "[" in key[0]} for each in (in_parts, figures(whole))))


@pytest.mark.parametrize("source", ["csv", "parquet", "jsonl", "sqlite", "folder", "lazy", "dict", "stream"])
def test_the_reference_may_be_any_source(source, monkeypatch):
    given, section = None, {"path": f"before.{source}"}
    if source == "sqlite":
        with closing(sqlite3.connect("before.db")) as database, database:
            database.execute(f"CREATE TABLE t ({', '.join(BEFORE.columns)})")
            database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * BEFORE.width)})", BEFORE.rows())
        monkeypatch.setenv("BEFORE", "sqlite:///before.db")
        section = {"url_env": "BEFORE", "query": "SELECT * FROM t"}
    elif source == "folder":
        Path("before.folder").mkdir()
        BEFORE.head(900).write_csv("before.folder/a.csv")
        BEFORE.tail(-900).write_parquet("before.folder/b.parquet")
    elif source in ("csv", "parquet", "jsonl"):
        getattr(BEFORE, "write_ndjson" if source == "jsonl" else f"write_{source}")(section["path"])
    else:
        given = {"lazy": BEFORE.lazy(), "dict": BEFORE.to_dict(as_series=False), "stream": OneStream(BEFORE)}[source]
        section = {}
    result, expected = watched(NOW, PSI, before=given, reference=section), watched(NOW, PSI)
    assert columns_of(result) == COLUMNS
    assert [each["value"] for each in result["gates"]] == approx([each["value"] for each in expected["gates"]])


class OneStream:
    def __init__(self, frame):
        self.frames = [frame]

    def __arrow_c_stream__(self, requested_schema=None):
        return self.frames.pop().__arrow_c_stream__(requested_schema)


def test_shares_are_counted_and_have_wilsons_interval():
    now = NOW.with_columns(
        fee=pl.when(AT < 30).then(-1).when(AT < 45).then(1e6).when(AT >= 145).then("fee"),
        tier=pl.when(AT < 60).then(pl.lit("gold")).when(AT < 70).then(pl.lit(" ")).otherwise("tier"),
    )
    result = watched(now, drift={})
    for name, count in {"unseen[fee]": 45, "missing[fee]": 100, "unseen[tier]": 60, "missing[tier]": 10}.items():
        found, interval = row(result, name), binomtest(count, 1500).proportion_ci(method="wilson")
        assert (found["value"], found["low"], found["high"]) == approx((count / 1500, *interval))


def test_infinity_is_unseen_only_where_the_reference_has_none():
    endless = BEFORE.with_columns(fee=pl.when(AT < 100).then(np.inf).otherwise("fee"))
    assert value(watched(endless, drift={}), "unseen[fee]") == 0.05
    assert value(watched(endless, before=endless, drift={}), "unseen[fee]") == 0


def test_weights_count_and_clusters_widen_the_interval():
    now = NOW.with_columns(shop=AT // 30, fee=pl.when(AT >= 300).then("fee"))
    weighted = watched(now, MISSING, data={"weight": "w"})
    assert value(weighted, "missing[fee]") == approx(now["w"][:300].sum() / now["w"].sum())
    plain, clustered = (row(watched(now, MISSING, data=data), "missing[fee]") for data in ({}, {"cluster": "shop"}))
    assert clustered["high"] - clustered["low"] > 4 * (plain["high"] - plain["low"])


def test_optimistic_gates_share_their_false_alarms_among_the_columns():
    result = watched(NOW, MISSING | {"judge": "optimistic"})
    assert [each["confidence"] for each in result["gates"]] == approx([0.99] * 5)


def test_a_vanished_column_is_all_missing_and_passes_nothing_else():
    sparse = BEFORE.with_columns(z=pl.when(AT < 2).then(1))
    result = watched(NOW.drop("tier"), PSI, MISSING, UNSEEN, before=sparse)
    assert (value(result, "missing[tier]"), value(result, "missing[z]")) == (1, 1)
    assert value(result, "psi[z]") < 0.1
    found = by_metric(result)
    assert [found[name] for name in ("psi[tier]", "psi[z]", "unseen[z]")] == ["fail", "undefined", "undefined"]
    assert "'tier', 'z'" in notes(result)["column_vanished"]


def test_a_column_that_something_else_needs_may_not_vanish():
    assert "no column 'tier'" in complaint(watched(NOW.drop("tier"), PSI, data={"slices": ["tier"]}))
    assert "no column 'tier'" in complaint(watched(NOW.drop("tier"), {"metric": "psi[tier]", "max": 1}))


def with_unbinnable(rows):
    text = pl.format("note {}", AT)
    return rows.with_columns(text=text, tags=pl.concat_list("w"), user_id=AT * 7, blank=None, cents=AT * 7)


def test_what_cannot_be_binned_is_left_out_with_a_note():
    result = watched(with_unbinnable(NOW), PSI, before=with_unbinnable(BEFORE))
    assert columns_of(result) == [*COLUMNS, "cents"]
    said = " ".join(note["message"] for note in result["notes"] if note["code"] == "drift_left_out")
    for name in ("text", "tags", "user_id", "blank"):
        assert repr(name) in said and f"psi[{name}]" not in json.dumps([result["metrics"], result["definitions"]])


@pytest.mark.parametrize("gate", [PSI, MISSING, UNSEEN], ids=str)
@pytest.mark.parametrize("column", ["text", "user_id"])
def test_free_text_that_vanishes_passes_no_gate_on_every_column(gate, column):
    result = watched(with_unbinnable(NOW).drop(column), gate, before=with_unbinnable(BEFORE))
    assert {each["column"] for each in result["gates"] if each["status"] != "pass"} >= {column}
    assert result["status"] == "fail"


def test_free_text_that_empties_or_collapses_is_seen():
    def status(gate, text):
        now = with_unbinnable(NOW).with_columns(text=text)
        return by_metric(watched(now, gate, before=with_unbinnable(BEFORE)))[gate["metric"].replace("*", "text")]

    assert status(MISSING, pl.col("text")) == "pass"
    assert status(MISSING, pl.when(AT % 3 > 0).then("text")) == "fail"
    assert status(PSI, pl.lit("unknown")) == "fail"


def test_numbers_among_many_equal_words_are_numbers():
    def with_income(rows, factor):
        return rows.with_columns(income=pl.when(AT % 5 < 2).then(pl.lit("unknown")).otherwise(AT % 1000 * factor + 0.5))

    for factor, status in ((1, "pass"), (10, "fail")):
        assert by_metric(watched(with_income(NOW, factor), PSI, before=with_income(NOW, 1)))["psi[income]"] == status


def test_an_infinity_in_the_reference_is_one_value_and_no_range():
    before, now = pl.DataFrame({"x": [np.inf, *range(99)]}), pl.DataFrame({"x": [np.inf, -np.inf, 5.0, 1e9] * 25})
    config = {"model": {"score": "x", "score_kind": "rank"}, "gates": [{"metric": "unseen[y]", "max": 0}]}
    now, before = (each.rename({"x": "y"}).with_columns(x=0.5) for each in (now, before))
    assert value(evaluate(config, now, reference=before).to_dict(), "unseen[y]") == 0.5


@pytest.mark.parametrize("thin", ["data", "reference"])
def test_a_drift_gate_obeys_the_min_rows_that_it_states(thin):
    few = pl.when(AT < 3).then(pl.lit("isle")).otherwise("tier")
    many = pl.when(AT < 300).then(pl.lit("isle")).otherwise("tier")
    now, before = (
        NOW.with_columns(tier=few if thin == "data" else many),
        BEFORE.with_columns(tier=many if thin == "data" else few),
    )
    for stated, status in (({}, "fail"), ({"min_rows": 100}, "skipped")):
        result = watched(now, {"metric": "psi[fee]", "by": "tier", "max": 0.5} | stated, before=before)
        assert [each["status"] for each in result["gates"] if each["slice"] == {"tier": "isle"}] == [status]


def test_a_report_is_written_where_no_row_has_weight():
    result = result_of(NOW.with_columns(w=0), PSI, data={"weight": "w"})
    result.write("out")
    assert not result.passed and Path("out/report.html").exists()


def test_a_named_column_is_never_left_out():
    now, before = with_unbinnable(NOW), with_unbinnable(BEFORE)
    listed = watched(now, PSI, before=before, drift={"columns": ["text", "user_id", "blank"]})
    assert columns_of(listed) == ["text", "user_id", "blank"] and by_metric(listed)["psi[blank]"] == "undefined"
    gated = watched(now, PSI, {"metric": "missing[text]", "max": 0}, before=before)
    assert by_metric(gated)["missing[text]"] == "pass" and "psi[text]" not in by_metric(gated)
    assert "tags" in complaint(watched(now, PSI, before=before, drift={"columns": ["tags"]}))


def test_a_flood_of_new_values_or_words_is_drift_and_no_fault():
    now = binary(12_000).with_columns(
        tier=pl.format("t{}", AT), fee=pl.when(AT < 3000).then(pl.lit("?")).otherwise("fee")
    )
    result = watched(now, PSI)
    assert (value(result, "unseen[tier]"), value(result, "unseen[fee]")) == (1, 0.25)
    assert by_metric(result)["psi[tier]"] == by_metric(result)["psi[fee]"] == "fail"


def test_codes_are_categories_where_the_config_says_so():
    now, before = NOW.with_columns(zip=AT % 40), BEFORE.with_columns(zip=AT % 20 * 2)
    assert value(watched(now, before=before, drift={}), "unseen[zip]") == approx((now["zip"] > 38).mean())
    assert value(watched(now, before=before, drift={"categorical": ["zip"]}), "unseen[zip]") == 0.5


def test_a_star_that_finds_no_column_never_passes():
    assert by_metric(watched(NOW, PSI, before=BEFORE.select("id", "y"))) == {"psi[*]": "undefined"}
    assert by_metric(watched(NOW, MISSING, drift={"ignore": COLUMNS})) == {"missing[*]": "undefined"}


def test_names_that_the_reference_lacks_are_pointed_out():
    assert "Did you mean 'tier'" in notes(watched(NOW, PSI, drift={"ignore": ["teir"]}))["unknown_drift_column"]
    assert complaint(watched(NOW, PSI, drift={"columns": ["teir"]})).startswith("reference: there is no column 'teir'")


@pytest.mark.parametrize(
    "sections",
    [{"drift": {}}, {"gates": [MISSING]}, {"gates": [{"metric": "unseen[p]", "max": 0}]}],
)
def test_a_reference_is_asked_for(sections):
    with pytest.raises(ConfigError, match=r"needs a \[reference\]"):
        evaluate(settings(**sections), NOW)


def test_missing_of_a_named_column_needs_no_reference():
    now = NOW.with_columns(z=pl.when(AT < 150).then(pl.lit("NA")).otherwise("fee"))
    result = watched(now, {"metric": "missing[z]", "max": 0.2}, {"metric": "missing[gone]", "max": 0.2}, before=None)
    assert [(each["value"], each["status"]) for each in result["gates"]] == [(0.1, "pass"), (1, "fail")]


def test_missing_is_held_against_the_reference_and_between_slices():
    before = BEFORE.drop("y").with_columns(fee=pl.when(AT >= 600).then("fee"))
    now = NOW.with_columns(fee=pl.when(AT >= 450).then("fee"), old=pl.when(pl.col("tier") != "pro").then("old"))
    for versus in ({"versus": "reference"}, {"versus": "overall", "by": "tier", "judge": "optimistic"}):
        result = watched(now, {"metric": "missing[*]", "worse_by_at_most": 0.05, **versus}, before=before)
        assert {each["metric"] for each in result["gates"] if each["status"] != "pass"} == {"missing[old]"}


def test_a_column_that_empties_is_found_by_period_and_since_when_without_labels():
    monday = datetime.date(2026, 1, 5)
    now = NOW.drop("y").with_columns(at=monday + pl.duration(weeks=AT // 250))
    now = now.with_columns(fee=pl.when((AT < 1000) | (AT % 2 == 0)).then("fee"))
    options = {"data": {"label": None, "time": "at", "period": "1w"}, "as_of": monday + datetime.timedelta(41)}
    options["reference"] = {"label": "y"}
    weekly = watched(now, MISSING | {"by": "period"}, **options)["gates"]
    assert [(each["column"], each["slice"]["period"]) for each in weekly if each["status"] != "pass"] == [
        ("fee", "2026-02-02"),
        ("fee", "2026-02-09"),
    ]
    added_up = watched(now, MISSING | {"judge": "sequential"}, **options)["gates"]
    assert [(each["column"], each["since"]) for each in added_up if each["status"] != "pass"] == [("fee", "2026-02-02")]


def test_each_column_is_compared_with_its_own_last_good_run():
    Path("history").mkdir()
    gate = {"metric": "missing[*]", "versus": "previous", "worse_by_at_most": 0.05}

    def run(**empty):
        now = NOW.with_columns(pl.when(rows <= AT).then(name) for name, rows in empty.items())
        result = watched(now, gate, name="m", history={"path": "history"})
        record(result)
        return result

    first = run()
    assert set(by_metric(first).values()) == {"skipped"} and "5 columns" in notes(first)["nothing_to_compare"]
    run(fee=600, old=300, tier=60)
    third = by_metric(run(fee=600, old=300, tier=120))
    assert [third[f"missing[{name}]"] for name in ("fee", "old", "tier")] == ["fail", "fail", "pass"]


def test_the_signature_changes_when_another_column_breaches():
    def signature(*shifted):
        return signature_of(result_of(NOW.with_columns(pl.col(name) + 90 for name in shifted), PSI))

    assert len({signature(), signature("fee"), signature("w"), signature("fee", "w")}) == 4


def wide(rows, shifted=0):
    random = np.random.default_rng(rows.height)
    return rows.with_columns(
        pl.Series(f"x{at}", random.normal(at / 10 if at >= 50 - shifted else 0, 1, rows.height)) for at in range(50)
    )


def test_fifty_columns_stay_readable_and_the_worst_lead():
    result = result_of(wide(NOW, shifted=20), PSI, MISSING, before=wide(BEFORE))
    assert len(result.gates) == 110 and len(result.causes) == 3
    assert "18 more columns" in result.causes[-1]
    files = {name: content.decode() for name, content in write_reports(result, None).items()}
    assert "holds in 55 of 55 columns" in files["summary.md"] and len(files["summary.md"].splitlines()) < 45
    section = files["report.html"].split('id="drift"')[1]
    places = {at: section.index(f">x{at}<") for at in range(50)}
    assert max(places[at] for at in range(30, 50)) < min(places[at] for at in range(30))
    assert "psi[*] &lt;= 0.1: x49" in files["junit.xml"]


def test_history_names_every_breached_gate(tmp_path, capsys):
    gates = [{"metric": name, "min": 0.99} for name in ("recall", "precision", "f1", "accuracy")] + [PSI]
    BEFORE.write_csv("before.csv")
    now = NOW.with_columns(pl.col("fee", "w") + 90)
    sections = {"name": "m", "history": {"path": "history"}, "reference": {"path": "before.csv"}, "gates": gates}
    config = write_audit(tmp_path, now, {"id": "id"}, **sections)
    record(evaluate(config).to_dict())
    show_history(config, as_json=False, last=None)
    line = capsys.readouterr().out.splitlines()[-1]
    assert all(text in line for text in ("accuracy >= 0.99", "psi[*] <= 0.1 in", "'fee'", "'w'"))


def test_more_columns_than_are_read_at_once_have_the_figures_that_each_has_alone():
    random = np.random.default_rng(0)
    now, before = (
        rows.with_columns(pl.Series(f"x{at}", random.normal(shift * at, 1, len(rows))) for at in range(23))
        for rows, shift in ((NOW, 0.02), (BEFORE, 0))
    )

    def psi_of(*columns):
        config = settings({"weight": "w"}, drift={"columns": list(columns)}, reference={})
        result = evaluate(config, now, reference=before).to_dict()
        return {column: value(result, f"psi[{column}]") for column in columns}

    together = psi_of(*(f"x{at}" for at in range(23)))
    assert [together[name] for name in ("x0", "x17", "x9")] == [psi_of(name)[name] for name in ("x0", "x17", "x9")]


def test_drift_leaves_out_slices_that_are_too_many_unless_a_gate_has_them(monkeypatch):
    monkeypatch.setattr("evalsteps.analyses.drift.affordable._MOST_OTHER_CELLS", 3000)

    def run(**gate):
        config = settings({"slices": ["tier", "fee"]}, gates=[{"metric": "psi[p]", "max": 9} | gate], reference={})
        result = evaluate(config, NOW, reference=BEFORE).to_dict()
        return {name for each in result["metrics"] if each["metric"] == "psi[p]" for name in each["slice"]}, result

    sliced_by, result = run()
    assert sliced_by == {"tier"} and "'fee'" in notes(result)["drift_left_out"]
    assert run(by="fee")[0] == {"tier", "fee"}
    monkeypatch.setattr("evalsteps.analyses.drift.affordable.MOST_GATED_CELLS", 1000)
    with pytest.raises(ConfigError, match="1,000 combinations, the limit"):
        run(by="fee")


def test_a_gate_on_every_column_lists_the_history_once(monkeypatch):
    gate = {"metric": "psi[*]", "versus": "previous", "worse_by_at_most": 0.1}
    config = settings(name="m", history={"path": "history"}, gates=[gate], reference={})
    Path("history").mkdir()
    record(evaluate(config, NOW, reference=BEFORE).to_dict())
    listings, runs = [], Folder.runs
    monkeypatch.setattr(Folder, "runs", lambda store: listings.append(store) or runs(store))
    assert [each.status for each in evaluate(config, NOW, reference=BEFORE).gates][:3] == ["pass"] * 3
    assert len(listings) == 1
