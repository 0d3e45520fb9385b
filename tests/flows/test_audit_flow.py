"""The flow, in processes of its own, against a running Prefect server."""

import datetime
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import polars as pl
import pytest

from helpers import EVALSTEPS, cells, eventually, process, write_audit
from services import unused_port

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("prefect")]
GATES = [{"metric": "recall", "min": 0.7}]
GOOD, BAD = cells(tp=90, fn=10, tn=100), cells(tp=50, fn=50, tn=100)


def flow_run(prefect, name):
    (found,) = prefect.ask("/flow_runs/filter", {"flow_runs": {"name": {"like_": name}}})
    return found


def python(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("rows", "code", "status", "state", "reason"),
    [
        (GOOD, 0, "pass", "Completed", ""),
        (BAD, 1, "fail", "Failed", "recall"),
        (GOOD.with_columns(p=pl.lit("planted@example.com")), 3, "invalid", "Failed", "200 rows"),
    ],
)
def test_a_run_leaves_its_state_artifact_event_and_record(rows, code, status, state, reason, prefect, tmp_path):
    name, url = f"ends-{status}", {"PREFECT_API_URL": prefect.url.replace("//", "//me:swordfish@")}
    done = process("run", write_audit(tmp_path, rows, name=name, gates=GATES), "--json", "--out", "out", env=url)
    assert "swordfish" not in done.stderr
    assert (done.returncode, json.loads(done.stdout)["status"]) == (code, status)
    assert "Traceback" not in done.stderr
    run = flow_run(prefect, name)
    assert run["state"]["name"] == state
    assert reason in (run["state"]["message"] or "")
    assert prefect.ask(f"/artifacts/{name}/latest")["data"] == Path("out/summary.md").read_text()
    (recorded,) = Path(".evalsteps", name).glob("*/result.json")
    assert recorded.read_text() == Path("out/result.json").read_text() == done.stdout
    about = {"filter": {"resource": {"id": [f"evalsteps.audit.{name}"]}}}
    assert eventually(lambda: prefect.ask("/events/filter", about)["events"])[0]["event"] == f"evalsteps.audit.{status}"

    def tasks():
        found = prefect.ask("/task_runs/filter", {"flow_runs": {"id": {"any_": [run["id"]]}}})
        return {each["name"].split("-")[0] for each in found}

    eventually(lambda: tasks() >= {"load", "validate", "report", "record"})
    assert ("planted" in done.stdout) == (status == "invalid")
    assert not [file for file in prefect.home.rglob("*") if file.is_file() and b"planted" in file.read_bytes()]


def test_a_run_completes_though_its_labels_cannot_be_reached(prefect, tmp_path):
    url = {"OUTCOMES": f"postgresql://me:swordfish@127.0.0.1:{unused_port()}/db"}
    path = write_audit(
        tmp_path,
        GOOD.drop("y").with_row_index("id"),
        {"id": "id", "min_label_coverage": 0},
        name="feed-down",
        labels={"url_env": "OUTCOMES", "query": "SELECT 1"},
        gates=[{"metric": "rows", "min": 1}, GATES[0] | {"severity": "warn"}],
    )
    done = process("run", path, "--json", env=url)
    assert "swordfish" not in done.stdout + done.stderr and "Retry 2/2" in done.stderr
    assert (done.returncode, [each["status"] for each in json.loads(done.stdout)["gates"]]) == (
        0,
        ["pass", "undefined"],
    )
    assert flow_run(prefect, "feed-down")["state"]["type"] == "COMPLETED"


def test_the_flow_and_the_gate_from_python(prefect, tmp_path):
    write_audit(tmp_path, BAD, name="from-python", gates=GATES)
    said = python("""
import os, polars as pl, prefect
from evalsteps import GateFailed
from evalsteps.flows import audit, quality_gate

@prefect.flow
def train(rows):
    print("gate:", quality_gate("audit.toml", pl.read_csv("data.csv").head(rows)).status)

train(50)
stopped = train(200, return_state=True)
print(stopped.name, stopped.result(raise_on_failure=False).result.status, os.path.exists(".evalsteps"))
try:
    audit("audit.toml")
except GateFailed as error:
    print("audit:", error.result.status, os.path.exists(".evalsteps"))
""")
    assert said.splitlines() == ["gate: pass", "Failed fail False", "audit: fail True"]
    assert len(prefect.ask("/artifacts/filter", {"artifacts": {"key": {"any_": ["from-python"]}}})) == 3


