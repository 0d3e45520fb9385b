import logging
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx
import pytest

from evalsteps.alerts.heartbeat import send_heartbeat

from services import unused_port

pytestmark = pytest.mark.usefixtures("no_pauses")


@pytest.fixture
def switch():
    """Redirects /moved-secret to /ping-secret, and notes each request's path and credentials."""
    state = SimpleNamespace(requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append((self.path, self.headers["Authorization"]))
            self.send_response({"/moved-secret": 302, "/ping-secret": 200}.get(self.path, 404))
            self.send_header("Location", "/ping-secret")
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        state.address = f"127.0.0.1:{server.server_port}"
        yield state
        server.shutdown()


def test_it_logs_in_follows_a_redirect_and_logs_nothing(switch, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "httpx")
    monkeypatch.setenv("PING", f"http://Aladdin:open%20sesame@{switch.address}/moved-secret")
    assert send_heartbeat("PING") is None
    credentials = "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ=="  # the example in RFC 7617
    assert switch.requests == [("/moved-secret", credentials), ("/ping-secret", credentials)]
    assert caplog.text == ""
    httpx.get(f"http://{switch.address}/the-hosts-own")
    assert "/the-hosts-own" in caplog.text


def test_a_fault_does_not_quote_the_url(switch, monkeypatch):
    faults = {
        f"http://{switch.address}/gone-secret": "HTTP 404",
        f"http://127.0.0.1:{unused_port()}/secret": "ConnectError",
        "http://127.0.0.1:secret/": "InvalidURL",
    }
    for url, fault in faults.items():
        monkeypatch.setenv("PING", url)
        assert send_heartbeat("PING") == f"the heartbeat to PING failed: {fault}"
    assert len(switch.requests) == 3
