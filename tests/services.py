"""Real servers on loopback, for tests to talk to."""

import json
import os
import socket
import subprocess
import sys
import threading
import urllib.request
import uuid
from contextlib import contextmanager, suppress
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from helpers import eventually


def unused_port():
    with socket.socket() as trial:
        trial.bind(("127.0.0.1", 0))
        return trial.getsockname()[1]


@contextmanager
def http_receiver():
    """`taken` has each request that got a 200. `refusals[path]` is how many more get a 500.

    `delays[path]` is how many seconds an answer takes. At a path in `trickling` it comes by the byte, and never ends.
    """
    state = SimpleNamespace(taken=[], refusals={}, delays={}, trickling=set())
    closing = threading.Event()
    state.at = lambda path: [body for where, body in state.taken if where == path]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            if refused := state.refusals.get(self.path, 0) > 0:
                state.refusals[self.path] -= 1
            else:
                state.taken.append((self.path, body))
            closing.wait(state.delays.get(self.path, 0))
            if self.path in state.trickling:
                with suppress(OSError):
                    self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slowly: ")
                    while not closing.wait(0.1):
                        self.wfile.write(b".")
                return
            answer = b'{"requestId": "1"}'  # Opsgenie's plugin looks for it
            self.send_response(500 if refused else 200)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(answer)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        state.address = f"127.0.0.1:{server.server_port}"
        try:
            yield state
        finally:
            closing.set()
            server.shutdown()


@contextmanager
def smtp_server():
    from aiosmtpd.controller import Controller

    mails = []

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            mails.append((envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default)))
            return "250 OK"

    controller = Controller(Handler(), hostname="127.0.0.1", port=unused_port(), ready_timeout=60)
    controller.start()
    try:
        yield controller.port, mails
    finally:
        controller.stop()


@contextmanager
def s3_server():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        yield {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
            "AWS_ACCESS_KEY_ID": "test-key",
            "AWS_SECRET_ACCESS_KEY": "test-secret-value",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_MAX_ATTEMPTS": "1",
        }
    finally:
        server.stop()


def new_bucket():
    import boto3

    client, name = boto3.Session().client("s3"), f"test-{uuid.uuid4().hex}"
    client.create_bucket(Bucket=name)
    return SimpleNamespace(
        url=f"s3://{name}",
        put=lambda key, content, **options: client.put_object(Bucket=name, Key=key, Body=content, **options),
        keys=lambda: [each["Key"] for each in client.list_objects_v2(Bucket=name).get("Contents", [])],
    )


def prefect_api(url):
    """Call it with a path, and with a body to post."""

    def ask(path, body=None):
        request = urllib.request.Request(url + path, headers={"Content-Type": "application/json"})
        with urllib.request.urlopen(request, None if body is None else json.dumps(body).encode(), 60) as answer:
            return json.load(answer)

    return ask


@contextmanager
def prefect_server(home):
    port = unused_port()
    url = f"http://127.0.0.1:{port}/api"
    start = ["server", "start", "--analytics-off", "--no-ui", "--host", "127.0.0.1", "--port", str(port)]
    with (home / "server.log").open("w") as log:
        variables = os.environ | {"PREFECT_HOME": str(home), "PREFECT_API_URL": url}
        server = subprocess.Popen([sys.executable, "-m", "prefect", *start], env=variables, stdout=log, stderr=log)

    def is_up():
        assert server.poll() is None, (home / "server.log").read_text()
        with suppress(OSError):
            return prefect_api(url)("/health")

    try:
        eventually(is_up)
        yield SimpleNamespace(url=url, home=home, ask=prefect_api(url))
    finally:
        server.terminate()
        server.wait()
