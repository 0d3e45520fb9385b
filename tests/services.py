"""Real servers on loopback, for tests to talk to."""

import base64
import hmac
import json
import os
import socket
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
import uuid
from contextlib import contextmanager, suppress
from email import message_from_bytes, policy
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import quote, urlencode
from xml.etree.ElementTree import XML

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
def web_server(application):
    """Gives the URL of a WSGI application."""
    from werkzeug.serving import WSGIRequestHandler, make_server

    class Quiet(WSGIRequestHandler):
        def log(self, *_):
            pass

    server = make_server("127.0.0.1", 0, application, threaded=True, request_handler=Quiet)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


@contextmanager
def s3_server():
    """moto. It also stands in for Google's XML API, which is S3's but for its conditions, and has no emulator."""
    from moto.server import DomainDispatcherApplication, create_backend_app
    from werkzeug.wrappers import Request, Response

    moto = DomainDispatcherApplication(create_backend_app)
    as_s3 = create_backend_app("s3")
    one_at_a_time = threading.Lock()  # moto tests a condition and then writes, in two steps

    @Request.application
    def application(request):
        if generation := request.headers.get("x-goog-if-generation-match"):
            request.environ |= {"HTTP_IF_NONE_MATCH": "*"} if generation == "0" else {"HTTP_IF_MATCH": generation}
        is_aws = request.headers.get("Authorization", "").startswith("AWS4")
        if not is_aws:  # moto would keep private objects from a request that is not signed its way
            request.environ["HTTP_AUTHORIZATION"] = "AWS4-HMAC-SHA256 Credential=key/20260101/us-east-1/s3/aws4_request"
            request.environ["RAW_URI"] = request.environ["RAW_URI"].replace("%2D", "-")  # in the bucket's name
        with one_at_a_time:
            answer = Response.from_app(moto if is_aws else as_s3, request.environ, buffered=True)
        if "ETag" in answer.headers:
            answer.headers["x-goog-generation"] = answer.headers["ETag"]
        return answer

    with web_server(application) as url:
        yield {
            "AWS_ENDPOINT_URL": url,
            "AWS_ACCESS_KEY_ID": "test-key",
            "AWS_SECRET_ACCESS_KEY": "test-secret-value",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_MAX_ATTEMPTS": "1",
            "STORAGE_EMULATOR_HOST": url,
        }


def new_bucket(scheme="s3"):
    name = f"test-{uuid.uuid4().hex}"
    client = _s3_client(os.environ["AWS_ENDPOINT_URL"])
    client.create_bucket(Bucket=name)
    return SimpleNamespace(
        url=f"{scheme}://{name}",
        put=lambda key, content: client.put_object(Bucket=name, Key=key, Body=content),
        archive=lambda key: client.put_object(Bucket=name, Key=key, Body=b"{}", StorageClass="GLACIER"),
        delete=lambda key: client.delete_object(Bucket=name, Key=key),
        keys=lambda: [each["Key"] for each in client.list_objects_v2(Bucket=name).get("Contents", [])],
    )


@cache
def _s3_client(endpoint):
    import boto3

    return boto3.Session().client("s3", endpoint_url=endpoint)


AZURE_ACCOUNT, AZURE_KEY = "testaccount", base64.b64encode(b"test-secret-value").decode()


def azure_sas(permissions="rwdlac"):
    """A token for the whole account."""
    token = {"sp": permissions, "ss": "b", "srt": "sco", "se": "2099-01-01T00:00:00Z", "sv": "2019-12-12"}
    signed = [AZURE_ACCOUNT, token["sp"], token["ss"], token["srt"], "", token["se"], "", "", token["sv"], ""]
    signature = hmac.digest(base64.b64decode(AZURE_KEY), "\n".join(signed).encode(), "sha256")
    return urlencode(token | {"sig": base64.b64encode(signature)})


@contextmanager
def azure_server(program, folder):
    """Azurite."""
    port = unused_port()
    options = ["--blobHost", "127.0.0.1", "--blobPort", str(port), "--inMemoryPersistence", "--silent"]
    with (folder / "azurite.log").open("w") as log:
        server = subprocess.Popen(
            [program, *options, "--disableTelemetry", "--skipApiVersionCheck"],
            env=os.environ | {"AZURITE_ACCOUNTS": f"{AZURE_ACCOUNT}:{AZURE_KEY}"},
            cwd=folder,
            stdout=log,
            stderr=log,
        )

    def is_up():
        assert server.poll() is None, (folder / "azurite.log").read_text()
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    try:
        eventually(is_up)
        yield {
            "AZURE_STORAGE_ENDPOINT": f"http://127.0.0.1:{port}/{AZURE_ACCOUNT}",
            "AZURE_STORAGE_ACCOUNT": AZURE_ACCOUNT,
            "AZURE_STORAGE_KEY": AZURE_KEY,
        }
    finally:
        server.kill()
        server.wait()


def new_container():
    name = f"test-{uuid.uuid4().hex}"
    address = f"{os.environ['AZURE_STORAGE_ENDPOINT']}/{name}"

    def ask(method, key="", query="", content=None, **headers):
        url = f"{address}{quote(key and f'/{key}')}?{query}{azure_sas()}"
        headers = {f"x-ms-{header.replace('_', '-')}": value for header, value in headers.items()}
        request = urllib.request.Request(url, content, headers | {"Content-Type": "text/plain"}, method=method)
        with urllib.request.urlopen(request, timeout=60) as answer:
            return answer.read()

    ask("PUT", query="restype=container&")
    return SimpleNamespace(
        url=f"az://{name}",
        put=lambda key, content: ask("PUT", key, content=content, blob_type="BlockBlob"),
        archive=lambda key: ask("PUT", key, "comp=tier&", access_tier="Archive"),
        delete=lambda key: ask("DELETE", key),
        keys=lambda: [each.text for each in XML(ask("GET", query="restype=container&comp=list&")).iter("Name")],
    )


def prefect_api(url):
    """Call it with a path, and with a body to post."""

    def ask(path, body=None):
        request = urllib.request.Request(url + path, headers={"Content-Type": "application/json"})
        for tries_left in reversed(range(20)):
            try:
                with urllib.request.urlopen(request, None if body is None else json.dumps(body).encode(), 60) as answer:
                    return json.load(answer)
            except urllib.error.HTTPError as error:
                if error.code != 503 or not tries_left:  # 503 while the server's SQLite file is locked
                    raise
            time.sleep(0.5)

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
