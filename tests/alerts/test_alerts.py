import datetime
import json
import logging
import os
import time
from pathlib import Path

import polars as pl
import pytest

from evalsteps import ConfigError, RunError, evaluate
from evalsteps.pipeline.broken_config import alert_on_error
from evalsteps.pipeline.follow_up import follow_up, is_back_dated, read_for_audit
from evalsteps.public_result import Result
from evalsteps.table.days.window import today

from helpers import binary, cells, write_audit
from services import smtp_server, unused_port

pytestmark = pytest.mark.usefixtures("no_pauses")
GATES = [{"metric": "recall", "min": 0.7}, {"metric": "precision", "min": 0.7, "severity": "warn"}]
GOOD, WARNING = cells(tp=90, fn=10, tn=100), cells(tp=90, fn=10, fp=100)
BAD, WORSE = cells(tp=50, fn=50, tn=100), cells(tp=40, fn=60, tn=100)
INVALID = GOOD.with_columns(p=7.0)
REFUSED = "the service refused it, or could not be reached"


@pytest.fixture
def audit(receiver, monkeypatch):
    """Call it with rows, or with an error: it does what follows a run, and returns what was not delivered."""
    monkeypatch.setenv("OPS", f"json://{receiver.address}/ops-secret")
    monkeypatch.setenv("TEAM", f"json://{receiver.address}/team")
    monkeypatch.setenv("PING", f"http://{receiver.address}/ping")

    def run(rows, as_of=None, days_late=0, alerts=({"url_env": "OPS"},), **sections):
        path = write_audit(Path(), None, **{"name": "weekly", "gates": GATES, "alerts": list(alerts)} | sections)
        config = read_for_audit(path)
        day = as_of or today(config) - datetime.timedelta(days_late)
        result = Result.of_error("weekly", rows) if isinstance(rows, Exception) else evaluate(config, rows, as_of=day)
        return follow_up(config, result, None, is_back_dated(config, as_of), print).undelivered

    return run


def titles(receiver, path="/ops-secret"):
    return [json.loads(body)["title"].removeprefix("evalsteps: weekly ") for body in receiver.at(path)]


def test_a_breach_alerts_once_a_change_at_once_and_recovery_once(audit, receiver):
    down = RunError("the warehouse is down")
    for rows in (GOOD, BAD, WORSE, WARNING, WARNING, INVALID, INVALID[:50], down, down, GOOD, GOOD):
        assert audit(rows) == []
    assert titles(receiver) == ["failed", "warning", "invalid data", "could not run", "all clear"]


def test_a_gate_that_waits_for_labels_does_not_clear_its_breach(audit, receiver):
    young = {"labels": {"first_due": "2999-01-01"}, "gates": [*GATES, {"metric": "rows", "min": 150}]}
    none = GOOD.with_columns(y=None)
    for rows in (none, BAD, none, BAD, none[:100], none, GOOD, none[:100], none):
        assert audit(rows, **young) == []
    assert titles(receiver) == ["failed", "failed", "still open", "all clear", "failed", "all clear"]
    assert "No labels are due before 2999-01-01" in json.loads(receiver.at("/ops-secret")[-1])["message"]


def test_a_breach_stays_open_past_a_lost_message_or_an_error_while_labels_are_awaited(audit, receiver):
    young, none = {"labels": {"first_due": "2999-01-01"}}, GOOD.with_columns(y=None)
    receiver.refusals["/ops-secret"] = 3
    for rows in (BAD, none, none, RunError("down"), none, none, GOOD):
        audit(rows, **young)
    assert titles(receiver) == ["still open", "could not run", "still open", "all clear"]


def test_a_url_that_comes_back_gets_its_all_clear(audit, receiver, monkeypatch):
    for paths, rows in (("ab", BAD), ("a", GOOD), ("a", GOOD), ("ab", GOOD), ("ab", GOOD)):
        monkeypatch.setenv("OPS", " ".join(f"json://{receiver.address}/{path}" for path in paths))
        audit(rows)
    assert titles(receiver, "/a") == titles(receiver, "/b") == ["failed", "all clear"]


def test_a_lost_volume_is_heard_of_and_stays_lost(audit, receiver):
    Path("volume/runs").mkdir(parents=True)
    gates = [{"metric": "recall", "versus": "previous", "worse_by_at_most": 0.1}]
    sections = {"name": "weekly", "gates": gates, "history": {"path": "runs"}, "alerts": [{"url_env": "OPS"}]}
    read_for_audit(path := write_audit(Path("volume"), None, **sections))
    path.unlink()
    for folder in ("volume/runs", "volume"):
        Path(folder).rmdir()
        alert_on_error(path, ConfigError("it is gone"))
        assert not Path(folder).exists()
    assert titles(receiver) == ["could not run"] * 2


