import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from evalsteps import ConfigError, RunError
from evalsteps.sources.sql.cells import _as_text
from evalsteps.support.errors import TransientError

from helpers import complaint, judged, value
from warehouses import on

UUID = "123e4567-e89b-12d3-a456-426614174000"


def slices(result, column):
    assert result["metrics"], result["problems"]
    return {each["slice"][column] for each in result["metrics"] if column in each["slice"]}


@on("mariadb")
def test_mariadb(warehouse):
    warehouse.run("""
        CREATE TABLE {t} (id BINARY(2), y BIT(1), p DECIMAL(4, 3), f FLOAT, flag TINYINT(1), big BIGINT UNSIGNED,
            bits BIT(16), day DATE, at DATETIME, u UUID, tier ENUM('a', 'b'), list JSON, fee DECIMAL(50, 10))
    """)
    warehouse.run(f"""
        INSERT INTO {{t}} VALUES
        (x'ff00', 1, 0.7, 0.7, 1, 18446744073709551615, 256, '2026-03-01', '2026-03-01 10:00', '{UUID}',
            'b', '[0.3, 0.7]', 1.234),
        (x'ff01', 0, 0.1, 0.1, 0, 18446744073709551614, 0, '0000-00-00', NULL, NULL, 'a', '[0.9, 0.1]', 0)
    """)
    expected = {
        "flag": {"0", "1"},
        "big": {"18446744073709551615", "18446744073709551614"},
        "bits": {"256", "0"},
        "day": {"2026-03-01", "0000-00-00"},
        "u": {UUID, None},
        "tier": {"a", "b"},
    }
    for score in ("p", "f", "list[1]"):
        model, data = {"score": score, "threshold": 0.7}, {"id": "id", "slices": list(expected)}
        result = warehouse.judged("SELECT * FROM {t}", data, model=model, costs={"tp": "fee"})
        assert {name: slices(result, name) for name in expected} == expected
        assert (value(result, "tp"), value(result, "tn"), value(result, "cost")) == (1, 1, approx(1.234))
    assert "0000-00-00" in complaint(warehouse.judged("SELECT * FROM {t}", {"time": "day"}))


@on("mariadb")
@pytest.mark.parametrize("zone", ["%2B00:00", "%2B05:30", "-08:00"])
def test_a_timestamp_of_mariadb_is_an_instant_and_a_datetime_is_not(warehouse, monkeypatch, zone):
    warehouse.run("CREATE TABLE {t} (instant TIMESTAMP, clock DATETIME)")
    warehouse.run(
        "SET STATEMENT time_zone = '+00:00' FOR INSERT INTO {t} VALUES ('2026-03-01 15:00', '2026-03-01 15:00')"
    )
    monkeypatch.setenv("WAREHOUSE", f"{warehouse.url}?init_command=SET time_zone='{zone}'")
    for time, day in (("instant", "2026-03-02"), ("clock", "2026-03-01")):
        data = {"time": time, "period": "1d", "timezone": "Asia/Tokyo"}
        assert slices(warehouse.judged("SELECT *, 1 AS y, 0.5 AS p FROM {t}", data), "period") == {day}


