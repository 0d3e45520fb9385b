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
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path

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
    if is_configured() or FlowRunContext.get() or TaskRunContext.get():
        ui = get_current_settings().ui_url or ""  # Prefect logs it with every run
        with temporary_settings({PREFECT_UI_URL: without_password(ui)}) if "@" in ui else nullcontext():
            yield
        return
    with temporary_settings({PREFECT_API_URL: _temporary_server()}):
        yield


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
    settings, url = get_current_settings(), f"http://127.0.0.1:{port}/api"
    variables = {**os.environ, **settings.to_environment_variables(exclude_unset=True)}
    variables |= {"PREFECT_UI_ENABLED": "0"} if temporary else {"PREFECT_API_URL": url, "PREFECT_UI_API_URL": url}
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
            deadline = time.monotonic() + START_SECONDS
            while not _is_healthy(url):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    cause = (log.read().decode(errors="replace").strip().splitlines() or ["it did not answer"])[-3:]
                    raise RunError(f"Prefect's server did not start on port {port}: {' '.join(cause)}")
                time.sleep(0.1)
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
            f"cannot use Prefect's home {home}: {error.strerror}. Set PREFECT_HOME to a writable folder"
        ) from None
    try:
        if ready.exists() and (home / "prefect.db").exists():
            lock.release()
        yield
        ready.touch()
    finally:
        lock.release()


def _is_healthy(url: str) -> bool:
    with (
        suppress(OSError),
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/health", timeout=2),
    ):
        return True
    return False


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()
    try:
        process.communicate(timeout=STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