def test_a_mistake_that_was_told_under_another_history_gets_its_all_clear(audit, receiver):
    audit(GOOD)
    write_audit(Path(), None, name="weekly", history={"path": "other"}, alerts=[{"url_env": "OPS"}], typo=1)
    alert_on_error(Path("audit.toml"), ConfigError("it is broken"))
    audit(GOOD)
    assert titles(receiver) == ["could not run", "all clear"]


def test_a_message_has_the_audit_the_figures_and_the_report(audit, receiver):
    audit(BAD)
    said = json.loads(receiver.at("/ops-secret")[0])["message"]
    assert all(part in said for part in ("weekly", "recall", "0.5", "0.7"))
    assert Path(said.rpartition("Report: ")[2]).is_file()


def test_a_breach_is_repeated_after_a_while(audit, receiver):
    audit(BAD)
    state = Path(".evalsteps/weekly/alerts.json")
    for hours, heard in ((20, 1), (4, 2)):
        known = json.loads(state.read_text())
        known["OPS"]["at"] -= hours * 3600
        state.write_text(json.dumps(known))
        audit(BAD)
        assert len(titles(receiver)) == heard


def test_delivery_is_retried_and_stays_owed(audit, receiver):
    both = [{"url_env": "OPS"}, {"url_env": "TEAM"}]
    receiver.refusals |= {"/ops-secret": 1000, "/team": 2}
    (fault,) = audit(BAD, alerts=both)
    assert "OPS" in fault and "secret" not in fault
    assert (titles(receiver), titles(receiver, "/team")) == ([], ["failed"])
    receiver.refusals.clear()
    assert audit(BAD, alerts=both) == []
    assert titles(receiver) == titles(receiver, "/team") == ["failed"]
    assert not [file for file in Path().rglob("*.*") if file.is_file() and b"ops-secret" in file.read_bytes()]


def test_an_all_clear_stays_owed_too(audit, receiver):
    audit(BAD)
    receiver.refusals["/ops-secret"] = 1000
    assert audit(GOOD)
    receiver.refusals.clear()
    audit(GOOD)
    assert titles(receiver) == ["failed", "all clear"]


def test_what_was_heard_is_kept_in_object_storage(audit, receiver, bucket):
    for rows in (BAD, BAD, GOOD):
        audit(rows, history={"path": bucket.url})
    assert titles(receiver) == ["failed", "all clear"]
    assert "".join(bucket.keys()).count("/result.json") == 3
    assert not Path(".evalsteps").exists()


def test_a_back_dated_run_is_recorded_and_alerts_no_one(audit, receiver):
    audit(BAD, as_of=datetime.date(2020, 1, 1))
    assert titles(receiver) == []
    assert len(list(Path(".evalsteps/weekly").glob("2020-01-01*"))) == 1


def test_a_history_that_cannot_be_written_is_an_alert(audit, receiver):
    Path("full").write_text("not a folder")
    audit(GOOD, history={"path": "full/runs"})
    assert titles(receiver) == ["could not run"]


def test_a_history_that_cannot_be_written_is_news_during_a_known_breach(audit, receiver, monkeypatch):
    def disk_is_full(*_):
        raise OSError(28, os.strerror(28))

    audit(BAD)
    with monkeypatch.context() as patch:
        patch.setattr("evalsteps.support.storage.Folder.add_run", disk_is_full)
        audit(BAD), audit(BAD)
    _, news = receiver.at("/ops-secret")
    assert "cannot write the history" in news and "recall" in news


@pytest.mark.parametrize("damage", ["", '{"OPS": {"brea', "[]", '{"OPS": {"at": "noon"}}', "[" * 100_000], ids=len)
def test_a_damaged_state_loses_no_all_clear(damage, audit, receiver):
    both = [{"url_env": "OPS"}, {"url_env": "TEAM"}]
    audit(BAD, alerts=both)
    Path(".evalsteps/weekly/alerts.json").write_text(damage)
    receiver.refusals["/ops-secret"] = 3
    assert audit(GOOD, alerts=both)
    audit(GOOD, alerts=both), audit(GOOD, alerts=both)
    assert titles(receiver) == ["failed", "all clear"]


