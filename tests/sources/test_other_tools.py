"""What other tools write, and a careless reader would take for something else."""

import datetime
import json
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import parquet

from evalsteps import ConfigError
from evalsteps.sources.sql import others

from helpers import binary, cells, complaint, judged, value

ROWS = {"y": [1, 1, 0, 0], "p": [0.7, 0.3, 0.6, 0.1]}


@pytest.mark.parametrize("values", [4, 15])
def test_a_trip_through_32_bits_and_an_unnamed_index_are_no_drift(values):
    then = binary(2000).select("y", "p", rate=(pl.int_range(pl.len()) % values + 1) / 10).to_pandas()
    then.sample(frac=1, random_state=0).to_parquet("then.parquet")
    now = then.assign(rate=then["rate"].astype("float32").astype("float64"))
    gates = [{"metric": "psi[*]", "max": 1e-9}, {"metric": "unseen[rate]", "max": 0}]
    assert judged(now, reference={"path": "then.parquet"}, gates=gates)["status"] == "pass"


def test_an_interval_and_a_wide_decimal_stop_no_file():
    rows = pl.DataFrame(ROWS)  # noqa: F841
    duckdb.sql("COPY (SELECT *, INTERVAL 3 DAY AS tenure FROM rows) TO 'a.parquet'")
    assert value(judged("a.parquet"), "roc_auc") == 0.75
    assert "tenure: an INTERVAL" in complaint(judged("a.parquet", {"weight": "tenure"}))
    table = pa.table(ROWS | {"fee": pa.array([Decimal("9.5")] * 4, pa.decimal256(76, 38))})
    parquet.write_table(table, "b.parquet")
    assert [value(judged(each, costs={"fn": "fee"}), "cost") for each in (table, "b.parquet")] == [9.5] * 2


def test_a_float16_meets_the_threshold_that_it_prints_as():
    scores = np.array([0.9, 0.3, 0.6, 0.1], np.float16)
    assert value(judged({"y": ROWS["y"], "p": scores}, model={"score": "p", "threshold": 0.9}), "tp") == 1


@pytest.mark.parametrize("dtype", ["string[pyarrow]", "category", "object"])
def test_the_values_of_a_pandas_column(dtype):
    labels = pd.Series(["yes", "yes", "no", "no"], dtype=dtype).values
    assert value(judged({"y": labels, "p": ROWS["p"]}, {"positive": "yes"}), "roc_auc") == 0.75


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("a.arff", "% Weka\n@RELATION churn\n@attribute y {0,1}\n@data\n1\n", "ARFF"),
        ("a.csv", "y,p\n1,[0.9]\n", "p[0]"),
        ("a.jsonl", '{"y": 1, "out": {"p": 0.9}}', "no column 'p'"),
    ],
)
def test_what_cannot_be_read_is_named(name, content, says):
    Path(name).write_text(content)
    assert says in complaint(judged(name))


def test_a_field_of_a_nested_record_is_explained():
    assert "flatten" in complaint(judged({"y": [1], "out": [{"p": 0.9}]}, model={"score": "out.p"}))


def test_pythons_json_may_hold_nan():
    Path("a.jsonl").write_text('{"y": NaN, "p": 0.1, "g": "NaNa"}\n{"y": 1, "p": 0.9, "g": "NaNa", "x": -Infinity}\n')
    result = judged("a.jsonl", {"min_label_coverage": 0.5, "slices": ["g"]})
    assert value(result, "label_coverage", g="NaNa") == 0.5


def test_one_column_is_not_split_at_its_spaces():
    Path("a.csv").write_text("Tier\n" + "Tier 1\nTier 2\n" * 20)
    result = judged("a.csv", {"label": None, "slices": ["Tier"]}, task="multiclass", model={"prediction": "Tier"})
    assert value(result, "rows", Tier="Tier 2") == 20


def test_dates_are_ordered_only_where_their_spelling_has_their_order():
    rows = pl.DataFrame(ROWS | {"at": [datetime.date(2026, month, 31) for month in (1, 1, 3, 3)]})
    assert value(judged(rows, {"filter": "at >= '2026-03-01'"}), "rows") == 2
    for spelt in (pl.col("at").dt.strftime("%d.%m.%Y"), pl.col("at").dt.epoch("s")):
        assert "written as 2026-03-01" in complaint(judged(rows.with_columns(spelt), {"filter": "at >= '2026-03-01'"}))
    with pytest.raises(ConfigError, match="ordered as text"):
        judged(rows, {"filter": "at >= '01.03.2026'"})


