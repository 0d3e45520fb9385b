"""The same rows give the same figures, whatever holds them."""

import gzip
import os
import sqlite3

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
import zstandard

from evalsteps import ConfigError, RunError, evaluate
from evalsteps.sources.typed.panics import unprinted_panics

from helpers import COSTS, binary, complaint, figures, judged, notes, same, settings, value

FRAME = binary(200)
DATA = {"id": "id", "slices": ["tier"]}


def read(source, **data):
    return judged(source, DATA | data, costs=COSTS)


def as_clean(source, **data):
    same(figures(read(source, **data)), figures(read(FRAME)))


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, cells in enumerate(rows):
                sheet.write_row(at, 0, cells)


TABLE = [FRAME.columns, *FRAME.rows()]
WRITERS = {
    "a.csv": FRAME.write_csv,
    "a.tsv": lambda path: FRAME.write_csv(path, separator="\t"),
    "a.csv.gz": lambda path: path.write_bytes(gzip.compress(FRAME.write_csv().encode())),
    "a.csv.zst": lambda path: path.write_bytes(zstandard.compress(FRAME.write_csv().encode())),
    "a.parquet": FRAME.write_parquet,
    "a.arrow": FRAME.write_ipc,
    "a.arrows": FRAME.write_ipc_stream,
    "a.jsonl": FRAME.write_ndjson,
    "a.json": FRAME.write_json,
    "a.xlsx": lambda path: workbook(path, about=[["Made in March"]], scores=[["Export"], [], *TABLE]),
    "part-00000": FRAME.write_parquet,
    "p[1].csv": FRAME.write_csv,
}


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("name", WRITERS)
def test_formats(name, batched, tmp_path, shrink):
    WRITERS[name](tmp_path / name)
    if batched:
        shrink()
    as_clean(name)


@pytest.mark.parametrize(
    "name", ["a.csv.gz", "a.csv.zst", "a.parquet", "a.arrow", "a.arrows", "a.json", "a.jsonl", "a.xlsx"]
)
def test_a_cut_off_file(name, tmp_path):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    said = complaint(read(name))
    assert name in said
    assert "cut off" in said


@pytest.mark.parametrize(
    ("content", "name"), [("a.parquet", "b.csv"), ("a.csv", "b.parquet"), ("a.xlsx", "b.csv"), ("a.csv", "b.csv.gz")]
)
def test_a_file_that_is_not_what_it_says(content, name, tmp_path):
    WRITERS[content](tmp_path / content)
    (tmp_path / content).rename(tmp_path / name)
    assert "the extension" in complaint(read(name))


@pytest.mark.parametrize("content", [b"", b"\n\n", b"id,tier,fee,y,p\n", b"\xef\xbb\xbf"])
def test_no_rows(content, tmp_path):
    (tmp_path / "a.csv").write_bytes(content)
    assert "no rows" in complaint(read("a.csv"))


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    FRAME.write_csv(tmp_path / "scores.csv")
    assert "Did you mean 'scores.csv'" in complaint(read("score.csv"))
    assert "no data files" in complaint(read("*.parquet"))


def test_two_sheets_with_the_columns_need_a_choice(tmp_path):
    workbook(tmp_path / "a.xlsx", may=TABLE[:50], june=TABLE)
    assert "set sheet" in complaint(read("a.xlsx"))
    as_clean("a.xlsx", sheet="june")


def test_spark_output_with_hive_partitions(tmp_path):
    for (tier,), part in FRAME.partition_by("tier", as_dict=True, include_key=False).items():
        (folder := tmp_path / "out" / f"tier={tier}").mkdir(parents=True)
        part.write_parquet(folder / "part-0.snappy.parquet")
        part.clear().write_parquet(folder / "part-1.snappy.parquet")
        (folder / ".part-0.snappy.parquet.crc").write_bytes(b"\0\1")
    (tmp_path / "out" / "_SUCCESS").touch()
    as_clean("out")
    as_clean("out/*/*.parquet")
    (tmp_path / "out" / "_temporary").mkdir()
    (tmp_path / "out" / "_temporary" / "part-2").touch()
    assert "still running" in complaint(read("out"))


def test_parts_of_other_order_width_and_type(tmp_path):
    FRAME[:70].write_parquet(tmp_path / "1.parquet")
    FRAME[70:140].select(reversed(FRAME.columns)).with_columns(
        pl.col("y") == 1, pl.col("id").cast(pl.Int16), extra=1
    ).write_parquet(tmp_path / "2.parquet")
    FRAME[140:].drop("old").write_csv(tmp_path / "3.csv")
    as_clean(tmp_path)


def test_a_fault_names_its_file_and_its_row_there(tmp_path):
    FRAME[:70].write_csv(tmp_path / "1.csv")
    FRAME[70:].with_columns(p=FRAME["p"][70:].clone().scatter(4, 1.7)).write_csv(tmp_path / "2.csv")
    assert "2.csv row 5: '1.7'" in complaint(read("*.csv"))
    FRAME[70:].drop("fee").write_csv(tmp_path / "2.csv")
    assert "no column 'fee' in 2.csv" in complaint(read("*.csv"))


def test_polars_types():
    typed = FRAME.with_columns(
        pl.col("tier").cast(pl.Categorical),
        pl.col("p").cast(pl.Decimal(6, 2)),
        pl.col("fee").cast(pl.UInt8),
        pl.col("y") == 1,
    )
    as_clean(typed)
    as_clean(typed.lazy())


