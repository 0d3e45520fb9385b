import datetime
import json
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from evalsteps import ConfigError, evaluate
from evalsteps.config import read_config
from evalsteps.history.runs import History
from evalsteps.pipeline.follow_up import follow_up

from helpers import cells, notes, write_audit

GATE = {"metric": "recall", "versus": "previous", "worse_by_at_most": 0.05, "name": "steady"}
# Records a stored result again; given a number above 0, it is killed while it writes that file.
RECORDER = """
import json, os, sys
from evalsteps.history.runs import History
from evalsteps.config import read_config
from evalsteps.public_result import Result
left, sync = [int(sys.argv[1])], os.fsync
def dying(file):
    left[0] -= 1
    return sync(file) if left[0] else os.kill(os.getpid(), 9)
os.fsync = dying
content = open("result.json", "rb").read()
History.of(read_config("audit.toml")).record(Result(json.loads(content)), {"result.json": content, "summary.md": b""})
"""


def configured(place, **sections):
    return write_audit(Path(), None, name="weekly", history={"path": str(place)}, **{"gates": [GATE]} | sections)


@pytest.fixture(params=["folder", "s3"])
def config(request, tmp_path):
    return configured(tmp_path if request.param == "folder" else request.getfixturevalue("bucket").url + "/audits")


def recorded(config, rows, as_of=None):
    result = evaluate(config, rows, as_of=as_of)
    History.of(read_config(config)).record(result, {"result.json": json.dumps(result.to_dict()).encode()})
    return result.to_dict()


def record(config, day, found):
    """A run on that day of March in which `found` of 100 positives are found."""
    return recorded(config, cells(tp=found, fn=100 - found, tn=100), datetime.date(2025, 3, day))


def listed(command, *options):
    return json.loads(command("history", "audit.toml", "--json", *options).out)


def test_a_bad_run_does_not_become_the_new_normal(config):
    gates = [record(config, day, found)["gates"][0] for day, found in enumerate([80, 60, 61, 78, 74], 1)]
    assert [each["status"] for each in gates] == ["skipped", "fail", "fail", "pass", "pass"]
    assert [each["value"] for each in gates[1:]] == pytest.approx([-0.2, -0.19, -0.02, -0.04])
    assert "2025-03-01" in gates[2]["message"]


def test_runs_go_by_their_as_of_day(config, command):
    record(config, 20, 90)
    assert record(config, 5, 50)["gates"][0]["status"] == "skipped"
    assert record(config, 25, 50)["status"] == "fail"
    assert [f"{each['as_of'][-2:]} {each['status']}" for each in listed(command)] == ["05 pass", "20 pass", "25 fail"]
    assert len(listed(command, "--last", 2)) == 2


def test_a_history_that_is_not_there_is_no_first_run(bucket):
    for place in ("unmounted", "s3://no-such-bucket/audits"):
        with pytest.raises(ConfigError, match="does not exist"):
            evaluate(configured(place), cells(tp=40))


def test_check_reads_the_history_and_never_writes_it(command):
    Path("runs").mkdir()
    record(config := configured("runs"), 1, 90)
    before = sorted(Path("runs").rglob("*"))
    cells(tp=50, fn=50).write_csv("worse.csv")
    assert command("check", config, "--data", "worse.csv", "--out", "out").code == 1
    assert sorted(Path("runs").rglob("*")) == before


@pytest.mark.parametrize("damage", [b"", b"{", b"[]", b'{"format": 1}', b'{"format": 99}'])
def test_an_unreadable_run_is_reported_and_passed_over(damage, command):
    config = configured(".")
    record(config, 1, 80), record(config, 2, 95)
    (newest,) = Path("weekly").glob("2025-03-02*/result.json")
    newest.write_bytes(damage)
    assert newest.parent.name in command("history", config).err
    result = record(config, 3, 80)
    assert (result["status"], result["gates"][0]["value"]) == ("pass", 0)
    assert "history_unreadable" in notes(result)


