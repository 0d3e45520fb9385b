import datetime
import json
import pickle
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

from evalsteps import ConfigError
from evalsteps.config.filters import RowFilter
from evalsteps.config.sections import Source
from evalsteps.sources import Request, load
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Threads

from helpers import binary, complaint, figures, judged, notes, same, value, write_audit

CHURN = {"filter": "model == 'churn'"}
OURS = binary(150).with_columns(model=pl.lit("churn"), at=datetime.date(2026, 2, 1))


def text(name, *lines):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("\n".join(lines) + "\n")
    return name


def shared_with_faults():
    """Each of our rows between two of another model, in which nothing is right."""
    ours = OURS.cast(pl.String).with_row_index()
    theirs = ours.with_columns(model=pl.lit("fraud"), y=pl.lit("maybe"), at=pl.lit("never"), tier=pl.lit("#REF!"))
    wrong = [theirs.with_columns(p=pl.lit(score)) for score in ("7,5", "high", "[1, 2]")]
    return pl.concat([wrong[0], ours, *wrong[1:]]).sort("index", maintain_order=True).drop("index")


@pytest.mark.parametrize(
    "kind, formula",
    [
        *((kind, "p >= 0 and model in ['churn']") for kind in ("frame", "csv", "ndjson")),
        *((kind, "model == 'churn'") for kind in ("lazy", "parquet", "sqlite")),
        ("pandas", "is_ours"),
    ],
)
def test_the_rows_of_other_models_do_not_matter(kind, formula, shrink, monkeypatch):
    data = {"id": "id", "slices": ["tier"], "time": "at", "period": "1mo"}
    expected = figures(judged(OURS, data))
    shrink(200)
    rows = shared_with_faults()
    source = {"frame": rows, "lazy": rows.lazy(), "pandas": rows.to_pandas()}.get(kind)
    if kind == "sqlite":
        with closing(sqlite3.connect("w.db")) as connection:
            rows.to_pandas().to_sql("t", connection)
        monkeypatch.setenv("WAREHOUSE", "sqlite:///w.db")
        data |= {"url_env": "WAREHOUSE", "query": "SELECT * FROM t"}
    elif source is None:
        getattr(rows, f"write_{kind}")(source := f"d.{kind}")
    result = judged(source, data | {"filter": formula}, columns={"is_ours": "model == 'churn'"})
    same(figures(result), expected)
    assert (result["inputs"][0]["rows"], result["inputs"][0]["rows_left_out"]) == (600, 450)
    assert notes(result)["filtered"] == "data.filter keeps 150 of 600 rows, and leaves out 450."


@pytest.mark.parametrize(
    "ours, score, said",
    [
        ("1,7", "p", "row 3: '7'"),
        ("1,[0.5]", "p[1]", "row 3: '[0.5]'"),
        ('1,"1,234"', "p", "'1,234' in row"),
    ],
)
@pytest.mark.parametrize("others", [0, 9])
def test_a_problem_has_the_rows_number_in_the_file(ours, score, said, others):
    text("d.csv", "model,y,p", "fraud,0,0", "fraud,0,0", f"churn,{ours}", *["fraud,0,0"] * others)
    assert said in complaint(judged("d.csv", CHURN, model={"score": score}))


def test_in_a_folder_it_is_the_number_in_that_file_and_other_models_may_have_other_columns():
    text("d/model=a/x.csv", "anything,else", "1,2", "3,4")
    text("d/model=churn/x.csv", "y,p,v", "1,0.9,2", "0,0.2,1", "0,7,2")
    assert value(judged("d", {"filter": "model == 'churn' and p < 1"}), "rows") == 2
    assert "model=churn/x.csv row 3: '7'" in complaint(judged("d", CHURN))
    drift = {"reference": {"path": "d"}, "gates": [{"metric": "psi[*]", "max": 0, "min_rows": 1}]}
    result = judged("d", {"filter": "model == 'churn' and p < 1"}, **drift)
    assert {gate["column"] for gate in result["gates"]} == {"p", "v", "model"}


def test_another_models_file_may_hold_lists_where_ours_holds_numbers():
    Path("d").mkdir()
    OURS.write_parquet("d/a.parquet")
    OURS.with_columns(model=pl.lit("fraud"), p=pl.concat_list("p", "p")).write_parquet("d/b.parquet")
    assert value(judged("d", {"filter": "p >= 0 and model == 'churn'"}), "rows") == 150
    for formula in ("model == 'fraud'", "p >= 0", "p == 'x'"):
        assert "b.parquet: p: the column holds List" in complaint(judged("d", {"filter": formula}))
    assert "keeps no row" in complaint(judged("d", {"filter": "p >= 0 and model == 'x'"}))


def test_short_lists_of_other_models_do_not_matter_even_to_the_filter():
    rows = pl.DataFrame({"model": ["x", "churn", "churn", "churn"], "y": [1, 1, 0, 0]})
    rows = rows.with_columns(p=pl.Series([[1.0], [0.1, 0.9], [0.8, 0.2], [1.0, 0.0]]))
    for formula, kept in (
        ("model == 'churn'", 3),
        ("p[1] > 0 and model == 'churn'", 2),
        ("model != 'x' and p[0] < 1", 2),
    ):
        assert value(judged(rows, {"filter": formula}, model={"score": "p[1]"}), "rows") == kept


def test_one_that_keeps_no_row_names_the_values_that_there_are():
    said = complaint(judged(shared_with_faults(), {"filter": "model == 'chrun'"}))
    assert "keeps no row. model has 'churn', 'fraud'. Did you mean 'churn'?" in said


