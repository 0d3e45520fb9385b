import datetime
import json
import subprocess
import sys
from pathlib import Path

import pytest

from evalsteps import ConfigError, Result, RunError, evaluate
from evalsteps.config import read_config
from evalsteps.history.runs import History
from evalsteps.history.standing import standings
from evalsteps.pipeline.follow_up import follow_up
from evalsteps.result import to_json

from helpers import cells, settings, toml

GATES = [{"metric": "recall", "min": 0.7}, {"metric": "precision", "min": 0.7, "severity": "warn"}]
ROWS = {
    "pass": cells(tp=90, fn=10, tn=100),
    "warn": cells(tp=90, fn=10, fp=100),
    "fail": cells(tp=50, fn=50, tn=100),
    "invalid": cells(tp=1).with_columns(p=7.0),
}


@pytest.fixture(autouse=True)
def base(in_own_folder):
    costs = {"fn": 10, "tp": 2, "fp": 5, "currency": "EUR"}
    Path("base.toml").write_text(toml(settings({"path": "d.csv"}, gates=GATES, costs=costs, history={"path": "runs"})))


def audit(name, *statuses, **keys):
    (path := Path(f"{name}.toml")).write_text(toml({"extends": "base.toml", "name": name, **keys}))
    for status in statuses:
        ran(path, status)
    return path


def ran(path, status, at=None, as_of=None, aside=None):
    config, day = read_config(path), as_of or (at and at[:10])
    found = (
        Result.of_error(config.name, RunError("down")) if status == "error" else evaluate(path, ROWS[status], as_of=day)
    )
    result = Result(found.to_dict() | ({"created": f"{at}:00.000000+00:00"} if at else {}))
    history = History.of(config)
    return history.store.location(history.record(result, {"result.json": to_json(result).encode()}, aside))


def standing(path, now="2025-03-12T12:00"):
    (found,), _ = standings([path], datetime.datetime.fromisoformat(f"{now}Z"), trend_runs=12)
    return found


def listed(command, *paths):
    done = command("status", *paths, "--json")
    return done.code, [(row["name"], row["status"]) for row in json.loads(done.out)]


def test_the_worst_comes_first_and_decides_the_exit_code(command):
    paths, expected = [], []
    for status, code in {"pass": 0, "warn": 0, "fail": 1, "invalid": 3, "never": 4, "error": 4}.items():
        paths.append(audit(f"a-{status}", *([] if status == "never" else ["fail", status])))
        expected.insert(0, (f"a-{status}", status))
        assert listed(command, *paths) == (code, expected)


def test_a_row_has_the_reason_the_money_and_the_report(command):
    path = audit("churn", "fail", history={"url": "https://example.com/audits/"})
    (row,) = json.loads(command("status", path, "--json").out)
    (folder,) = Path("runs/churn").iterdir()
    assert row["report"] == f"https://example.com/audits/churn/{folder.name}/report.html"
    # Treating all costs 100 * 2 + 100 * 5, and the model 50 * 2 + 50 * 10.
    assert (row["money"]["value"], row["money"]["currency"], row["overdue"]) == (pytest.approx(100), "EUR", False)
    said = command("status", path).out
    assert "recall" in row["reason"] and row["reason"] in said and row["report"] in said and "EUR" in said


@pytest.mark.parametrize(
    ("at", "as_of", "now", "is_overdue"),
    [
        ("2025-03-10T05:01", None, "2025-03-16T23:00", False),
        ("2025-03-10T04:59", None, "2025-03-12T12:00", False),  # a runner starts early
        ("2025-03-10T03:00", None, "2025-03-12T12:00", True),
        ("2025-03-03T05:01", None, "2025-03-10T05:59", False),  # it may be running
        ("2025-03-03T05:01", None, "2025-03-10T06:01", True),
        ("2025-03-11T09:00", "2025-03-03", "2025-03-12T12:00", True),
    ],
)
def test_overdue_goes_by_the_schedule_in_its_zone(at, as_of, now, is_overdue):
    path = audit("weekly", schedule={"cron": "0 6 * * 1", "timezone": "Europe/Berlin"})  # 05:00 in UTC
    ran(path, "pass", at, as_of)
    found = standing(path, now)
    assert (found.status, found.exit_code) == ("pass", 4 if is_overdue else 0)
    assert str(found.missed) == ("2025-03-10 06:00:00+01:00" if is_overdue else "None")


@pytest.mark.parametrize(
    ("at", "as_of", "aside"),
    [
        ("2025-03-11T09:00", "2025-03-01", None),
        ("2025-03-11T09:00", "2025-03-10", "back_dated"),
        ("2025-03-11T09:00", "2025-03-11", "other_data"),
        ("2025-03-11T09:00", "2030-01-01", None),
        ("2025-03-01T09:00", "2025-03-11", None),
    ],
)
def test_a_run_by_hand_hides_neither_a_breach_nor_a_missed_run(at, as_of, aside):
    path = audit("daily", schedule={"cron": "0 6 * * *"})
    ran(path, "fail", "2025-03-10T06:00"), ran(path, "pass", at, as_of, aside)
    found = standing(path, "2025-03-11T12:00")
    assert (found.status, found.run.as_of, found.mark) == ("fail", "2025-03-10", "overdue")


def test_a_run_by_hand_counts_if_it_is_worse_or_there_is_no_other():
    ran(path := audit("a"), "pass", "2025-03-09T09:00", aside="other_data")
    assert standing(path).status == "pass"
    ran(path, "pass", "2025-03-10T06:00"), ran(path, "fail", "2025-03-11T09:00", aside="other_data")
    assert standing(path).status == "fail"