def test_the_gate_writes_records_and_alerts_no_one(prefect, receiver, tmp_path, monkeypatch):
    monkeypatch.setenv("OPS_URL", f"json://{receiver.address}/ops")
    gates = [{"metric": "recall", "versus": "previous", "worse_by_at_most": 0.1}]
    sections = {"history": {"path": "history"}, "alerts": [{"url_env": "OPS_URL"}]}
    write_audit(tmp_path, None, {"id": "id"}, name="recorded", gates=gates, **sections)
    Path("history").mkdir()
    GOOD.with_row_index("id").write_csv("good.csv")
    BAD.with_row_index("id").write_csv("bad.csv")
    said = python("""
import json, pathlib, polars as pl
from evalsteps import EvalstepsError
from evalsteps.flows import quality_gate

def gate(file, config="audit.toml", **options):
    rows, report = pl.read_csv(file), pathlib.Path("out/result.json")
    try:
        result = quality_gate(config, rows.drop("y").to_dict(), labels=rows.drop("p"), out="out", **options)
        outcome = result.gates[0].status, "not_recorded" in [note.code for note in result.notes]
    except EvalstepsError as error:
        outcome = [type(error).__name__]
    written = json.loads(report.read_text())["status"] if report.exists() else None
    print(*outcome, written, len(list(pathlib.Path("history").glob("*/*/result.json"))))

gate("good.csv")
gate("good.csv", record=True)
gate("bad.csv", record=True)
gate("good.csv", record=True)
gate("good.csv", "absent.toml", record=True)
pathlib.Path("history/recorded").rename("moved")
pathlib.Path("history/recorded").touch()
gate("good.csv", record=True)
""")
    assert said.splitlines() == [
        "skipped True pass 0",
        "skipped False pass 1",
        "GateFailed fail 2",
        "pass False pass 3",
        "ConfigError None 3",
        "RunError error 0",
    ]
    assert receiver.at("/ops") == []


def test_usage_reports_are_off_unless_asked_for(monkeypatch):
    monkeypatch.delenv("DO_NOT_TRACK")
    monkeypatch.delenv("PREFECT_SERVER_ANALYTICS_ENABLED")
    show = "import os, evalsteps.flows; print(*map(os.getenv, ['DO_NOT_TRACK', 'PREFECT_SERVER_ANALYTICS_ENABLED']))"
    assert python(show) == "1 false\n"


def test_a_block_that_gets_a_500_is_no_delivery(prefect, receiver, tmp_path):
    python(f"""
from prefect.blocks.notifications import CustomWebhookNotificationBlock as Hook
Hook(name="ops", url="http://{receiver.address}/hook", json_data={{"text": "{{{{body}}}}"}}).save("ops")
""")
    warning = [GATES[0] | {"severity": "warn"}]
    config = write_audit(tmp_path, BAD, name="blocks", gates=warning, alerts=[{"block": "custom-webhook/ops"}])
    receiver.refusals["/hook"] = 1000
    undelivered = process("run", config)
    assert undelivered.returncode == 4
    assert "custom-webhook/ops was not delivered" in undelivered.stderr
    receiver.refusals.clear()
    assert process("run", config).returncode == 0
    (heard,) = receiver.at("/hook")
    assert "recall" in heard


def test_sigterm_ends_a_run_that_waits_for_a_channel_and_the_others_hear_once(prefect, receiver, tmp_path):
    config = write_audit(tmp_path, BAD, name="stuck", gates=GATES, alerts=[{"url_env": "STUCK"}, {"url_env": "OPS"}])
    channels = {"STUCK": f"json://{receiver.address}/stuck", "OPS": f"json://{receiver.address}/ops"}
    receiver.trickling.add("/stuck")
    state = Path(".evalsteps/stuck/alerts.json")
    child = subprocess.Popen([*EVALSTEPS, "run", config], env=os.environ | channels)
    try:
        eventually(lambda: receiver.at("/stuck") and not json.loads(state.read_text())["OPS"]["is_unsure"])
        child.terminate()
        assert child.wait(180) == 128 + signal.SIGTERM
    finally:
        child.kill()
    receiver.trickling.clear()
    assert process("run", config, env=channels).returncode == 1
    assert (len(receiver.at("/stuck")), len(receiver.at("/ops"))) == (2, 1)


