"""A query with the window's parameters gives the verdict of one without them."""

import datetime
from pathlib import Path

import polars as pl
import pytest

from evalsteps import ConfigError

from helpers import binary, complaint, figures, judged, notes, same, settings, statuses, toml, value
from warehouses import on

AS_OF = datetime.date(2026, 3, 1)
ALL = "SELECT * FROM {t}"
BY_DAY = f"{ALL} WHERE day >= :window_start AND day <= :window_end"
BY_TIME = f"{ALL} WHERE seen BETWEEN :window_start AND :window_end"
DAYS = {"time": "day", "window": "8d", "id": "id"}


def fill(warehouse, zone=""):
    """Four rows a day, one of them at midnight, from 40 days before the as-of day to 9 days after it."""
    start = datetime.datetime(2026, 1, 20)
    seen = pl.Series([start + datetime.timedelta(hours=6 * at) for at in range(200)])
    rows = binary(200).select("id", "y", "p", "tier", day=seen.dt.date(), seen=seen.dt.strftime(f"%F %T{zone}"))
    time = {"mariadb": "DATETIME"}.get(warehouse.kind, "TIMESTAMPTZ" if zone else "TIMESTAMP")
    warehouse.store(f"id INTEGER, y INTEGER, p DOUBLE PRECISION, tier TEXT, day DATE, seen {time}", rows.rows())
    return rows


def fetched(result):
    return {each["section"]: each["rows"] for each in result["inputs"]}


@on()
def test_only_the_windows_rows_are_fetched(warehouse):
    fill(warehouse)
    result = warehouse.judged(BY_DAY, DAYS, AS_OF)
    assert fetched(result) == {"data": 32}
    assert "query_widened" not in notes(result)
    same(figures(result), figures(warehouse.judged(ALL, DAYS, AS_OF)))


@on()
def test_the_times_of_the_last_day_are_not_lost(warehouse):
    fill(warehouse)
    result = warehouse.judged(BY_TIME, DAYS | {"time": "seen"}, AS_OF)
    assert value(result, "rows") == 32
    assert "query_widened" in notes(result)


@on("sqlite", "postgres", "duckdb")
@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "America/Los_Angeles"])
def test_nor_the_hours_that_another_zone_moves(warehouse, zone):
    fill(warehouse, "+00:00")
    data = DAYS | {"time": "seen", "timezone": zone}
    for query in (BY_TIME, BY_DAY):
        assert value(warehouse.judged(query, data, AS_OF), "rows") == 32


@on("sqlite")
@pytest.mark.parametrize(
    ("query", "window", "rows"),
    [
        (BY_TIME, "8d", 32),  # though the time that is judged by is a plain date
        (BY_TIME, "1d", 4),  # where the query at first gives nothing
        (f"{ALL} WHERE day > :window_start", "8d", 32),
        (f"{ALL} WHERE day < :window_end", "8d", 32),
        (f"{ALL} WHERE day BETWEEN :window_start AND :as_of", "1mo", 112),
        (f"{ALL} WHERE day = :as_of", "8d", 4),
    ],
)
def test_other_ways_to_write_it(warehouse, query, window, rows):
    fill(warehouse)
    assert value(warehouse.judged(query, DAYS | {"window": window}, AS_OF), "rows") == rows


@on("sqlite")
def test_a_query_that_picks_the_latest_rows_keeps_its_dates(warehouse):
    fill(warehouse)
    query = f"{ALL} WHERE day = (SELECT max(day) FROM {{t}} WHERE day BETWEEN :window_start AND :window_end)"
    assert value(warehouse.judged(query, DAYS, AS_OF), "rows") == 4


@on("sqlite", "mariadb")
@pytest.mark.parametrize("condition", ["seen <= :as_of", "NOT :as_of < seen", "seen BETWEEN :window_start AND :as_of"])
def test_a_time_that_is_cut_at_the_start_of_the_as_of_day_is_in_doubt(warehouse, condition):
    fill(warehouse)
    gates = [{"metric": "rows", "min": 1}]
    (entry,) = warehouse.judged(f"{ALL} WHERE {condition}", DAYS | {"time": "seen"}, AS_OF, gates=gates)["gates"]
    assert entry["status"] == "undefined" and ":window_end instead" in entry["caveats"][0]
    assert warehouse.judged(f"{ALL} WHERE day < :as_of", DAYS, AS_OF, gates=gates)["status"] == "pass"


@on("sqlite")
def test_also_where_the_query_returns_only_the_day(warehouse):
    fill(warehouse)
    assert (
        "leaves out 4 rows" in notes(warehouse.judged(f"{ALL} WHERE seen <= :as_of", DAYS, AS_OF))["query_cuts_a_day"]
    )


@on("sqlite")
def test_but_rows_whose_labels_are_due_are_older_than_the_cut(warehouse):
    fill(warehouse)
    sections = {"gates": [{"metric": "accuracy", "min": 0}], "labels": {"mature_after": "3d"}}
    assert warehouse.judged(f"{ALL} WHERE seen <= :as_of", DAYS, AS_OF, **sections)["status"] == "pass"


