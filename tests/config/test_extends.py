import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from evalsteps import ConfigError, evaluate
from evalsteps.config import read_config
from evalsteps.history.runs import History
from evalsteps.pipeline.broken_config import alert_on_error

from helpers import binary, cells, settings, toml

FLOOR = {"name": "floor", "metric": "recall", "min": 0.9}
ROWS = {"metric": "rows", "min": 10}


def written(file, **keys):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text(toml(keys))
    return Path(file)


def over(base, own):
    written("base.toml", **base)
    return read_config(written("own.toml", extends="base.toml", **own))


def test_a_chain_gives_what_one_file_would():
    ops = {"url_env": "OPS"}
    written("a/top.toml", **settings({"slices": ["tier"]}, gates=[FLOOR, ROWS], costs={"fn": 5, "fp": 1}, alerts=[ops]))
    written("a/b/team.toml", extends="../top.toml", costs={"fn": 9}, gates=[], alerts=[{"url_env": "TEAM"}])
    own = {"gates": [ROWS | {"min": 20}, {"name": "floor", "metric": "f1", "max": 1}], "data": {"slices": ["fee"]}}
    chained = written("m.toml", extends="a/b/team.toml", alerts=[ops | {"repeat_after": "1h"}], **own)
    whole = settings(
        {"slices": ["fee"]},
        name="m",
        costs={"fn": 9, "fp": 1},
        gates=[own["gates"][1], ROWS, own["gates"][0]],
        alerts=[ops | {"repeat_after": "1h"}, {"url_env": "TEAM"}],
    )
    assert read_config(chained).resolved() == read_config(whole).resolved()


def test_every_path_starts_at_the_file_that_states_it():
    team, rows = Path("team [1]"), binary(100)
    data = {"path": "rows/*.csv", "id": "id", "schema": "checks:Rows"}
    sections = {"labels": {"path": "y.csv"}, "reference": {"path": "missing.csv"}, "history": {"path": "runs"}}
    written(team / "base.toml", **settings(data, gates=[{"metric": "psi[p]", "max": 9}], **sections))
    own = written("models/m.toml", extends="../team [1]/base.toml", name="m", reference={"path": "before.csv"})
    (team / "rows").mkdir()
    rows.drop("y").write_csv(team / "rows/1.csv")
    rows.select("id", "y").write_csv(team / "y.csv")
    rows.head(70).write_csv("models/before.csv")
    (team / "checks.py").write_text("import pandera.polars as pa\nRows = pa.DataFrameSchema()")
    result = evaluate(own)
    assert result.status == "pass"
    assert {each.section: each.rows for each in result.inputs} == {"data": 100, "labels": 100, "reference": 70}
    assert History.of(read_config(own)).store.location() == str(team.absolute() / "runs/m")


def test_a_relative_database_starts_at_the_file_that_names_its_variable(monkeypatch):
    written("team/base.toml", **settings({"url_env": "DB"}))
    with closing(sqlite3.connect("team/w.db")) as database, database:
        database.execute("CREATE TABLE t AS SELECT 1 AS y, 0.9 AS p")
    monkeypatch.setenv("DB", "sqlite:///w.db")
    assert evaluate(written("m.toml", extends="team/base.toml", data={"query": "SELECT * FROM t"})).status == "pass"


def test_choosing_another_way_drops_the_bases():
    query = {"url_env": "DB", "query": "SELECT 1"}
    base = settings(query, model={"score": "p", "threshold": 0.2}, costs={"fn": 1})
    config = over(base, {"data": {"path": "d.csv"}, "model": {"top": 0.1}, "campaign": {"value": 9, "offer": 1}})
    assert (config.data.path, config.data.query, config.model.threshold, config.costs) == ("d.csv", None, None, None)
    assert over(settings({"path": "d.csv"}), {"data": query}).data.path is None
    with pytest.raises(ConfigError, match="either path"):
        over(base, {"data": {"path": "d.csv", "query": "SELECT 2"}})


