"""Telling people once: each channel remembers what it last heard, and hears again only of a change or after a while."""

import json
import logging
import os
import re
import time
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import Any

from evalsteps.alerts.text import Message, message_for
from evalsteps.config import Config
from evalsteps.config.auditing import Alert
from evalsteps.config.spans import seconds
from evalsteps.result import Result
from evalsteps.result.untyped import breaches
from evalsteps.support.errors import RunError
from evalsteps.support.storage import Store

STATE = "alerts.json"
PAUSES = (1.0, 3.0)  # between tries
# A daily run is not 24 hours after the last one to the second.
PUNCTUALITY = 0.99
SendBlock = Callable[[str, Message], None]


def unset_variables(config: Config) -> Iterator[str]:
    """Mistakes in the environment that `run` and `serve` need. Values are never quoted."""
    sources = {name: getattr(config, name) for name in ("data", "labels", "reference")}
    variables = {f"{name}.url_env": source.url_env for name, source in sources.items() if source}
    variables["schedule.heartbeat_url_env"] = config.schedule.heartbeat_url_env
    variables |= {f"alerts[{at}].url_env": alert.url_env for at, alert in enumerate(config.alerts, 1)}
    for setting, variable in variables.items():
        if variable is None:
            continue
        if not (value := os.environ.get(variable, "").strip()):
            yield f"{setting}: the environment variable {variable} is not set"
        elif setting.startswith("alerts") and not _apprise(value):
            yield f"{setting}: {variable} does not hold an Apprise URL (a plain webhook is json://host/path, or jsons://)"
        elif setting.startswith("schedule") and not re.match("https?://", value):
            yield f"{setting}: {variable} must hold an http:// or https:// URL"


def send_alerts(
    alerts: Sequence[Alert], result: Result, report: str | None, store: Store, send_block: SendBlock | None
) -> list[str]:
    """Returns what could not be delivered. That stays owed, since only a delivery is remembered."""
    signature = _signature(result)
    with store.locked():
        heard = _read_state(store)
        due = [alert for alert in alerts if _is_due(alert, signature, heard.get(alert.channel))]
        if not due:
            return []
        message = message_for(result, report)
        # Side by side, so that a channel that hangs delays no other.
        with ThreadPoolExecutor(len(due)) as pool:
            tries = [pool.submit(copy_context().run, _deliver, alert, message, send_block) for alert in due]
        faults = {alert.channel: each.result() for alert, each in zip(due, tries, strict=True)}
        heard |= {channel: {"breaches": signature, "at": time.time()} for channel, fault in faults.items() if not fault}
        with suppress(OSError, RunError):
            store.write(STATE, json.dumps(heard).encode())
    return [f"the alert to {channel} was not delivered: {fault}" for channel, fault in faults.items() if fault]


def beat(variable: str) -> str | None:
    """Requests the heartbeat's URL, and returns the fault if there is one."""

    def request() -> None:
        url, opener = os.environ.get(variable, "").strip(), urllib.request.build_opener()
        parts = urllib.parse.urlsplit(url)
        if parts.username:
            url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
            passwords = urllib.request.HTTPPasswordMgrWithPriorAuth()
            user, password = (urllib.parse.unquote(each or "") for each in (parts.username, parts.password))
            passwords.add_password(None, url, user, password, is_authenticated=True)
            opener.add_handler(urllib.request.HTTPBasicAuthHandler(passwords))
        opener.open(url, timeout=10).close()

    fault = _tried(request)
    return fault and f"the heartbeat to {variable} failed: {fault}"


def _signature(result: Result) -> list[str]:
    """What is wrong, without the figures, which differ in every run."""
    if result.status == "error":
        return [f"error: {_gist(result.document['error'])}"]
    problems = (f"{each['column']}: {_gist(each['message'])}" for each in result.document["problems"])
    gates = (json.dumps([each["name"], each["slice"], each["severity"]], sort_keys=True) for each in breaches(result))
    return sorted({*problems, *gates})


def _gist(message: str) -> str:
    """Without its examples, numbers and file names."""
    return re.sub(r"[(;].*|(?<!\S)\S*(?:/|\.[a-z]{2,8}:)\S*|[0-9,.%]+|rows?", "", message)


def _is_due(alert: Alert, signature: list[str], heard: dict[str, Any] | None) -> bool:
    if signature != (heard["breaches"] if heard else []):
        return True
    return bool(signature and heard and not 0 <= time.time() - heard["at"] < PUNCTUALITY * seconds(alert.repeat_after))


def _read_state(store: Store) -> dict[str, Any]:
    try:
        state = json.loads(store.read(STATE))
        return {
            channel: {"breaches": list(each["breaches"]), "at": float(each["at"])} for channel, each in state.items()
        }
    except (OSError, RunError, ValueError, KeyError, TypeError, AttributeError):
        return {}


def _deliver(alert: Alert, message: Message, send_block: SendBlock | None) -> str | None:
    if alert.block:
        return _tried(lambda: send_block(str(alert.block), message)) if send_block else "a block needs Prefect"
    service = _apprise(os.environ.get(alert.channel, "").strip())
    if not service:
        return "the variable holds no Apprise URL"

    def send() -> None:
        if not service.notify(title=message.title, body=message.body, notify_type=message.kind, body_format="text"):
            raise RunError("the service refused it, or could not be reached")

    return _tried(send)


def _tried(action: Callable[[], None]) -> str | None:
    for pause in (*PAUSES, 0):
        try:
            action()
        except Exception as error:
            # Others' messages may quote the URL, and a URL is a secret.
            fault = (
                str(error)
                if isinstance(error, RunError)
                else f"{type(error).__name__} {getattr(error, 'code', '')}".strip()
            )
            time.sleep(pause)
        else:
            return None
    return fault


def _apprise(url: str) -> Any:
    import apprise

    # Their logs quote URLs and servers' answers.
    for name in ("apprise", "urllib3.connectionpool"):
        logging.getLogger(name).disabled = True
    service = apprise.Apprise()
    return service if url and service.add(url) else None