@on("sqlite")
def test_so_is_a_day_that_ends_earlier_in_the_databases_zone(warehouse):
    fill(warehouse, "+00:00")
    query, data = f"{ALL} WHERE date(seen) <= :as_of", DAYS | {"time": "seen"}
    assert value(warehouse.judged(query, data, AS_OF), "rows") == 32
    in_the_west = warehouse.judged(query, data | {"timezone": "America/Los_Angeles"}, AS_OF)
    assert "leaves out 2 rows" in notes(in_the_west)["query_cuts_a_day"]


@on("sqlite")
def test_dates_that_are_compared_as_text_are_invalid(warehouse):
    fill(warehouse)
    written = "SELECT * FROM (SELECT id, y, p, day AS iso, strftime('%d.%m.%Y', day) AS day FROM {t})"
    assert "convert the column" in complaint(warehouse.judged(f"{written} WHERE day >= :window_start", DAYS, AS_OF))
    assert value(warehouse.judged(f"{written} WHERE iso >= :window_start", DAYS, AS_OF), "rows") == 32


@on("sqlite", "duckdb")
def test_late_labels_recent_drift_and_a_reference_before_the_window(warehouse):
    fill(warehouse)

    def run(predictions, labels, reference):
        sections = {
            "labels": warehouse.source(labels.replace("*", "id, y")) | {"mature_after": "10d"},
            "reference": warehouse.source(reference.replace("*", "y, p, tier")),
            "drift": {"columns": "all"},
            "gates": [{"metric": "psi[p]", "max": 9}, {"metric": "age_days", "max": 0}],
        }
        return warehouse.judged(predictions.replace("*", "id, p, tier, day"), DAYS, AS_OF, **sections)

    bound = run(BY_DAY, BY_TIME, f"{ALL} WHERE day < :window_start")
    same(figures(bound), figures(run(ALL, ALL, f"{ALL} WHERE day < '2026-02-12'")))
    assert (fetched(bound)["data"], fetched(bound)["reference"]) == (18 * 4, 23 * 4)
    assert fetched(bound)["labels"] <= 21 * 4
    assert "unmatched_labels" not in notes(bound)


@on("sqlite")
def test_labels_of_the_last_day_are_not_lost(warehouse):
    rows = fill(warehouse)
    labels = warehouse.source(BY_TIME.replace("*", "id, y"))
    assert value(judged(rows.drop("y"), DAYS | {"min_label_coverage": 0}, AS_OF, labels=labels), "label_coverage") == 1


@on("sqlite")
def test_a_slice_that_stopped_before_the_window_still_breaches_its_age(warehouse):
    fill(warehouse)
    warehouse.run("DELETE FROM {t} WHERE tier = 'pro' AND day > '2026-02-01'")
    result = warehouse.judged(
        BY_DAY, DAYS, AS_OF, gates=[{"metric": "age_days", "max": 9, "by": "tier", "min_rows": 1}]
    )
    assert statuses(result) == {"basic": "pass", "plus": "pass", "pro": "fail"}


@on("sqlite")
def test_an_empty_answer_names_the_dates(warehouse):
    fill(warehouse)
    said = complaint(warehouse.judged(BY_DAY, DAYS, "2027-01-08"))
    assert "no rows" in said
    assert ":window_start = 2027-01-01, :window_end = 2027-01-08" in said


@on("sqlite")
def test_a_window_that_is_not_configured(warehouse):
    fill(warehouse)
    with pytest.raises(ConfigError, match=r"data\.query: :window_end needs time and window"):
        warehouse.judged(BY_DAY, {"time": "day"})
    with pytest.raises(ConfigError, match=r"reference\.query: :window_end needs"):
        warehouse.judged(ALL, reference=warehouse.source(BY_DAY), gates=[{"metric": "psi[p]", "max": 1}])


@on("sqlite")
def test_targets_are_of_the_recent_rows(warehouse, command, tmp_path):
    rows = fill(warehouse)
    data = warehouse.source(BY_TIME) | DAYS | {"time": "seen"}
    config = settings(data, labels={"mature_after": "20d"}, model={"score": "p", "threshold": 0})
    (tmp_path / "a.toml").write_text(toml(config))
    assert command("targets", "a.toml", "--out", "list.csv", "--as-of", AS_OF).code == 0
    recent = rows.filter(pl.col("day").is_between(datetime.date(2026, 2, 22), AS_OF))
    assert sorted(pl.read_csv("list.csv")["id"]) == sorted(recent["id"])


@on("sqlite", "duckdb")
def test_with_a_filter(warehouse):
    fill(warehouse)
    data = DAYS | {"time": "seen", "filter": "tier == 'pro' and p > 0.1"}
    same(figures(warehouse.judged(BY_TIME, data, AS_OF)), figures(warehouse.judged(ALL, data, AS_OF)))


@on("sqlite")
@pytest.mark.parametrize(("accept", "code"), [([], 3), (["query_cuts_a_day"], 0)])
def test_no_list_of_targets_lacks_a_day_unless_that_is_accepted(warehouse, command, accept, code):
    fill(warehouse)
    gate = {"metric": "rows", "min": 1} | ({"accept": accept} if accept else {})
    config = settings(warehouse.source(f"{ALL} WHERE seen <= :as_of") | DAYS, gates=[gate])
    Path("list.toml").write_text(toml(config))
    said = command("targets", "list.toml", "--out", "list.csv", "--as-of", AS_OF)
    assert (said.code, Path("list.csv").exists()) == (code, not code)
