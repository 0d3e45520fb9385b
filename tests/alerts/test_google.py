"""Google's bucket takes one write a second to an object, and replaces one only for those who may delete it."""

import json
import time
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from werkzeug.wrappers import Request, Response

from evalsteps import evaluate
from evalsteps.pipeline.follow_up import follow_up, read_for_audit
from evalsteps.support.cloud import lease, objects

from helpers import cells, write_audit
from services import web_server

GOOD, BAD = cells(tp=90, fn=10), cells(tp=50, fn=50)
CLIENT = httpx.Client(trust_env=False)
SECOND = 0.4  # so that the test is quick


@pytest.fixture
def google(bucket, object_store, receiver, monkeypatch):
    written, rules = {}, SimpleNamespace(may_delete=True, too_fast=0)

    @Request.application
    def store(request):
        content = request.get_data()
        if request.method == "PUT" and request.path in written:
            if not rules.may_delete:
                return Response("<Error><Code>AccessDenied</Code></Error>", 403)
            if time.monotonic() - written[request.path] < SECOND:
                rules.too_fast += 1
                return Response("<Error><Code>SlowDown</Code></Error>", 429)
        url = object_store["STORAGE_EMULATOR_HOST"] + request.environ["RAW_URI"]
        headers = {name: value.strip() for name, value in request.headers}
        answer = CLIENT.request(request.method, url, content=content, headers=headers)
        if request.method == "PUT" and answer.is_success:
            written[request.path] = time.monotonic()
        return Response(answer.content, answer.status_code, answer.headers.items())

    def run(rows):
        sections = {"gates": [{"metric": "recall", "min": 0.7}], "alerts": [{"url_env": "OPS"}]}
        history = {"path": bucket.url.replace("s3:", "gs:")}
        config = read_for_audit(write_audit(Path(), rows, name="m", history=history, **sections))
        return follow_up(config, evaluate(config), None, False, print).undelivered

    monkeypatch.setenv("OPS", f"json://{receiver.address}/ops")
    monkeypatch.setattr(objects, "PAUSES", [pause * SECOND for pause in objects.PAUSES])
    monkeypatch.setattr(lease, "DEAD_AFTER_SECONDS", 0.2)
    with web_server(store) as url:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", url)
        rules.run = run
        rules.heard = lambda: [json.loads(body)["title"].removeprefix("evalsteps: m ") for body in receiver.at("/ops")]
        yield rules


def test_writes_that_come_too_fast_are_waited_out(google):
    assert [google.run(rows) for rows in (BAD, BAD, GOOD, BAD)] == [[]] * 4
    assert google.heard() == ["failed", "all clear", "failed"] and google.too_fast


def test_the_missing_right_is_named_on_the_first_run_and_no_breach_is_lost(google, receiver):
    google.may_delete = False
    for rows in (GOOD, BAD, GOOD, BAD):
        (fault,) = google.run(rows)
        assert "storage.objects.delete" in fault and "storage.objects.delete" in receiver.at("/ops")[-1]
    google.may_delete = True
    assert google.run(GOOD) == []
    assert google.heard() == ["could not run", "failed", "could not run", "failed", "all clear"]