@pytest.mark.parametrize(
    ("runs", "heard"),
    [
        ([(1, BAD)], ["failed"]),
        ([(3, BAD), (2, WORSE), (1, BAD), (0, BAD)], ["failed"]),
        ([(3, BAD), (2, GOOD), (1, GOOD)], ["failed", "all clear"]),
        ([(0, GOOD), (2, BAD)], ["failed"]),
        ([(0, BAD), (1, GOOD)], ["failed"]),
        ([(3, BAD), (1, BAD), (2, GOOD)], ["failed"]),
        ([(1, BAD), (3, WARNING), (2, GOOD)], ["failed", "warning"]),
        ([(1, BAD), (2, GOOD), (0, GOOD)], ["failed", "all clear"]),
        ([(1, BAD), (1, GOOD)], ["failed", "all clear"]),
        ([(-400, BAD), (0, GOOD)], ["failed", "all clear"]),
    ],
)
def test_late_runs_in_any_order_announce_each_breach_and_no_stale_all_clear(runs, heard, audit, receiver):
    for days_late, rows in runs:
        audit(rows, days_late=days_late)
    assert titles(receiver) == heard


def test_a_slow_answer_is_waited_for(audit, receiver, monkeypatch):
    monkeypatch.setattr("apprise.URLBase.socket_read_timeout", 0.05)
    receiver.delays["/ops-secret"] = 0.5
    assert audit(BAD) == []
    assert titles(receiver) == ["failed"]


def test_an_answer_that_never_ends_is_given_up_on_and_stays_owed(audit, receiver, monkeypatch, capsys):
    sections = {"alerts": [{"url_env": "OPS"}, {"url_env": "TEAM"}], "schedule": {"heartbeat_url_env": "PING"}}
    receiver.trickling |= {"/ops-secret", "/ping"}
    audit(GOOD)  # loads Apprise's plugins
    with monkeypatch.context() as patch:
        patch.setattr("evalsteps.alerts.deadline.SECONDS", 2)
        assert audit(BAD, **sections) == ["the alert to OPS was not delivered: no answer in 2 seconds"]
    assert "the heartbeat to PING failed: no answer" in capsys.readouterr().out
    receiver.trickling.clear()
    assert audit(BAD, **sections) == []
    assert (titles(receiver), titles(receiver, "/team")) == (["failed"] * 2, ["failed"])


def test_of_two_urls_in_a_variable_only_the_refusing_one_is_tried_again(audit, receiver, monkeypatch):
    monkeypatch.setenv("OPS", f"json://{receiver.address}/ops-secret, json://{receiver.address}/team")
    receiver.refusals["/team"] = 2
    assert audit(BAD) == []
    assert titles(receiver) == titles(receiver, "/team") == ["failed"]


def test_each_url_is_remembered_on_its_own(audit, receiver, monkeypatch):
    monkeypatch.setenv("OPS", f"json://{receiver.address}/ops-secret, json://{receiver.address}/team")
    audit(BAD)
    receiver.refusals["/team"] = 6
    assert audit(GOOD) == audit(GOOD) == ["the alert to OPS[2] was not delivered: " + REFUSED]
    audit(BAD)
    assert (titles(receiver), titles(receiver, "/team")) == (["failed", "all clear", "failed"], ["failed"] * 2)


def test_a_url_that_takes_anothers_place_hears_how_things_stand(audit, receiver, monkeypatch):
    for path, rows in (("/a", GOOD), ("/b", GOOD), ("/b", BAD), ("/c", BAD), ("/d", GOOD), ("/d", GOOD)):
        monkeypatch.setenv("OPS", f"json://{receiver.address}{path}")
        audit(rows)
    assert [titles(receiver, path) for path in ("/a", "/b", "/c", "/d")] == [[], ["failed"], ["failed"], ["all clear"]]


@pytest.mark.parametrize("runs_until_recovery", [0, 1])
def test_an_entry_for_a_whole_channel_stands_for_each_of_its_urls(runs_until_recovery, audit, receiver, monkeypatch):
    monkeypatch.setenv("OPS", f"json://{receiver.address}/ops-secret, json://{receiver.address}/team")
    entry = {"breaches": FIRST_RELEASE[0][1], "at": time.time(), "by_code": True, "wrong_on": "2026-01-05"}
    Path(".evalsteps/weekly").mkdir(parents=True)
    Path(".evalsteps/weekly/alerts.json").write_text(json.dumps({"OPS": entry}))
    for rows in [BAD] * runs_until_recovery + [GOOD, GOOD]:
        audit(rows)
    assert titles(receiver) == titles(receiver, "/team") == ["all clear"]


