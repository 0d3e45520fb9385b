"""Runs that hang, crash or lose their config, in processes of their own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from helpers import cells, eventually, process, running, write_audit
from services import prefect_server

GOOD, OPS = cells(tp=90, fn=10, tn=100), [{"url_env": "OPS"}]
HANGING = """
import os, pathlib, signal, time, pandera.polars as pa
def hang(_):
    pathlib.Path("working").write_text(str(os.getpid()))
    if os.path.exists("deaf"):  # as a library's call may be
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGVTALRM])
    while not os.path.exists("mended"):
        time.sleep(0.1)
    return True
Schema = pa.DataFrameSchema(checks=pa.Check(hang))
"""
LEASED_RUN = """
import sys
from prefect import get_client
from prefect.concurrency import _leases
from prefect.flow_engine import run_flow
from evalsteps.flows import audit

_leases._RENEWAL_FRACTION, _leases._RENEWAL_RETRY_BASE_DELAY = 0.003, 0.1  # in place of nearly four minutes
run = get_client(sync_client=True).read_flow_run(sys.argv[1])
run_flow(audit, run, parameters=run.parameters, return_type="state")
"""


@pytest.fixture
def heard(receiver, monkeypatch):
    monkeypatch.setenv("OPS", f"json://{receiver.address}/ops")
    return lambda: [json.loads(body)["message"] for body in receiver.at("/ops")]


def hanging_audit(folder, name, **sections):
    (folder / "hanging.py").write_text(HANGING)
    return write_audit(folder, GOOD, {"schema": "hanging:Schema"}, name=name, alerts=OPS, **sections)


def recorded(name):
    files = sorted(Path(".evalsteps", name).glob("2*/result.json"))
    return [json.loads(file.read_text()).get("error_code") for file in files]


@pytest.mark.slow
@pytest.mark.xdist_group("prefect")
@pytest.mark.parametrize("kind", ["hearing", "deaf"])
def test_a_run_past_its_timeout_ends_as_an_error_and_alerts(kind, prefect, heard, tmp_path):
    Path(kind).touch()
    done = process("run", hanging_audit(tmp_path, f"is-{kind}", schedule={"timeout": "5s"}))
    assert done.returncode == 4 and "stopped after 5s" in done.stderr
    (alert,) = heard()
    assert "stopped after 5s" in alert and recorded(f"is-{kind}") == ["timed_out"]
    (run,) = prefect.ask("/flow_runs/filter", {"flow_runs": {"name": {"like_": f"is-{kind}"}}})
    assert run["state"]["type"] == "FAILED"


@pytest.mark.slow
@pytest.mark.xdist_group("own server")
def test_a_run_whose_server_goes_away_is_recorded_and_alerts(heard, tmp_path):
    config = hanging_audit(tmp_path, "leased")
    (home := tmp_path / "server").mkdir()
    child = None
    try:
        with prefect_server(home) as server:
            flow = server.ask("/flows/", {"name": "audit"})["id"]
            deployed = server.ask("/deployments/", {"name": "leased", "flow_id": flow, "concurrency_limit": 1})["id"]
            run = server.ask(f"/deployments/{deployed}/create_flow_run", {"parameters": {"config_path": str(config)}})
            server.ask(f"/flow_runs/{run['id']}/set_state", {"state": {"type": "PENDING"}})
            command = [sys.executable, "-c", LEASED_RUN, run["id"]]
            variables = {"PREFECT_API_URL": server.url, "PREFECT_CLIENT_MAX_RETRIES": "0"}
            child = subprocess.Popen(command, env=os.environ | variables)
            eventually(Path("working").exists)
        assert "Prefect cancelled the run" in eventually(heard)[0]
        assert recorded("leased") == ["prefect_cancelled"]
    finally:
        if child:
            child.kill()
            child.wait()


@pytest.mark.slow
@pytest.mark.xdist_group("prefect")
def test_serve_outlives_a_broken_config_and_tells_of_a_killed_run_and_a_deleted_config(prefect, heard, tmp_path):
    yearly = {"cron": "0 6 1 1 *"}
    config = hanging_audit(tmp_path, "sturdy", schedule=yearly)
    broken = write_audit(
        tmp_path, GOOD, file="b.toml", name="broken", alerts=OPS, schedule=yearly, gates=[{"metrc": 1}]
    )

    def trigger():
        (deployed,) = eventually(
            lambda: prefect.ask("/deployments/filter", {"deployments": {"name": {"any_": ["sturdy"]}}})
        )
        prefect.ask(f"/deployments/{deployed['id']}/create_flow_run", {})

    with running("serve", broken, config, PREFECT_RUNNER_POLL_FREQUENCY="1") as child:
        trigger()
        (worker,) = (
            each
            for each in eventually(lambda: Path("working").exists() and child.children(recursive=True))
            if each.pid == int(eventually(Path("working").read_text))
        )
        worker.kill()
        eventually(lambda: len(heard()) == 2)
        config.unlink()
        trigger()
        eventually(lambda: len(recorded("sturdy")) == 2)
        assert child.status() != psutil.STATUS_ZOMBIE
    of_broken, of_kill, of_deletion = heard()
    assert "broken" in of_broken and "metrc" in of_broken
    assert "killed" in of_kill and "sturdy" in of_deletion and "audit.toml" in of_deletion
    assert recorded("sturdy") == ["run_crashed", "wrong_config"]
