"""With no Prefect configured: the temporary server, and the one that `serve` starts."""

import json
import os
import re
import signal
import subprocess
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import psutil
import pytest

from helpers import EVALSTEPS, cells, eventually, kill_all, process, running, write_audit
from services import prefect_api, unused_port

pytestmark = pytest.mark.xdist_group("own server")
QUICK = {
    "PREFECT_RUNNER_POLL_FREQUENCY": "1",
    "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "2",
    "PREFECT_SERVER_SERVICES_REPOSSESSOR_LOOP_SECONDS": "2",
    "PREFECT_SERVER_DEPLOYMENTS_CONCURRENCY_SLOT_WAIT_SECONDS": "1",
}
SLOW_SCHEMA = """
import pathlib, time, pandera.polars as pa
def dawdle(_):
    started = time.time()
    pathlib.Path("working").touch()
    time.sleep({seconds})
    with open("spans", "a") as spans:
        print(started, time.time(), file=spans)
    return True
Slow = pa.DataFrameSchema(checks=pa.Check(dawdle))
"""


def server_of(child):
    for each in child.children():
        with suppress(psutil.NoSuchProcess):
            if "server_process.py" in " ".join(each.cmdline()):
                return each


def is_alive(each):
    with suppress(psutil.NoSuchProcess):
        return each.is_running() and each.status() != "zombie"


def stop_and_leave_nothing(child, number):
    family = child.children(recursive=True)
    assert family
    child.send_signal(number)
    code = child.wait(120)
    eventually(lambda: not any(map(is_alive, family)), 60)
    return code


def slow_audit(folder, seconds, **sections):
    (folder / "slow.py").write_text(SLOW_SCHEMA.format(seconds=seconds))
    return write_audit(folder, cells(tp=50, fn=50), {"schema": "slow:Slow"}, **sections)


def test_the_demo_runs_in_the_flow_past_a_proxy_and_names_its_report(proxy):
    done = process("demo")
    assert (done.returncode, proxy.taken) == (0, []), done.stderr
    assert "temporary server" in done.stderr
    assert Path(done.stdout.splitlines()[-1].removeprefix("Report: ")).is_file()
    Path("evalsteps-demo/retention.toml").write_text("# mine")
    assert process("demo").returncode == 2
    assert Path("evalsteps-demo/retention.toml").read_text() == "# mine"


@pytest.mark.slow
@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_the_temporary_server_ends_with_the_run(number, code, tmp_path):
    with running("run", slow_audit(tmp_path, 200), "--out", "out") as child:
        eventually(Path("working").exists)
        assert stop_and_leave_nothing(child, number) == code
    assert os.listdir("out") == []


@pytest.mark.slow
def test_serve_fires_a_schedule_one_run_at_a_time_and_past_a_failure(receiver, tmp_path):
    gates, schedule = [{"metric": "recall", "min": 0.7}], {"cron": "* * * * * */3"}
    config = slow_audit(tmp_path, 3, name="served", gates=gates, schedule=schedule, alerts=[{"url_env": "OPS"}])
    port, channel = unused_port(), f"json://{receiver.address}/ops"
    with running("serve", config, "--port", str(port), OPS=channel, **QUICK) as child:
        address = eventually(lambda: re.search(r"UI: (\S+)", Path("said").read_text()))[1]
        assert address == f"http://127.0.0.1:{port}"
        assert [each.laddr.ip for each in server_of(child).net_connections() if each.status == "LISTEN"] == [
            "127.0.0.1"
        ]
        failed = {"flow_runs": {"state": {"type": {"any_": ["FAILED"]}}}}
        eventually(lambda: prefect_api(f"{address}/api")("/flow_runs/count", failed) >= 2, 240)
        assert len(receiver.at("/ops")) == 1
        assert "GateFailed" not in Path("said").read_text()
        stop_and_leave_nothing(child, signal.SIGTERM)
    assert [each["status"] for each in json.loads(process("history", config, "--json").stdout)][:2] == ["fail", "fail"]
    spans = sorted(tuple(map(float, line.split())) for line in Path("spans").read_text().splitlines())
    assert all(earlier[1] < later[0] for earlier, later in pairwise(spans))


@pytest.mark.slow
def test_serve_carries_on_after_a_power_cut_in_mid_run(tmp_path):
    config = slow_audit(tmp_path, 200, name="revived", schedule={"cron": "* * * * * */3"})
    serve, home = ("serve", config, "--port", str(unused_port())), Path(os.environ["PREFECT_HOME"])
    with running(*serve, **QUICK) as child:
        eventually(Path("working").exists)
        kill_all(child)
    Path("working").unlink()
    for lease in home.glob("concurrency_leases/*.json"):  # as if some minutes had passed
        lease.write_text(re.sub(r'"\d{4}(-\d\d-\d\dT)', r'"2020\1', lease.read_text()))
    with running(*serve, **QUICK) as child:
        eventually(Path("working").exists)
        assert stop_and_leave_nothing(child, signal.SIGTERM) == 0
    assert any("run_cancelled" in file.read_text() for file in Path(".evalsteps/revived").glob("*/result.json"))


@pytest.mark.slow
def test_serve_alerts_and_exits_when_its_server_dies(receiver, tmp_path):
    config = write_audit(tmp_path, cells(tp=1), schedule={"cron": "0 6 1 1 *"}, alerts=[{"url_env": "OPS"}])
    port = unused_port()
    with running("serve", config, "--port", str(port), OPS=f"json://{receiver.address}/ops") as child:
        eventually(lambda: "Serving" in Path("said").read_text())
        server_of(child).kill()
        assert child.wait(180) == 4
    assert "could not run" in receiver.at("/ops")[0]


def test_serve_needs_a_schedule(tmp_path):
    done = process("serve", write_audit(tmp_path, cells(tp=1)))
    assert done.returncode == 2
    assert "[schedule]" in done.stderr


def test_the_health_check_ignores_proxies(receiver, monkeypatch):
    from evalsteps.flows.server import _becomes_healthy

    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{unused_port()}")
    for name in ("NO_PROXY", "no_proxy", "http_proxy"):
        monkeypatch.delenv(name, raising=False)
    ended = subprocess.Popen([*EVALSTEPS, "--version"])  # so that one refusal ends the wait
    ended.wait()
    assert _becomes_healthy(f"http://{receiver.address}/api", ended)