def test_changed_settings_are_marked_in_the_list_and_the_report(command):
    record(configured(".", costs={"fn": 10}), 1, 80)
    record(configured(".", costs={"fn": 10}), 2, 80)
    config = configured(".", costs={"fn": 20})
    result = evaluate(config, cells(tp=80, fn=20, tn=100), as_of=datetime.date(2025, 3, 3))
    assert not follow_up(read_config(config), result, None, False, print).unwritten
    assert [each["changed"] for each in listed(command)] == [[], [], ["costs"]]
    assert "costs changed" in command("history", config).out
    (report,) = Path("weekly").glob("*/report.html")
    assert "costs changed" in report.read_text().partition('id="lead-chart"')[2].partition("</figure>")[0]


def recorder(dies_at=0):
    return subprocess.Popen([sys.executable, "-c", RECORDER, str(dies_at)])


@pytest.mark.slow
def test_a_killed_run_leaves_nothing_and_eight_at_once_lose_nothing(command):
    Path("result.json").write_text(json.dumps(record(configured("."), 1, 80)))
    assert [each.wait() for each in [recorder(at) for at in (1, 2, 3)]] == [-signal.SIGKILL] * 3
    assert len(listed(command)) == 1
    assert [each.wait() for each in [recorder() for _ in range(8)]] == [0] * 8
    assert len(listed(command)) == 9
    assert command("history", "audit.toml").err == ""


def test_a_long_history_is_read_only_as_far_as_needed():
    record(config := configured("."), 1, 80)
    for old in range(10_000):
        Path("weekly", f"2020-01-01_{old}").mkdir()  # would be reported as unreadable, if it were read
    result = record(config, 2, 80)
    assert result["gates"][0]["status"] == "pass"
    assert "history_unreadable" not in notes(result)


@pytest.mark.parametrize("name", ["../outside", "a/b", ".", "名前"])
def test_a_name_cannot_leave_the_history(name, tmp_path):
    record(write_audit(tmp_path, None, name=name, history={"path": "runs"}), 1, 80)
    assert len(list(tmp_path.rglob("result.json"))) == len(list(tmp_path.glob("runs/[!.]*/*/result.json"))) == 1


def test_slices_are_followed_across_spellings_and_missed_if_all_are_gone():
    config = configured(".", gates=[GATE | {"by": "senior"}])

    def run(found, senior):
        return recorded(config, cells(tp=found, fn=100 - found).with_columns(senior=pl.lit(senior)))["status"]

    assert [run(80, 1), run(20, 1.0), run(20, "yes"), run(80, True)] == ["pass", "fail", "fail", "pass"]


def test_a_thin_run_does_not_hide_a_slices_collapse():
    config, statuses = configured(".", gates=[GATE | {"by": "tier"}]), []
    for small in (cells(tp=100), cells(tp=5), cells(tp=10, fn=90)):
        parts = [rows.with_columns(tier=pl.lit(name)) for name, rows in (("a", cells(tp=100)), ("b", small))]
        statuses.append(recorded(config, pl.concat(parts))["status"])
    assert statuses == ["pass", "pass", "fail"]


def test_only_a_new_name_accepts_a_new_level():
    unnamed = {"metric": "recall", "versus": "previous", "worse_by_at_most": 0.05}
    record(configured(".", gates=[unnamed]), 1, 90), record(configured(".", gates=[unnamed]), 2, 30)
    assert record(configured(".", gates=[unnamed | {"worse_by_at_most": 0.01}]), 3, 30)["status"] == "fail"
    assert record(configured(".", gates=[unnamed | {"name": "new level"}]), 4, 30)["status"] == "pass"


def test_a_period_is_not_held_against_itself():
    with pytest.raises(ConfigError, match="against itself"):
        read_config(configured(".", data={"time": "at", "period": "1w"}, gates=[GATE | {"by": "period"}]))


def test_a_damaged_index_entry_is_rebuilt_from_the_result(command):
    record(configured("."), 1, 80)
    (entry,) = Path("weekly").glob("*/entry.json")
    entry.write_text(json.dumps(json.loads(entry.read_text()) | {"gates": None}))
    assert listed(command)[0]["gates"][0]["name"] == "steady"