def test_a_late_scheduled_run_audits_its_own_day_and_alerts(prefect, receiver, tmp_path, monkeypatch):
    monkeypatch.setenv("OPS", f"json://{receiver.address}/ops")
    write_audit(tmp_path, BAD, {"timezone": "Asia/Tokyo"}, name="late", gates=GATES, alerts=[{"url_env": "OPS"}])
    deployment = {"name": "late", "flow_id": prefect.ask("/flows/", {"name": "audit"})["id"]}
    deployment["schedules"] = [{"schedule": {"cron": "0 22 4 3 *", "timezone": "UTC"}}]
    deployed = prefect.ask("/deployments/", deployment)["id"]
    span = {"start_time": "2024-01-01T00:00:00Z", "end_time": "2024-12-01T00:00:00Z"}
    prefect.ask(f"/deployments/{deployed}/schedule", span)
    long_ago = {"deployment_id": {"any_": [deployed]}, "expected_start_time": {"before_": span["end_time"]}}
    (scheduled,) = prefect.ask("/flow_runs/filter", {"flow_runs": long_ago})
    state = {"type": "SCHEDULED", "state_details": {"scheduled_time": span["start_time"]}}
    triggered = prefect.ask(f"/deployments/{deployed}/create_flow_run", {"state": state})
    python(f"""
from prefect import get_client
from prefect.flow_engine import run_flow
from evalsteps.flows import audit

for run in {[scheduled["id"], triggered["id"]]}:
    found = get_client(sync_client=True).read_flow_run(run)
    run_flow(audit, found, parameters=dict(config_path="audit.toml"), return_type="state")
""")
    late, asked_for = sorted(folder.name[:10] for folder in Path(".evalsteps/late").glob("2*"))
    assert late == "2024-03-05"
    assert asked_for >= str(datetime.date.today() - datetime.timedelta(1))
    (alert,) = receiver.at("/ops")
    assert "as of 2024-03-05: failed" in alert


def test_a_network_fault_is_retried_and_the_password_is_kept_nowhere(prefect, receiver, tmp_path):
    calls = []
    with socket.create_server(("127.0.0.1", 0)) as database:

        def hang_up():
            while True:
                try:
                    calls.append(database.accept()[0].close())
                except OSError:
                    return

        threading.Thread(target=hang_up, daemon=True).start()
        url = f"postgresql://me:hunter2@127.0.0.1:{database.getsockname()[1]}/db?sslmode=disable&gssencmode=disable"
        source = {"url_env": "WAREHOUSE", "query": "select 1"}
        config = write_audit(tmp_path, None, source, name="retried", alerts=[{"url_env": "OPS"}])
        done = process("run", config, "--out", "out", env={"WAREHOUSE": url, "OPS": f"json://{receiver.address}/ops"})
    assert (done.returncode, len(calls)) == (4, 3)
    assert flow_run(prefect, "retried")["state"]["name"] == "Failed"
    (alert,) = receiver.at("/ops")
    assert "could not run" in alert
    assert "hunter2" not in done.stdout + done.stderr + alert
    files = [file for folder in (tmp_path, prefect.home) for file in folder.rglob("*") if file.is_file()]
    assert not [file for file in files if b"hunter2" in file.read_bytes()]


def test_an_unreachable_prefect_exits_4_and_alerts(receiver, tmp_path):
    variables = {"PREFECT_API_URL": f"http://127.0.0.1:{unused_port()}/api", "OPS": f"json://{receiver.address}/ops"}
    done = process("run", write_audit(tmp_path, GOOD, alerts=[{"url_env": "OPS"}]), "--out", "out", env=variables)
    assert done.returncode == 4
    assert "Traceback" not in done.stderr
    assert "cannot use Prefect" in receiver.at("/ops")[0]
    assert json.loads(Path("out/result.json").read_text())["status"] == "error"


@pytest.mark.parametrize("command", ["run", "serve"])
def test_an_unset_variable_stops_the_work_before_it_starts(command, receiver, tmp_path):
    channels = [{"url_env": "FORGOTTEN"}, {"url_env": "OPS"}]
    config = write_audit(tmp_path, GOOD, alerts=channels, schedule={"cron": "0 6 * * 1"})
    done = process(command, config, env={"OPS": f"json://{receiver.address}/ops", "PREFECT_HOME": "unused"})
    assert done.returncode == 2
    assert "FORGOTTEN" in done.stderr and "FORGOTTEN" in receiver.at("/ops")[0]
    assert not os.path.exists("unused/prefect.db")


def test_a_server_on_loopback_is_reached_past_a_proxy(prefect, proxy, tmp_path):
    done = process("run", write_audit(tmp_path, cells(tp=50, tn=50)))
    assert (done.returncode, proxy.taken) == (0, []), done.stderr
