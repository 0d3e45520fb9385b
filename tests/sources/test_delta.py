"""Delta tables. Where deltalake cannot write a feature, its log is written here as the protocol describes it."""

import datetime
import json
import struct
import sys
import zlib
from pathlib import Path

import polars as pl
import pytest
from deltalake import DeltaTable, write_deltalake

from evalsteps import RunError
from evalsteps.sources.typed import delta

from helpers import binary, complaint, figures, judged, notes, same, value

ROWS = binary(300)
DATA = {"id": "id", "slices": ["tier"]}


def write(rows, path="t", **options):
    write_deltalake(path, rows.to_arrow(), **options)


def as_frame(path, rows):
    same(figures(judged(path, DATA)), figures(judged(rows, DATA)))


def write_log(fields, add, features, configuration=None):
    """One commit, of the file t/a.parquet. `fields` has each column's type and metadata."""
    columns = [
        {"name": name, "type": kind, "nullable": True, "metadata": meta} for name, (kind, meta) in fields.items()
    ]
    schema = json.dumps({"type": "struct", "fields": columns})
    table = {"id": "1", "format": {"provider": "parquet", "options": {}}, "schemaString": schema}
    file = {"path": "a.parquet", "size": Path("t/a.parquet").stat().st_size, "modificationTime": 0, "dataChange": True}
    actions = {
        "protocol": {
            "minReaderVersion": 3,
            "minWriterVersion": 7,
            "readerFeatures": features,
            "writerFeatures": features,
        },
        "metaData": table | {"partitionColumns": [], "configuration": configuration or {}},
        "add": file | {"partitionValues": {}} | add,
    }
    Path("t/_delta_log").mkdir(exist_ok=True)
    Path(f"t/_delta_log/{0:020}.json").write_text("\n".join(json.dumps({key: each}) for key, each in actions.items()))


def test_a_table_is_read_as_it_stands(shrink, monkeypatch):
    write(binary(500, seed=1), partition_by=["tier"])
    write(ROWS, mode="overwrite")
    DeltaTable("t").create_checkpoint()
    DeltaTable("t").delete("fee > 150")
    shrink()
    monkeypatch.setattr("evalsteps.sources.dataset.BATCH_ROWS", 100)
    as_frame("t/", ROWS.filter(pl.col("fee") <= 150))
    assert "version 2 " in notes(judged("t"))["delta_version"]
    for inside in ("t/tier=pro", "t/*/*.parquet", "."):
        assert f"give the table's root, {Path('t').absolute()}, as" in complaint(judged(inside))


@pytest.mark.parametrize("name", ["a b", "50%", "é#?[1]"])
def test_a_table_with_an_odd_name(name):
    write(ROWS)
    Path("t").rename(name)
    assert value(judged(name), "rows") == 300


def test_partition_columns_keep_their_values_and_new_columns_are_empty_before():
    day = datetime.date(2026, 3, 1)
    rows = ROWS.with_columns(day=day, tier=pl.col("tier").replace({"pro": "a/b %c", "plus": None}))
    write(rows[:100].drop("old"), partition_by=["day", "tier"])
    write(rows[100:], mode="append", schema_mode="merge")
    as_frame("t", rows)
    assert value(judged("t", {"time": "day", "window": "1d"}, as_of=day), "rows") == 300
    (problem,) = judged("t", model={"score": "old"})["problems"]
    assert (problem["column"], problem["count"]) == ("old", 100)
    assert "Did you mean 'tier'" in complaint(judged("t", {"slices": ["teir"]}))
    assert "no column 'label'" in complaint(judged("t", {"label": "label"}, model={"score": "score"}))


def test_a_commit_during_the_run_is_not_seen(monkeypatch):
    write(ROWS)
    read = delta.read_delta

    def read_and_commit(*arguments):
        part = read(*arguments)
        write(ROWS[:50].with_columns(y=1 - pl.col("y")), mode="overwrite")
        return part

    monkeypatch.setattr("evalsteps.sources.loading.read_delta", read_and_commit)
    result = judged("t", {"id": "id"}, reference={"path": "./t/"}, drift={})
    assert [(each["section"], each["rows"]) for each in result["inputs"]] == [("data", 300), ("reference", 300)]
    assert value(judged("t"), "rows") == 50