@pytest.mark.parametrize(("time", "works"), [("day", True), ("unix", False), ("date(unix, 'unixepoch')", True)])
def test_a_reference_is_not_cut_by_a_date_that_selects_nothing(time, works, monkeypatch):
    with closing(sqlite3.connect("w.db")) as database, database:
        database.execute("CREATE TABLE t AS SELECT 1 y, 0.9 p, '2026-01-05' day UNION SELECT 1, 0.1, '2026-03-05'")
        database.execute("CREATE VIEW v AS SELECT *, CAST(strftime('%s', day) AS INT) unix FROM t")
    monkeypatch.setenv("W", "sqlite:///w.db")
    data = {"url_env": "W", "query": "SELECT * FROM v", "time": "day", "window": "28d"}
    reference = {"url_env": "W", "query": f"SELECT y, p FROM v WHERE {time} < :window_start"}
    gates = [{"metric": "positive_rate", "versus": "reference", "min": -0.5, "min_rows": 1}]
    result = judged(None, data, datetime.date(2026, 3, 5), reference=reference, gates=gates)
    assert result["gates"][0]["other_value"] == 1 if works else "Unix time" in complaint(result)


def test_a_duckdb_file_that_is_open_is_read_and_a_pivot_explained(monkeypatch):
    monkeypatch.setenv("W", "duckdb:///w.duckdb")
    with duckdb.connect("w.duckdb") as own:
        own.execute("CREATE TABLE t AS SELECT unnest(?) AS y, unnest(?) AS p", list(ROWS.values()))
        assert value(judged(None, {"url_env": "W", "query": "SELECT * FROM t"}), "roc_auc") == 0.75
        with pytest.raises(ConfigError, match="PIVOT in it must list"):
            judged(None, {"url_env": "W", "query": "SELECT * FROM (PIVOT t ON y USING first(p))"})
        own.execute("DROP TABLE t")


def test_a_drivers_narrow_floats_and_times_without_their_zone():
    described = [("a", "Nullable(Float32)"), ("b", "float"), ("c", "Float64"), ("d", "DateTime('UTC')")]
    convert = others._converters(described, "clickhousedb")
    assert convert.keys() == {0, 1, 3}
    assert convert[0]([float(np.float32(0.7)), None]).to_list() == [0.7, None]
    assert convert[1]([0.123456789012]).to_list() == [0.123456789012]
    assert convert[3]([datetime.datetime(2026, 3, 1, 23)]).dt.convert_time_zone("Asia/Tokyo").dt.day().item() == 2


def test_files_that_a_stream_never_committed_or_hive_has_superseded():
    Path("stream/_spark_metadata").mkdir(parents=True)
    cells(tp=3).write_parquet("stream/part 0.parquet")
    Path("stream/_spark_metadata/0").write_text("v1\n" + json.dumps({"path": "s3://moved/part%200.parquet"}))
    assert value(judged("stream"), "rows") == 3
    cells(tp=3).write_parquet("stream/part-1.parquet")
    assert "never committed ('part-1.parquet')" in complaint(judged("stream"))
    for folder in ("base_0000002", "delta_0000001_0000001_0000"):
        cells(tp=3).write_parquet(f"hive/{folder}/a.parquet", mkdir=True)
    assert "supersede" in complaint(judged("hive"))


@pytest.mark.parametrize("is_given_values", [False, True])
def test_a_formula_counts_only_if_it_was_calculated(is_given_values):
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["y", "p", "fee"])
        for at, (y, p) in enumerate(zip(*ROWS.values(), strict=True), 1):
            sheet.write_row(at, 0, [y, p])
            sheet.write_formula(at, 2, f"=A{at + 1}*9", None, 9 * y * is_given_values)
    assert value(judged("a.xlsx"), "roc_auc") == 0.75
    result = judged("a.xlsx", costs={"fn": "fee"})
    assert value(result, "cost") == 9 if is_given_values else "NOT CALCULATED" in complaint(result)
