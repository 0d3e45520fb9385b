"""Which files a folder or a glob stands for: each once, and none that a table has deleted."""

import io
import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from helpers import binary, complaint, judged, notes, value

binary(40).write_parquet(_buffer := io.BytesIO())
PART = _buffer.getvalue()


def put_on_disk(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content)


@pytest.fixture(params=["disk", "bucket"])
def place(request):
    if request.param == "disk":
        return SimpleNamespace(put=put_on_disk, read=judged)
    bucket = request.getfixturevalue("bucket")
    return SimpleNamespace(put=bucket.put, read=lambda path: judged(f"{bucket.url}/{path}"))


def commit(added=(), removed=()):
    return json.dumps({"added": added, "removed": removed}).encode()


@pytest.mark.parametrize(
    ("marker", "says"),
    [
        ("_delta_log/00000000000000000000.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v2.metadata.json", "scan_iceberg"),
        ("metadata/00001-9f2c-41aa.gz.metadata.json", "Iceberg"),
        ("_temporary/0/part", "still running"),
        ("_started_12", "Databricks"),
    ],
)
def test_a_table_is_refused_however_it_is_reached(place, marker, says):
    place.put("lake/t/data/day=1/a.parquet", PART)
    place.put(f"lake/t/{marker}", b"{}")
    for path in ("", "/t", "/t/data", "/t/data/day=1/", "/**/*.parquet", "/*/data/*/a*", "/t/data/day=1/a*"):
        assert says in complaint(place.read(f"lake{path}")), path
    assert value(place.read("lake/t/data/day=1/a.parquet"), "rows") == 40


@pytest.mark.parametrize(
    "other",
    [
        "lake/a/metadata/model.metadata.json",
        "lake/a/scores-old/_delta_log/0.json",
        "lake/a/scores/other/_delta_log/0.json",
        "lake/a/_delta_log_notes/0.json",
        "lake/_temporary/0/part",
    ],
)
def test_what_is_anothers_is_no_obstacle(place, other):
    place.put("lake/a/scores/a.parquet", PART)
    place.put(other, b"{}")
    for path in ("lake/a/scores", "lake/a/scores/*.parquet", "lake/**/*.parquet")[: 2 if "_temp" in other else 3]:
        assert value(place.read(path), "rows") == 40


def test_a_partition_that_has_no_file_yet(place):
    place.put("out/day=1/a.parquet", PART)
    place.put("out/day=2/_temporary/0/a.parquet", PART)
    for path in ("out", "out/*", "out/*/*.parquet", "out/**/*.parquet", "out/day=2"):
        assert "still running" in complaint(place.read(path)), path
    assert value(place.read("out/day=1"), "rows") == 40


def test_databricks_commits_must_list_the_files(place):
    place.put("t/p-tid-1-a.parquet", PART)
    place.put("t/_started_1", b"")
    place.put("t/_committed_1", commit(["p-tid-1-a.parquet"]))
    assert value(place.read("t"), "rows") == 40
    place.put("t/_committed_2", commit(["p-tid-2-a.parquet"]))
    assert "lacks files that were committed ('p-tid-2-a.parquet')" in complaint(place.read("t"))
    place.put("t/p-tid-2-a.parquet", PART)
    assert value(place.read("t/p*"), "rows") == 80
    place.put("t/p-tid-0-a.parquet", PART)
    assert "never committed ('p-tid-0-a.parquet')" in complaint(place.read("t"))
    place.put("t/_committed_vacuum9", commit())
    assert value(place.read("t"), "rows") == 120
    place.put("t/_committed_2", commit(["p-tid-2-a.parquet"], ["p-tid-1-a.parquet"]))
    assert "replaced or never committed ('p-tid-1-a.parquet')" in complaint(place.read("t/p*"))
    place.put("t/_committed_2", b'{"added": [')
    assert "_committed_2 cannot be read" in complaint(place.read("t"))


def test_a_part_of_no_bytes_is_noted(place):
    place.put("d/a.parquet", PART)
    place.put("d/_SUCCESS", b"")
    assert "empty_part" not in notes(place.read("d"))
    place.put("d/b.parquet", b"")
    assert "'b.parquet'" in notes(place.read("d"))["empty_part"]


@pytest.mark.parametrize("path", ["d", "d/*", "d/*/*.parquet", "d/**", "d/**/*.parquet"])
def test_links_are_read_once_and_by_the_real_name(path):
    put_on_disk("d/day=1/b.parquet", PART)
    put_on_disk("elsewhere/b.parquet", PART)
    put_on_disk("beside.parquet", PART)
    links = {"d/current": "day=1", "d/day=0": "day=1", "d/day=1/a.parquet": "b.parquet", "d/day=2": "../elsewhere"}
    for link, target in (links | {"d/day=1/up": "..", "d/day=1/here": ".", "elsewhere/back": "../d"}).items():
        os.symlink(target, link)
    result = judged(path, {"slices": ["day"]})
    assert [value(result, "rows", **where) for where in ({}, {"day": "1"}, {"day": "2"})] == [80, 40, 40]


def test_a_link_to_a_hidden_folder_is_read():
    put_on_disk("d/_staging/a.parquet", PART)
    os.symlink("_staging", "d/latest")
    assert value(judged("d"), "rows") == value(judged("**/latest/*.parquet"), "rows") == 40


def test_a_link_into_a_table_is_refused():
    put_on_disk("t/day=1/a.parquet", PART)
    put_on_disk("t/_delta_log/0.json", b"{}")
    os.symlink("t/day=1", "latest")
    assert "Delta" in complaint(judged("latest"))
