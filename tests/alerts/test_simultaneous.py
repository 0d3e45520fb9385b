"""Runs that share a history in object storage."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from werkzeug.wrappers import Request, Response

from evalsteps import evaluate
from evalsteps.alerts.delivery import send_alerts
from evalsteps.config import read_config
from evalsteps.history.runs import History
from evalsteps.support.cloud import lease

from helpers import cells, write_audit
from services import web_server

HOLDER = """
import sys
from evalsteps.support.storage import Bucket
with Bucket(sys.argv[1]).locked():
    print("held", flush=True)
    input()
"""


@pytest.fixture
def audit_in(receiver, monkeypatch):
    """Call it with the history's path. It gives the store, and a function that alerts of a breach."""
    monkeypatch.setenv("OPS", f"json://{receiver.address}/ops")
    monkeypatch.setattr(lease, "POLL_SECONDS", 0.05)

    def prepare(path):
        sections = {"name": "weekly", "gates": [{"metric": "recall", "min": 0.9}], "alerts": [{"url_env": "OPS"}]}
        config = read_config(write_audit(Path(), cells(tp=50, fn=50, tn=50), history={"path": path}, **sections))
        result, store = evaluate(config), History.of(config).store
        return store, lambda: send_alerts(config.alerts, result, None, store, None)

    return prepare


def test_simultaneous_runs_alert_once(any_bucket, audit_in, receiver):
    store, alert = audit_in(any_bucket.url)
    receiver.delays["/ops"] = 0.3
    start = threading.Barrier(5)

    def run(_):
        start.wait()
        return alert()

    with ThreadPoolExecutor(5) as pool:
        assert list(pool.map(run, range(5))) == [[]] * 5
    assert (len(receiver.at("/ops")), store.read(".lock")) == (1, b"free")


def test_a_killed_run_keeps_no_one_from_alerting(bucket, audit_in, receiver, monkeypatch):
    store, alert = audit_in(bucket.url)
    command = [sys.executable, "-c", HOLDER, store.location()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"held\n"
        holder.kill()
    abandoned = store.read(".lock")
    monkeypatch.setattr(lease, "DEAD_AFTER_SECONDS", 0.3)
    assert (alert(), alert(), len(receiver.at("/ops"))) == ([], [], 1)
    assert abandoned != store.read(".lock") == b"free"


def test_a_slow_holder_keeps_the_lock(bucket, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.05)
    monkeypatch.setattr(lease, "DEAD_AFTER_SECONDS", 1.5)
    url = f"{bucket.url}/.lock"
    with lease.held(url, 60), pytest.raises(TimeoutError), lease.held(url, 2.5):
        pass


@pytest.mark.parametrize("status", [400, 501, 412])
def test_a_store_without_conditional_writes_still_alerts(bucket, audit_in, receiver, monkeypatch, status):
    stored = {}

    @Request.application
    def store(request):
        content = request.get_data()
        if "If-None-Match" in request.headers or "If-Match" in request.headers:
            return Response("<Error><Code>NotImplemented</Code></Error>", status)
        if request.method == "PUT":
            stored[request.path] = content
        return Response(stored.get(request.path, b""), 200 if request.path in stored else 404, {"ETag": '"1"'})

    monkeypatch.setattr(lease, "DEAD_AFTER_SECONDS", 0.2)
    with web_server(store) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        _, alert = audit_in(bucket.url)
        assert (alert(), alert(), len(receiver.at("/ops"))) == ([], [], 1)