def test_pandas_types():
    frame = pd.DataFrame(FRAME.to_dict(as_series=False))
    as_clean(frame.set_index("id").assign(unused=object()))
    as_clean(frame.astype({"tier": "category", "y": "boolean", "fee": "Int16", "id": "string", "p": "Float64"}))
    gaps = frame.astype({"p": "Float64"})
    gaps.loc[3, "p"] = pd.NA
    assert "row 4" in complaint(read(gaps))


def test_what_is_no_table():
    with pytest.raises(ConfigError, match="not list"):
        evaluate(settings(), [1, 2])
    assert "such as p[1]" in complaint(read(FRAME.with_columns(p=pl.concat_list("p", "old"))))


def test_json_keys_may_be_left_out_but_not_repeated(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"p": 0.1}\n{"p": 1, "y": 1}\n')
    assert value(judged("a.jsonl", {"min_label_coverage": 0.5}), "label_coverage") == 0.5
    (tmp_path / "a.jsonl").write_text('{"p": 0.1, "y": 0, "p": 0.9}\n')
    assert "appears 2 times" in complaint(judged("a.jsonl"))


@pytest.fixture
def sqlite(tmp_path, monkeypatch):
    connection = sqlite3.connect(tmp_path / "a.db")
    with connection:
        connection.execute(f"create table scored ({', '.join(FRAME.columns)})")
        # Whole numbers first, so that a reader that guesses types from the first rows truncates the rest.
        rows = [[int(cell) if cell in (0, 1) else cell for cell in row] for row in FRAME.sort("p").rows()]
        connection.executemany("insert into scored values (?, ?, ?, ?, ?, ?, ?)", rows)
    connection.close()
    monkeypatch.setenv("WAREHOUSE", f"sqlite:///{tmp_path}/a.db")
    return {"url_env": "WAREHOUSE"}


def test_sqlite(sqlite):
    as_clean(None, **sqlite, query="select * from scored;")
    assert "no such table" in complaint(read(None, **sqlite, query="select * from nothing_here"))
    assert "no rows" in complaint(read(None, **sqlite, query="select * from scored where 0"))
    with pytest.raises(ConfigError, match="readonly"):
        read(None, **sqlite, query="delete from scored")
    with pytest.raises(ConfigError, match="UNSET is not set"):
        read(None, url_env="UNSET", query="select 1")


def test_object_storage(any_bucket, tmp_path):
    bucket = any_bucket
    bucket.put("one.csv.gz", gzip.compress(FRAME.write_csv().encode()))
    bucket.put("parts/_SUCCESS", b"")
    bucket.put("parts-old/a.csv", b"not these")
    for (tier,), part in FRAME.partition_by("tier", as_dict=True, include_key=False).items():
        part.write_parquet(tmp_path / "part")
        bucket.put(f"parts/tier={tier}/0.parquet", (tmp_path / "part").read_bytes())
    for path in ("one.csv.gz", "parts", "parts/", "parts/*/*.parquet"):
        as_clean(None, path=f"{bucket.url}/{path}")
    assert "no data files" in complaint(read(f"{bucket.url}/missing.csv"))
    assert "no bucket" in complaint(read(f"{bucket.scheme}://no-such-bucket/a.csv"))


def test_a_file_that_changes_while_it_is_read(tmp_path):
    FRAME.write_csv(tmp_path / "a.csv")
    touch = "S = pa.DataFrameSchema(checks=pa.Check(lambda _: not os.utime('a.csv', (1, 1))))"
    (tmp_path / "checks.py").write_text(f"import os, pandera.polars as pa\n{touch}")
    with pytest.raises(RunError, match="changed while it was being read"):
        read("a.csv", schema="checks:S")


def test_files_beside_the_data_are_noted(tmp_path):
    FRAME.write_csv(tmp_path / "a.csv")
    (tmp_path / "README.md").write_text("About")
    assert "README.md" in notes(read(tmp_path))["files_skipped"]


def test_half_an_emoji_is_kept_as_its_escape(tmp_path, monkeypatch):
    (tmp_path / "a.jsonl").write_text('{"y":1,"p":0.9,"g":"a\\ud83d","\\ud83d":1}\n{"y":0,"p":0.1,"g":"a\\ud83e"}\n')
    cut = pd.Series(["a\ud83d", "a\ud83e"], dtype=object)
    frame = pd.DataFrame({"y": [1, 0], "p": [0.9, 0.1], "g": cut, "unused": 1})
    frame.columns = pd.Index(["y", "p", "g", "\ud83d"], dtype=object)
    sqlite3.connect(tmp_path / "a.db").close()
    monkeypatch.setenv("WAREHOUSE", f"sqlite:///{tmp_path}/a.db")
    query = {"url_env": "WAREHOUSE", "query": "select 1 as y, 0.9 as p, cast(x'61eda0bd' as text) as g"}
    for source, data in (("a.jsonl", {}), (frame, {}), (None, query)):
        assert value(judged(source, {"slices": ["g"], **data}), "rows", g="a\\ud83d") == 1
    assert "no column 'absent'" in complaint(judged("a.jsonl", {"slices": ["absent"]}))
    assert "not UTF-8" in complaint(judged(None, query | {"query": query["query"].replace("eda0bd", "fc")}))


def test_a_panic_is_not_printed(tmp_path, capfd):
    FRAME.write_ipc(path := tmp_path / "a.arrow")
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 3] + whole[len(whole) * 2 // 3 :])
    with pytest.raises(pl.exceptions.PanicException):
        pl.scan_ipc(path).collect()
    capfd.readouterr()
    assert "damaged" in complaint(read("a.arrow"))
    assert capfd.readouterr().err == ""


def test_other_output_is_passed_on(capfd):
    with unprinted_panics, unprinted_panics:
        os.write(2, b"a log line\n")
    os.write(2, b"and another\n")
    assert capfd.readouterr().err == "a log line\nand another\n"