@on("duckdb")
def test_duckdb(warehouse, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", f"{warehouse.url}?TimeZone=America/New_York")
    warehouse.run("""
        CREATE TABLE {t} (id BLOB, y BOOLEAN, p DECIMAL(4, 3), f FLOAT, big HUGEINT, unsigned UBIGINT, bits BIT, u UUID,
            tier ENUM('a', 'b'), list DOUBLE[], pair FLOAT[2],
            wait INTERVAL, until DATE, seen TIMESTAMPTZ, m MAP(TEXT, INT))
    """)
    warehouse.run(f"""
        INSERT INTO {{t}} VALUES
        ('\\xff\\x00', true, 0.7, 0.7, {2**127 - 1}, {2**64 - 1}, '101', '{UUID}', 'b', [0.3, 0.7], [0.3, 0.7],
            '1 month', 'infinity', '2026-03-01 15:00:00+00', NULL),
        ('\\xff\\x01', false, 0.1, 0.1, {2**127 - 2}, 0, '0', NULL, 'a', [0.9, 0.1], [0.9, 0.1], NULL,
            '2026-03-01', '2026-03-01 14:59:00+00', NULL)
    """)
    expected = {
        "big": {str(2**127 - 1), str(2**127 - 2)},
        "unsigned": {str(2**64 - 1), "0"},
        "bits": {"101", "0"},
        "u": {UUID, None},
        "tier": {"a", "b"},
        "wait": {"1 month", None},
        "until": {"infinity", "2026-03-01"},
    }
    data = {"id": "id", "slices": list(expected), "time": "seen", "period": "1d", "timezone": "Asia/Tokyo"}
    for score in ("p", "f", "list[1]", "pair[1]"):
        result = warehouse.judged("FROM {t}", data, model={"score": score, "threshold": 0.7})
        assert {name: slices(result, name) for name in expected} == expected
        assert slices(result, "period") == {"2026-03-01", "2026-03-02"}
        assert value(result, "tp") == value(result, "tn") == 1
    assert "list[1]" in complaint(warehouse.judged("FROM {t}", model={"score": "list"}))
    assert "infinity" in complaint(warehouse.judged("FROM {t}", {"time": "until"}))


@on("duckdb")
def test_duckdb_writes_no_file_and_judges_no_broken_stream(warehouse):
    with pytest.raises(ConfigError, match="single SELECT"):
        warehouse.judged("COPY (SELECT 1) TO 'out.csv'")
    assert not Path("out.csv").exists()
    # DuckDB 1.5 sometimes reports only that its other threads were stopped.
    with pytest.raises(RunError, match=r"midway|Interrupted"):
        warehouse.judged("SELECT 1 AS y, if(range < 2e6, 0.5, error('midway')) AS p FROM range(3000000)")


@on("duckdb")
def test_a_duckdb_file_that_is_being_written_is_tried_again(warehouse):
    hold = "import duckdb; held = duckdb.connect('warehouse.duckdb'); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with pytest.raises(TransientError, match="lock"):
            warehouse.judged("SELECT 1")
        writer.communicate(b"\n")


@on("duckdb")
def test_duckdb_downloads_no_extension(warehouse):
    query = "SELECT 1 AS y, 0.5 AS p, current_setting('autoinstall_known_extensions') AS g"
    assert slices(warehouse.judged(query, {"slices": ["g"]}), "g") == {"false"}


def test_duckdb_in_memory_reads_files(monkeypatch):
    pl.DataFrame({"y": [1, 0], "p": [0.9, 0.1]}).write_parquet("a.parquet")
    monkeypatch.setenv("WAREHOUSE", "duckdb:///:memory:")
    assert value(judged(None, {"url_env": "WAREHOUSE", "query": "FROM 'a.parquet'"}), "roc_auc") == 1


@on("sqlite")
@pytest.mark.parametrize("batched", [False, True])
def test_mixed_types_in_sqlite(warehouse, shrink, batched):
    def ending_with(fee, **data):
        query = f"""
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200)
            SELECT 1 AS y, 1 AS p, iif(i = 1, 1.5, 1) AS fee, i AS id, 1 AS g FROM n
            UNION ALL SELECT 1, 0.5, {fee}, {2**53 + 1}, 1.0 UNION ALL SELECT '1', 1, 0, {2.0**53}, 2.5
        """
        return warehouse.judged(query, {"id": "id", "slices": ["g"], **data}, costs={"tp": "fee"})

    if batched:
        shrink()
    result = ending_with("' 0.25'")
    assert value(result, "brier") == approx(0.25 / 202)
    assert value(result, "cost") == approx(200.75)
    assert slices(result, "g") == {"1", "2.5"}
    assert "decimal comma" in complaint(ending_with("'0,25'"))
    assert "row 201" in complaint(ending_with("'much'"))
    assert "row 201" in complaint(ending_with("x'ff'"))


@on("sqlite", "duckdb", "postgres", "mariadb")
def test_ids_as_bytes_join_their_text(warehouse):
    unhex = {"sqlite": "x'{}'", "postgres": "decode('{}', 'hex')"}.get(warehouse.kind, "unhex('{}')")
    pl.DataFrame({"id": ["\\xff01", "\\xff00"], "y": [0, 1]}).write_csv("labels.csv")
    query = f"SELECT {unhex.format('ff00')} AS id, 0.9 AS p UNION ALL SELECT {unhex.format('ff01')}, 0.1"
    assert value(warehouse.judged(query, {"id": "id"}, labels={"path": "labels.csv"}), "roc_auc") == 1


@given(st.lists(st.floats(allow_nan=False), min_size=1))
def test_floats_are_spelt_as_python_spells_them(numbers):
    for number, text in zip(numbers, _as_text(pl.Series(numbers)), strict=True):
        assert text in (repr(number).removesuffix(".0"), f"{number!r}0")
        assert float(text) == number