@pytest.mark.parametrize("lost", ["audit.toml", "base.toml"])
def test_a_deleted_config_or_base_is_heard_of_and_so_is_its_return(lost, audit, receiver):
    Path("base.toml").write_text('[history]\npath = "runs"\n[[alerts]]\nurl_env = "OPS"\n')
    audit(GOOD, alerts=(), extends="base.toml")
    Path(lost).rename("aside")
    assert alert_on_error(Path("audit.toml"), ConfigError("it is gone")) == []
    Path("aside").rename(lost)
    audit(GOOD, alerts=(), extends="base.toml")
    assert titles(receiver) == ["could not run", "all clear"]


def test_a_message_has_the_days_of_its_rows_and_a_rule_that_can_be_pasted(audit, receiver):
    day = today(read_for_audit(write_audit(Path(), None)))
    rows = binary(4000).with_columns(age=pl.int_range(pl.len()) % 60, at=day)
    rows = rows.with_columns(p=pl.when(pl.col("age") < 14).then(1 - pl.col("y")).otherwise("p"))
    audit(rows, data={"time": "at", "window": "7d"}, explain={"columns": ["age"]})
    said = json.loads(receiver.at("/ops-secret")[0])["message"]
    assert f"Rows from {day - datetime.timedelta(6)} to {day}." in said and " age < 14:" in said


def test_the_heartbeat_follows_every_verdict_and_nothing_else(audit, receiver):
    for rows in (GOOD, BAD, INVALID, RunError("down")):
        audit(rows, schedule={"heartbeat_url_env": "PING"})
    assert len(receiver.at("/ping")) == 3


def test_data_mentions_no_one_and_adds_no_header(audit, receiver, monkeypatch):
    hostile = "<!channel> @here [pay](http://x.invalid) <b>\r\nBcc: thief@example.com"
    with smtp_server() as (port, mails):
        monkeypatch.setenv("MAIL", f"mailto://127.0.0.1:{port}?from=audit@example.com&to=ops@example.com&mode=insecure")
        channels, gates = [{"url_env": "OPS"}, {"url_env": "MAIL"}], [GATES[0] | {"by": "tier"}]
        assert audit(BAD.with_columns(tier=pl.lit(hostile)), alerts=channels, gates=gates, name=hostile) == []
    ((recipients, mail),) = mails
    assert (recipients, mail["Bcc"]) == (["ops@example.com"], None)
    posted = json.loads(receiver.at("/ops-secret")[0])
    for text in (posted["title"], posted["message"], mail["Subject"], mail.get_body().get_content()):
        assert "channel" in text
        assert not [mark for mark in ("<!", "@here", "](", "<b>", "\nBcc") if mark in text]


def test_a_dead_channel_does_not_silence_the_others(audit, receiver, monkeypatch):
    monkeypatch.setenv("DEAD", f"json://127.0.0.1:{unused_port()}/")
    assert len(audit(BAD, alerts=[{"url_env": "DEAD"}, {"url_env": "OPS"}])) == 1
    assert titles(receiver) == ["failed"]


@pytest.mark.parametrize("setting", [None, "hunter2-is-no-url"])
def test_the_working_channels_hear_of_a_broken_one(setting, audit, receiver, monkeypatch):
    if setting:
        monkeypatch.setenv("BROKEN", setting)
    with pytest.raises(ConfigError, match="BROKEN") as caught:
        audit(GOOD, alerts=[{"url_env": "BROKEN"}, {"url_env": "OPS"}])
    alert_on_error(Path("audit.toml"), caught.value)
    (heard,) = receiver.at("/ops-secret")
    assert "BROKEN" in heard
    assert "hunter2" not in heard + str(caught.value)


@pytest.mark.parametrize(
    ("right", "typo"), [("[data]", "[data"), ('"24h"', '"1 day"'), ("[[alerts]]", "[alerts]"), ('"y"', '"y')]
)
def test_a_typo_in_the_config_is_heard_of(right, typo, audit, receiver):
    text = 'name = "weekly"\n[data]\nlabel = "y"\n[[alerts]]\nurl_env = "OPS"\nrepeat_after = "24h"\n'
    Path("audit.toml").write_text(text.replace(right, typo))
    alert_on_error(Path("audit.toml"), ConfigError("it is broken"))
    assert titles(receiver) == ["could not run"]


def test_another_fault_alerts_and_another_file_name_does_not(audit, receiver):
    for name in ("mon.csv", "tue.csv"):
        Path(name).write_text("y,p\n1,0.5\n1,0.5,3\n")
        audit(name)
    audit(RunError("the warehouse is down")), audit(RunError("the disk is full"))
    assert titles(receiver) == ["invalid data", "could not run", "could not run"]


def test_a_fault_with_a_code_alerts_once_however_it_is_worded(audit, receiver):
    for message, code in (("cannot open a", "unreadable"), ("b is locked", "unreadable"), ("b is locked", "locked")):
        audit(RunError(message, code=code))
    assert titles(receiver) == ["could not run"] * 2