def test_a_run_on_other_data_is_recorded_as_one_and_alerts_link_to_the_address(command, receiver, monkeypatch):
    monkeypatch.setenv("OPS", f"json://{receiver.address}/ops")
    path = audit("churn EU", alerts=[{"url_env": "OPS"}], history={"url": "https://example.com/a"})
    follow_up(read_config(path), evaluate(path, ROWS["fail"]), Path("out"), False, print)
    (report,) = Path("runs").glob("*/*/report.html")
    (heard,) = receiver.at("/ops")
    assert f"https://example.com/a/{report.relative_to('runs')}" in heard and str(Path.cwd()) not in heard
    follow_up(read_config(path), evaluate(path, ROWS["pass"]), None, False, print, data="other.csv")
    assert listed(command, path) == (1, [("churn EU", "fail")])


@pytest.mark.parametrize("url", ["javascript:alert(1)", "https://me:hunter2@example.com", "https://a.com/?key=hunter2"])
def test_the_address_is_a_plain_one(url):
    with pytest.raises(ConfigError, match=r"history\.url") as caught:
        read_config(audit("a", history={"url": url}))
    assert "hunter2" not in str(caught.value)


def test_what_is_broken_shows_as_such_beside_the_others(command):
    paths = [audit(name, "pass") for name in ("fine", "damaged", "typo", "twin")]
    Path(ran("damaged.toml", "fail"), "result.json").write_text("{")
    audit("typo", gates=[{"metric": "recal", "min": 0}])
    Path("copy.toml").write_text(Path("twin.toml").read_text())
    code, rows = listed(
        command, *paths, "copy.toml", "gone.toml", "./fine.toml", audit("a", history={"path": "a.toml"})
    )
    assert code == 4
    assert rows == [*((name, "error") for name in ("a", "damaged", "gone", "twin", "twin", "typo")), ("fine", "pass")]


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Etc/GMT+12"])  # at any hour, one has another day than UTC
@pytest.mark.parametrize("mistake", ['alerts = [{url_env = "FORGOTTEN"}]', "gates = [{metric = 'recal'}]", "oops"])
def test_a_run_that_is_stopped_before_its_work_is_an_error_until_the_next(mistake, zone, command):
    path = audit("a", "pass", data={"timezone": zone})
    right = path.read_text()
    path.write_text(right + mistake)
    assert command("run", path, "--as-of", "2020-01-01").code == command("run", path).code == 2
    path.write_text(right)
    assert listed(command, path) == (4, [("a", "error")])
    assert len(list(Path("runs/a").glob("*/report.html"))) == 1
    ran(path, "pass")
    assert listed(command, path) == (0, [("a", "pass")])


@pytest.mark.parametrize("typo", ["", "oops\n[[gates]]"])
def test_a_stopped_run_does_not_create_the_history_that_it_lacks(typo, command, receiver, monkeypatch):
    monkeypatch.setenv("OPS", f"json://{receiver.address}/ops")
    path = audit("a", alerts=[{"url_env": "OPS"}])
    path.write_text(f'{path.read_text()}[[gates]]\nmetric = "f1"\nversus = "previous"\nworse_by_at_most = 0\n{typo}')
    assert command("run", path).code == 2
    assert len(receiver.at("/ops")) == 1
    assert not Path("runs").exists()


def test_a_base_is_left_out_unless_it_is_an_audit_too(command):
    audit("live", "pass"), audit("staging", "pass", extends="live.toml")
    done = command("status", *Path().glob("*.toml"))
    assert (done.code, "2 audits passed" in done.out, "base.toml" in done.err) == (0, True, True)
    Path("live.toml").write_text(Path("live.toml").read_text() + "oops")
    assert listed(command, *Path().glob("*.toml")) == (4, [("live", "error"), ("staging", "error")])
    audit("a", extends="b.toml"), audit("b", extends="a.toml")
    assert listed(command, "a.toml", "b.toml") == (4, [("a", "error"), ("b", "error")])
    assert command("status", "--out", "base.toml", "a.toml").code == 2


def test_a_history_in_object_storage(bucket, command):
    path = audit("remote", "pass", "fail", history={"path": bucket.url})
    assert listed(command, path) == (1, [("remote", "fail")])


def test_moving_a_gate_into_a_base_is_no_change_and_editing_the_base_is(command):
    Path("base.toml").write_text(toml(settings(history={"path": "runs"})))
    audit("a", "pass", gates=GATES)
    for gate in (GATES[1], GATES[1] | {"min": 0.1}):
        Path("base.toml").write_text(toml(settings(history={"path": "runs"}, gates=[gate])))
        audit("a", "pass", gates=GATES[:1])
    assert [run["changed"] for run in json.loads(command("history", "a.toml", "--json").out)] == [[], [], ["gates"]]


def test_status_opens_no_result_and_waits_for_no_heavy_import():
    path = audit("a", schedule={"cron": "0 6 * * *"})
    result = Path(ran(path, "fail"), "result.json")
    result.write_bytes(b" " * result.stat().st_size)
    program = (
        "import sys; from evalsteps.cli import run_command; code = run_command(['status', 'a.toml', '--out', 'p'])"
    )
    program += "; print(code, sys.modules.keys() & {'prefect', 'pandera', 'scipy', 'vl_convert'})"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).endswith("\n1 set()\n")


def test_an_earlier_result_is_parsed_only_for_the_metric_that_is_compared():
    path = audit("a", columns={"k": "'x, \"model\": \\n  ]' if p > 0.5 else 'y'"}, data={"slices": ["k"]})
    folder = Path(ran(path, "fail"))
    rows = [row for row in json.loads((folder / "result.json").read_text())["metrics"] if row["metric"] == "recall"]
    assert len(rows) >= 3
    opened = History.of(read_config(path)).result_in(folder.name, lambda name: name == "recall")
    assert opened.to_dict()["metrics"] == rows
