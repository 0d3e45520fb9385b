"""The Prefect server to talk to: the configured one, or else one of our own on loopback."""

import atexit
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlsplit
from urllib.request import getproxies

import httpx
import prefect
from filelock import FileLock
from prefect.context import FlowRunContext, TaskRunContext
from prefect.settings import PREFECT_API_URL, PREFECT_UI_URL, get_current_settings, temporary_settings

from evalsteps.support.errors import RunError

START_SECONDS = 300
STOP_SECONDS = 8
_LEASES_ON_DISK = "prefect.server.concurrency.lease_storage.filesystem"


def wants_analytics() -> bool:
    server = get_current_settings().server
    return "analytics_enabled" in server.model_fields_set and server.analytics_enabled


def is_configured() -> bool:
    return bool(get_current_settings().api.url)


@contextmanager
def some_server() -> Iterator[None]:
    """Starts the temporary server if there is no other. It stays for later calls, and ends with this process."""
    overrides: dict[Any, str]
    if is_configured() or FlowRunContext.get() or TaskRunContext.get():
        bypass_proxy(get_current_settings().api.url or "")
        ui_url = get_current_settings().ui_url or ""
        if "@" not in ui_url:
            yield
            return
        overrides = {PREFECT_UI_URL: without_password(ui_url)}  # Prefect logs it with every run
    else:
        overrides = {PREFECT_API_URL: _temporary_server()}
    with temporary_settings(overrides):
        yield


def bypass_proxy(url: str) -> None:
    """Prefect's clients would ask a proxy for this machine's loopback, which it cannot reach. They obey NO_PROXY."""
    host = urlsplit(url).hostname
    if host not in ("127.0.0.1", "localhost") or not getproxies().keys() - {"no"}:
        return
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if exempt != "*" and host not in exempt.split(","):
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = f"{exempt},{host}".lstrip(",")


def without_password(url: str) -> str:
    return re.sub(r"//.*@", "//", url)


@cache
def _temporary_server() -> str:
    print(
        "Starting Prefect's temporary server. Set PREFECT_API_URL to use a running one, which is quicker.",
        file=sys.stderr,
    )
    stack = ExitStack()
    url = stack.enter_context(local_server(free_port(), temporary=True))
    atexit.register(stack.close)
    return url


def free_port(preferred: int = 0) -> int:
    # create_server, like uvicorn, may take a port on which a stopped server's connections still linger.
    try:
        trial = socket.create_server(("127.0.0.1", preferred))
    except OSError:
        trial = socket.create_server(("127.0.0.1", 0))
    with trial:
        return int(trial.getsockname()[1])


@contextmanager
def local_server(port: int, temporary: bool, on_death: Callable[[], None] | None = None) -> Iterator[str]:
    """Yields the API's URL. A temporary server has no UI and fires no schedules."""
    settings = get_current_settings()
    url = f"http://127.0.0.1:{port}/api"
    bypass_proxy(url)
    variables = {**os.environ, **settings.to_environment_variables(exclude_unset=True)}
    if temporary:
        variables["PREFECT_UI_ENABLED"] = "0"
    else:
        variables |= {"PREFECT_API_URL": url, "PREFECT_UI_API_URL": url}
    # In memory, the lease of a run that died with its server would never expire, and block that audit for good.
    variables.setdefault("PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE", _LEASES_ON_DISK)
    script = Path(__file__).with_name("server_process.py")
    command = [sys.executable, "-P", str(script), str(port), "temporary" if temporary else "full"]
    with tempfile.TemporaryFile() as log, ExitStack() as running:
        with _first_start_alone(settings.home):
            # In a session of its own, so that it outlives Ctrl-C long enough to hear that the flow crashed.
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=variables, start_new_session=True
            )
            running.callback(_stop, process)
            if not _becomes_healthy(url, process):
                message = f"Prefect's server did not start on port {port}: {_last_lines(log) or 'it did not answer'}"
                raise RunError(message, code="prefect_not_started")
        if on_death:
            stopping = threading.Event()
            running.callback(stopping.set)
            threading.Thread(target=_watch, args=(process, stopping, on_death), daemon=True).start()
        yield url


def _watch(process: "subprocess.Popen[bytes]", stopping: threading.Event, on_death: Callable[[], None]) -> None:
    while process.poll() is None:
        if stopping.wait(1):
            return
    # A service manager signals all our processes at once, and then that death is no news.
    if not stopping.wait(STOP_SECONDS):
        on_death()


@contextmanager
def _first_start_alone(home: Path) -> Iterator[None]:
    """Servers that start together on a new home would race to create its database."""
    ready = home / f".evalsteps-started-{prefect.__version__}"
    try:
        home.mkdir(parents=True, exist_ok=True)
        lock = FileLock(home / ".evalsteps.lock")
        lock.acquire()
    except OSError as error:
        raise RunError(
            f"cannot use Prefect's home {home}: {error.strerror}. Set PREFECT_HOME to a writable folder",
            code="prefect_home_unusable",
        ) from None
    try:
        if ready.exists() and (home / "prefect.db").exists():
            lock.release()
        yield
        ready.touch()
    finally:
        lock.release()


def _becomes_healthy(url: str, process: "subprocess.Popen[bytes]") -> bool:
    """Waits until the server answers, has ended, or is out of time."""
    deadline = time.monotonic() + START_SECONDS
    with httpx.Client(trust_env=False, timeout=2) as client:
        while not _is_healthy(client, url):
            if process.poll() is not None or time.monotonic() > deadline:
                return False
            time.sleep(0.1)
    return True


def _is_healthy(client: httpx.Client, url: str) -> bool:
    try:
        return client.get(f"{url}/health").is_success
    except httpx.HTTPError:
        return False


def _last_lines(log: IO[bytes]) -> str:
    log.seek(0)
    lines = log.read().decode(errors="replace").strip().splitlines()
    return " ".join(lines[-3:])


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()
    try:
        process.communicate(timeout=STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
