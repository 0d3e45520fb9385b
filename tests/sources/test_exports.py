"""What lies beside an export's rows, formats that are only named, and the repeated columns of a join."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.orc
import pytest
import xlsxwriter

from helpers import cells, complaint, judged, notes, value

ROWS = cells(tp=2, tn=2)
SIDE_FILES = {
    "q.csv.metadata": b"\n\x1b20260201_003000_00001_abcde\x22\x30\n\x04hive",
    "q-manifest.csv": b"s3://b/k/1.gz\ns3://b/k/2.gz\n",
    "manifest.csv": b"s3://b/k/1.gz",
    "unload_manifest": json.dumps({"entries": [{"url": "s3://b/k", "meta": {"content_length": 9}}]}, indent=1).encode(),
    "day=1_$folder$": b"",
}


def folder(files):
    Path("d").mkdir()
    ROWS.write_csv("d/q.csv")
    for name, content in files.items():
        Path("d", name).write_bytes(content)
    return "d"


def test_side_files_are_skipped_with_a_note():
    result = judged(folder(SIDE_FILES | {"_SUCCESS": b"", ".q.csv.crc": b"crc\0"}))
    assert value(result, "rows") == 4
    assert all(name in notes(result)["files_skipped"] for name in SIDE_FILES)


def test_a_table_under_such_a_name_is_read():
    files = dict.fromkeys([*SIDE_FILES, "manifest"], ROWS.write_csv().encode())
    files["manifest.json"] = b'{"y": 1, "p": 0.9, "entries": []}'
    assert value(judged(folder(files)), "rows") == 4 * 7 + 1


def test_formats_that_are_not_read_are_named_with_the_way_out():
    ROWS.write_avro("part-0")
    pa.orc.write_table(ROWS.to_arrow(), "d.orc")
    pa.orc.write_table(ROWS.to_arrow(), "d.parquet", compression="zlib")
    assert "is Avro, which cannot be read here; export it as Parquet" in complaint(judged("part-0"))
    for name in ("d.orc", "d.parquet"):
        assert all(word in complaint(judged(name)) for word in ("is ORC", "read_orc"))
    ROWS.select(pl.lit("x").alias("ORCID"), pl.all()).write_csv("d.csv")
    assert value(judged("d.csv"), "rows") == 4


def test_a_duckdb_file_is_named():
    pytest.importorskip("duckdb", reason="pip install duckdb").connect("w.duckdb").execute(
        "CREATE TABLE t (y INT)"
    ).close()
    assert all(words in complaint(judged("w.duckdb")) for words in ("a DuckDB database", "duckdb:///"))


def joined(kind, header, rows, monkeypatch):
    """The source, and what the config must say of it."""
    if kind == "pandas":
        return pd.DataFrame(rows, columns=header), {}
    if kind == "arrow":
        return pa.table([list(column) for column in zip(*rows, strict=True)], names=header).to_reader(), {}
    if kind == "sqlite":
        with closing(sqlite3.connect("w.db")) as connection:
            pd.DataFrame(rows).add_prefix("c").to_sql("t", connection)
        monkeypatch.setenv("WAREHOUSE", "sqlite:///w.db")
        columns = ", ".join(f"c{at} AS {name}" for at, name in enumerate(header))
        return None, {"url_env": "WAREHOUSE", "query": f"SELECT {columns} FROM t"}
    if kind == "xlsx":
        with xlsxwriter.Workbook("d.xlsx") as book:
            sheet = book.add_worksheet()
            for at, row in enumerate([header, *rows]):
                sheet.write_row(at, 0, row)
        return "d.xlsx", {}
    lines = [",".join(map(str, row)) for row in [header, *rows]]
    Path("d.csv").write_text("\n".join(["A title", *lines] if kind == "titled" else lines))
    return "d.csv", {}


@pytest.mark.parametrize("kind", ["csv", "titled", "xlsx", "sqlite", "pandas", "arrow"])
@pytest.mark.parametrize("fault", [None, 3, 4])
def test_a_repeated_column_is_a_fault_only_where_it_differs(kind, fault, monkeypatch, shrink):
    shrink(16)
    header = ["id", "p", "y", "id", "p"]
    rows = [[at, at / 64, at % 2, float(at), at / 64] for at in range(40)]
    if fault:
        rows[37][fault] = 0.0
    source, data = joined(kind, header, rows, monkeypatch)
    result = judged(source, data | {"id": "id"})
    if fault:
        assert f"{header[fault]!r} appears 2 times" in complaint(result)
        assert "differ in row 38" in complaint(result)
    else:
        assert value(result, "rows") == 40
