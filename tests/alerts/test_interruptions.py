"""Whatever fails and wherever a run is killed: once a run ends undisturbed, each last message is the truth."""

import itertools
import json
import random
import threading
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from evalsteps import RunError, evaluate
from evalsteps.alerts import delivery
from evalsteps.alerts.services import Service
from evalsteps.config.auditing import Alert
from evalsteps.support.storage import Folder

from cases import seeds
from helpers import cells, settings

pytestmark = pytest.mark.usefixtures("no_pauses")
GATES = [{"metric": "recall", "min": 0.7}, {"metric": "precision", "min": 0.7, "severity": "warn"}]
ROWS = {"all clear": cells(tp=90, fn=10), "warning": cells(tp=90, fn=10, fp=100), "failed": cells(tp=50, fn=50)}
ALERTS = [Alert(url_env="OPS", repeat_after="2w")]
PATHS = ("/a", "/b")


class Killed(BaseException):
    pass


class Trouble:
    """A step is the moment before or after a read, a write or a request. After one, the deed is done."""

    def __init__(self, kind=None, at=None):
        self.kind, self.at = kind, at
        self.steps, self.struck, self.lock = 0, None, threading.Lock()

    def step(self, party):
        with self.lock:
            is_now = self.steps == self.at
            self.steps += 1
            self.struck = party if is_now else self.struck
        if self.kind == "kill" and self.struck:
            raise Killed if party == "store" else RunError("killed")
        if is_now or (self.kind == "outage" and self.struck == party):
            raise RunError("HTTP 503")


@pytest.fixture
def run(receiver, monkeypatch):
    monkeypatch.setenv("OPS", " ".join(f"json://{receiver.address}{path}" for path in PATHS))
    results = {title: evaluate(settings(name="m", gates=GATES), rows) for title, rows in ROWS.items()}

    def one(folder, title, trouble):
        def troubled(deed, party_of):
            def instead(self, *arguments):
                trouble.step(party_of(self))
                try:
                    return deed(self, *arguments)
                finally:
                    trouble.step(party_of(self))

            return instead

        with monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(Folder, "read", troubled(Folder.read, lambda _: "store"))
            patch.setattr(Folder, "write", troubled(Folder.write, lambda _: "store"))
            patch.setattr(Service, "send", troubled(Service.send, lambda service: service.plugin.fullpath))
            return delivery.send_alerts(ALERTS, results[title], None, Folder(folder), None)

    return one


def last_heard(receiver, path):
    return (
        json.loads(receiver.at(path)[-1])["title"].removeprefix("evalsteps: m ") if receiver.at(path) else "all clear"
    )


@seeds(3)
@pytest.mark.parametrize("kind", ["once", "outage", "kill"])
def test_the_last_message_is_the_truth(kind, seed, run, receiver):
    draw = random.Random(f"{kind} {seed}")
    before, during = list(itertools.permutations(ROWS, 2))[(0, 4, 5)[seed]]
    for step in itertools.count():
        for after in (before, during):
            folder, trouble = Path(uuid.uuid4().hex), Trouble(kind, step)
            receiver.taken.clear()
            run(folder, before, Trouble())
            run(folder, during, trouble)
            if draw.random() < 0.3:
                run(
                    folder,
                    draw.choice(list(ROWS)),
                    Trouble(draw.choice(["once", "outage", "kill"]), draw.randrange(12)),
                )
            assert run(folder, after, Trouble()) == []
            assert [last_heard(receiver, path) for path in PATHS] == [after] * 2, (before, during, step)
        if not trouble.struck:
            break
    assert step >= 12  # a read, three writes and two requests


def test_a_state_that_cannot_be_saved_is_said_and_holds_back_no_breach(run, receiver):
    (fault,) = run(Path("audit"), "failed", Trouble("outage", 2))
    assert fault.startswith("cannot save which alerts were sent") and "503" in fault
    assert all("cannot save" in body and "recall" in body for _, body in receiver.taken) and len(receiver.taken) == 2