def test_a_name_is_never_inherited():
    assert over(settings(name="shared"), {}).name == "own"
    with pytest.raises(ConfigError, match="a name of its own"):
        over(settings(name="shared", history={"path": "runs"}), {})


def test_a_dict_extends_from_the_working_directory_and_is_left_as_it_was():
    written("team/base.toml", **settings({"path": "d.csv"}, gates=[FLOOR]))
    cells(tp=30, fn=10).write_csv("team/d.csv")
    own = {"extends": Path("team/base.toml"), "gates": (ROWS,)}
    assert [verdict.status for verdict in evaluate(own).gates] == ["fail", "pass"]
    assert own == {"extends": Path("team/base.toml"), "gates": (ROWS,)}


@pytest.mark.parametrize(
    ("base", "own", "says"),
    [
        ({"data": {"lable": "y"}}, {"data": {"id": "id"}}, "own.toml: in base.toml, data.lable: unknown key"),
        ({}, {"data": {"lable": "y"}}, "own.toml: data.lable: unknown key"),
        ({"gates": [ROWS, {"metric": "f1"}]}, {"gates": [ROWS]}, "own.toml: in base.toml, gates[2]: has no limit"),
        ({"gates": [ROWS, FLOOR]}, {"gates": [{"metric": "recal", "min": 0}]}, "own.toml: gates[1]: "),
        ({"gates": [FLOOR]}, {"gates": [FLOOR, FLOOR]}, "used 2 times"),
        ({"gates": FLOOR}, {"gates": [ROWS]}, "double brackets"),
        ({"gates": [FLOOR]}, {"gates": ROWS}, "double brackets"),
        ({"data": {"window": "1d"}}, {"data": {"id": "id"}}, "in own.toml and base.toml, data: window needs time"),
        ({"extends": "./own.toml"}, {}, "circle: own.toml extends base.toml extends own.toml"),
        ({"extends": "gone.toml"}, {}, "base.toml: extends: cannot read the config gone.toml"),
        ({"extends": ["a.toml"]}, {}, "base.toml: extends must be the path of one file"),
        ({"extend": "a.toml"}, {}, "Did you mean 'extends'"),
        ({}, {"data": {"extends": "a.toml"}}, "belongs at the top level"),
    ],
)
def test_a_mistake_names_the_file_that_it_is_written_in(base, own, says):
    with pytest.raises(ConfigError) as caught:
        over(settings() | base, own)
    assert says in str(caught.value)


@pytest.mark.parametrize(
    ("file", "right", "typo"),
    [
        ("team/base.toml", "[data]", "[data"),
        ("team/base.toml", "[[alerts]]", "[alerts]"),
        ("team/base.toml", "# top", 'extends = "../m.toml"'),
        ("m.toml", '"p"', '"p'),
        ("m.toml", "[[alerts]]", "[alerts]"),
    ],
)
def test_the_channels_of_both_files_hear_when_one_is_broken(file, right, typo, receiver, monkeypatch):
    for name in ("OPS", "OWN"):
        monkeypatch.setenv(name, f"json://{receiver.address}/{name}")
    Path("team").mkdir()
    Path("team/base.toml").write_text('# top\n[data]\n[history]\npath = "runs"\n[[alerts]]\nurl_env = "OPS"\n')
    own = 'extends = "team/base.toml"\nname = "churn"\n[model]\nscore = "p"\n[[alerts]]\nurl_env = "OWN"\n'
    Path("m.toml").write_text(own)
    Path(file).write_text(Path(file).read_text().replace(right, typo))
    with pytest.raises(ConfigError) as caught:
        read_config("m.toml")
    alert_on_error(Path("m.toml"), caught.value)
    assert [len(receiver.at(path)) for path in ("/OPS", "/OWN")] == [1, 1]
    assert Path("team/runs/churn/alerts.json").exists()