def test_deletion_vectors():
    rows = binary(30_000)
    gone = [0, 1, 8191, 8192, *range(9000, 30_000, 7)]
    Path("t").mkdir()
    rows.select("id", "tier", "y", "p").write_parquet("t/a.parquet", row_group_size=4000)
    # A magic number, one 32-bit Roaring bitmap, and in that one container with a plain list.
    bitmap = struct.pack(f"<IQIIIHHI{len(gone)}H", 1681511377, 1, 0, 12346, 1, 0, len(gone) - 1, 16, *gone)
    stored = Path("t/deleted.bin").absolute()
    stored.write_bytes(b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap)))
    vector = {"storageType": "p", "pathOrInlineDv": stored.as_uri(), "offset": 1, "sizeInBytes": len(bitmap)}
    fields = {"id": ("long", {}), "tier": ("string", {}), "y": ("long", {}), "p": ("double", {})}
    add = {"deletionVector": vector | {"cardinality": len(gone)}, "stats": '{"numRecords": 30000}'}
    write_log(fields, add, ["deletionVectors"])
    as_frame("t", rows.filter(~pl.int_range(pl.len()).is_in(gone)))
    stored.unlink()
    assert "Delta table" in complaint(judged("t"))


@pytest.mark.parametrize("mode", ["name", "id"])
def test_column_mapping(mode):
    """After `p` was dropped and `old` took its name."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    Path("t").mkdir()
    table = ROWS.to_arrow()
    ids = {name: at + 1 for at, name in enumerate(ROWS.columns)}
    numbered = [field.with_metadata({"PARQUET:field_id": str(ids[field.name])}) for field in table.schema]
    pq.write_table(table.cast(pa.schema(numbered)), "t/a.parquet")

    def stored_as(name):
        return {"delta.columnMapping.id": ids[name], "delta.columnMapping.physicalName": name}

    kinds = {"id": "long", "tier": "string", "y": "long"}
    fields = {name: (kind, stored_as(name)) for name, kind in kinds.items()} | {"p": ("double", stored_as("old"))}
    write_log(fields, {}, ["columnMapping"], {"delta.columnMapping.mode": mode, "delta.columnMapping.maxColumnId": "9"})
    as_frame("t", ROWS.with_columns(p="old"))


def test_tables_that_cannot_be_read(monkeypatch):
    write(ROWS, "lost", partition_by=["tier"])
    part = next(Path("lost").glob("tier=pro/*"))
    part.write_bytes(bytes(part.stat().st_size))
    assert "damaged" in complaint(judged("lost"))
    part.unlink()
    assert "lacks a file" in complaint(judged("lost"))
    Path("lost").rename("l%6Fst")
    assert "rename that folder" in complaint(judged("l%6Fst"))
    write(ROWS[:0], "empty")
    assert "no rows" in complaint(judged("empty"))
    Path("t/_delta_log").mkdir(parents=True)
    ROWS.write_parquet("t/a.parquet")
    assert "damaged" in complaint(judged("t"))
    write_log({"y": ("long", {}), "p": ("double", {})}, {}, ["featureOfTomorrow"])
    assert "featureOfTomorrow" in complaint(judged("t"))
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(RunError, match=r'pip install "\.\[delta\]"'):
        judged("t")


def test_in_a_bucket_as_data_labels_and_reference(any_bucket):
    write(binary(50, seed=1).drop("y"), "our lake/scores", partition_by=["tier"])
    write(ROWS.drop("y"), "our lake/scores", mode="overwrite")
    write(ROWS.select("id", "y"), "our lake/labels")
    write(ROWS[:200], "our lake/before")
    for file in Path("our lake").rglob("*.*"):
        any_bucket.put(file.as_posix(), file.read_bytes())
    lake = f"{any_bucket.url}/our lake"
    result = judged(
        f"{lake}/scores/", DATA, labels={"path": f"{lake}/labels"}, reference={"path": f"{lake}/before"}, drift={}
    )
    assert {each["section"]: each["rows"] for each in result["inputs"]} == {
        "data": 300,
        "labels": 300,
        "reference": 200,
    }
    assert value(result, "roc_auc") == pytest.approx(value(judged(ROWS), "roc_auc"))
    assert f"give the table's root, {lake}/scores, as" in complaint(judged(f"{lake}/scores/tier=pro"))
    any_bucket.delete(next(Path("our lake/before").glob("*.parquet")).as_posix())
    assert "lacks a file" in complaint(judged(f"{lake}/before"))