def test_another_mistake_in_the_config_alerts_at_once(audit, receiver):
    for mistake in ("gates[1] has no limit", "gates[1] has no limit", "gates[2] has no limit"):
        audit(ConfigError(mistake))
    assert titles(receiver) == ["could not run"] * 2


# As the first release wrote them into alerts.json.
FIRST_RELEASE = [
    (BAD, ['["recall >= 0.7", {}, "fail"]']),
    (INVALID, ["p: p:   with a probability outside  to "]),
    (RunError("no answer in 30 seconds (twice)", code="no_answer"), ["error: no answer in  seconds "]),
]


def heard_before_the_upgrade(signature, hours_ago=1):
    state = Path(".evalsteps/weekly/alerts.json")
    state.parent.mkdir(parents=True)
    state.write_text(json.dumps({"OPS": {"breaches": signature, "at": time.time() - hours_ago * 3600}}))


@pytest.mark.parametrize(("standing", "signature"), FIRST_RELEASE)
@pytest.mark.parametrize("runs_until_recovery", [0, 2])
def test_an_upgrade_repeats_no_alert_and_loses_no_all_clear(standing, signature, runs_until_recovery, audit, receiver):
    heard_before_the_upgrade(signature)
    for _ in range(runs_until_recovery):
        audit(standing)
    audit(GOOD)
    assert titles(receiver) == ["all clear"]


@pytest.mark.parametrize(("rows", "hours_ago", "title"), [(BAD, 1, "failed"), (INVALID, 25, "invalid data")])
def test_an_upgrade_holds_back_no_news_and_no_reminder(rows, hours_ago, title, audit, receiver):
    heard_before_the_upgrade(FIRST_RELEASE[1][1], hours_ago)
    audit(rows)
    assert titles(receiver) == [title]


def test_only_our_own_deliveries_are_kept_out_of_the_log(audit, receiver, caplog):
    import apprise

    for name in (None, "apprise", "urllib3"):
        caplog.set_level(logging.DEBUG, name)
    receiver.refusals["/ops-secret"] = 1
    audit(BAD)
    assert titles(receiver) == ["failed"]
    assert "ops-secret" not in caplog.text
    apprise.Apprise(f"json://{receiver.address}/the-hosts-own").notify("hello")
    quoting = {record.name for record in caplog.records if "the-hosts-own" in record.getMessage()}
    assert quoting >= {"apprise", "urllib3.connectionpool"}


def test_a_pager_hears_only_what_it_asks_for(audit, receiver):
    alerts = [{"url_env": "OPS", "on": ["fail"]}, {"url_env": "TEAM"}]
    for rows in (WARNING, BAD, INVALID, BAD, WARNING, GOOD):
        assert audit(rows, alerts=alerts, runbook="See https://wiki.example.com/a_b?x=1 <!here>") == []
    assert titles(receiver) == ["failed", "all clear"]
    assert titles(receiver, "/team") == ["warning", "failed", "invalid data", "failed", "warning", "all clear"]
    failed, cleared = (json.loads(body)["message"] for body in receiver.at("/ops-secret"))
    assert "Runbook: See https://wiki.example.com/a_b?x=1 " in failed and "<!here>" not in failed
    assert "Still breached" in cleared


def test_a_waiver_sends_neither_an_alert_nor_an_all_clear(audit, receiver):
    waivers = [{"gate": "recall >= 0.7", "until": "2999-01-01", "reason": "retraining"}]
    alerts = [{"url_env": "OPS", "repeat_after": "0s"}]
    for rows, waived in [(BAD, waivers), (BAD, []), (BAD, waivers), (WORSE, waivers), (GOOD, waivers), (BAD, waivers)]:
        assert audit(rows, alerts=alerts, waivers=waived) == []
    assert titles(receiver) == ["failed", "all clear"]


def test_neither_a_waived_breach_that_moves_nor_a_version_that_is_skipped_is_an_all_clear(audit, receiver):
    def rows(**versions):
        return pl.concat(each.with_columns(v=pl.lit(name)) for name, each in versions.items())

    versioned = {"model": {"score": "p", "version": "v"}}
    audit(rows(a=GOOD, b=BAD), **versioned)
    audit(rows(a=GOOD, b=BAD[:10]), **versioned)
    audit(rows(a=BAD, b=GOOD), waivers=[{"gate": "recall >= 0.7", "until": "2999-01-01", "reason": "r"}], **versioned)
    assert titles(receiver) == ["failed"]