def test_a_text_that_is_in_no_row_gets_a_note():
    result = judged(OURS, {"filter": "model != 'chrun' and p >= 0"})
    assert "'chrun', which is in no row" in notes(result)["value_matches_nothing"]


def test_rows_that_only_spell_the_model_otherwise_get_a_note():
    text("d.csv", "model,y,p", "churn,1,0.9", "churn,0,0.2", "Churn,0,0.2", "churn2,0,0.2")
    result = judged("d.csv", CHURN)
    assert value(result, "rows") == 2
    assert "for 'churn', which is not the same as 'Churn'." in notes(result)["filter_near_miss"]


@pytest.mark.parametrize("cell", ["", "#REF!"])
def test_a_row_that_cannot_be_decided_is_not_dropped_quietly(cell):
    text("d.csv", "model,y,p", "churn,1,0.9", f"{cell},1,0.1", "churn,0,0.2")
    result = judged("d.csv", CHURN)
    assert "1 row for which \"model == 'churn'\" is neither true nor false" in complaint(result)
    assert f"row 2: 'model = {cell or '(empty)'}'" in complaint(result)
    assert value(judged("d.csv", {"filter": "not empty(model) and model == 'churn'"}), "rows") == 2


def test_values_are_equal_by_the_one_rule():
    text("d.csv", "version;y;p", "2,0;1;0,9", "2;0;0,2", "2,5;0;0,2")
    for formula in ("version == 2", "version == '2.0'"):
        assert value(judged("d.csv", {"filter": formula}), "rows") == 2


def test_mistakes_in_it():
    with pytest.raises(ConfigError, match="It is not SQL: write =="):
        judged(OURS, {"filter": "model = 'churn'"})
    assert "data.filter: there is no column 'modle'" in complaint(judged(OURS, {"filter": "modle == 'churn'"}))
    with pytest.raises(ConfigError, match=r"data\.filter: 'churn' is text"):
        judged(OURS, {"filter": "'churn'"})
    with pytest.raises(ConfigError, match=r"labels\.filter needs path"):
        judged(OURS, labels=CHURN | {"first_due": "2026-01-01"})


def test_the_reference_takes_the_datas_filter_unless_it_has_its_own_or_lacks_the_columns():
    pl.concat([OURS, OURS.head(50).with_columns(model=pl.lit("old"), id=pl.col("id") + 1000)]).write_csv("shared.csv")
    OURS.drop("model").write_csv("plain.csv")

    def against(data=CHURN, **reference):
        return judged(
            "shared.csv", data, reference=reference, gates=[{"metric": "rows", "versus": "reference", "min": -1e9}]
        )

    assert against(path="shared.csv")["gates"][0]["value"] == 0
    assert against(path="shared.csv", filter="model == 'old'")["gates"][0]["value"] == 100
    whole = against(path="shared.csv", filter="true")
    assert whole["gates"][0]["value"] == -50
    assert "Rows of other models may be mixed in" in notes(whole)["filter_differs"]
    plain = against(path="plain.csv")
    assert plain["gates"][0]["value"] == 0
    assert "reference: All its rows are used" in notes(plain)["filter_not_applied"]
    partly = against({"filter": "model == 'churn' and fee > 0"}, path="plain.csv")
    assert "unless [reference] has a filter of its own: there is no column 'model'" in complaint(partly)


def test_freshness_and_the_users_schema_see_only_the_rows_that_are_kept():
    text("checks.py", "import pandera.polars as pa", "S = pa.DataFrameSchema({'id': pa.Column(int, unique=True)})")
    rows = pl.concat([OURS, OURS.with_columns(model=pl.lit("fraud"), at=datetime.date(2026, 2, 10))])
    data = CHURN | {"time": "at", "schema": "checks:S"}
    result = judged(rows, data, datetime.date(2026, 2, 10), gates=[{"metric": "age_days", "max": 2}])
    assert (result["status"], result["gates"][0]["value"]) == ("fail", 9)


def test_targets_lists_rows_by_their_number_in_the_file(tmp_path, command):
    rows = pl.DataFrame({"model": ["fraud", "churn", "fraud", "churn"], "p": [0.9, 0.1, 0.9, 0.8]})
    assert command("targets", write_audit(tmp_path, rows, CHURN), "--out", "list.csv").code == 0
    assert pl.read_csv("list.csv")["row"].to_list() == [4]


def test_a_list_in_another_models_json_record_does_not_matter():
    records = [("fraud", 0, [0.5, 0.5]), ("churn", 1, 0.9), ("churn", 0, 0.1)]
    text("d.jsonl", *(json.dumps(dict(zip(("model", "y", "p"), each, strict=True))) for each in records))
    assert value(judged("d.jsonl", CHURN), "roc_auc") == 1
    assert "is a list" in complaint(judged("d.jsonl", {"filter": "model == 'fraud'"}))


def test_a_few_rows_of_many_travel_to_a_worker_without_the_others():
    rows = pl.DataFrame({"n": range(100_000)})
    with Spill() as spill:
        picked = RowFilter("data.filter", "n > 99_997", {})
        dataset = load(
            Request(Source(), "data", {"n": frozenset({"raw"})}, spill, Threads(), filter=picked), Path(), rows
        )
        sent = pickle.dumps(dataset.row_groups[0])
    assert len(sent) < 5_000
    assert pickle.loads(sent).row_numbers().tolist() == [99_998, 99_999]
