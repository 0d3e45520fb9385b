"""Starts the flow for the command line, and speaks up when it cannot even start."""

import datetime
from contextlib import suppress
from pathlib import Path

import httpx
from prefect.settings import get_current_settings

from evalsteps.alerts.text import Message
from evalsteps.config import Config
from evalsteps.config.fields import check_location
from evalsteps.flows.audit_flow import audit, outcomes
from evalsteps.flows.blocks import send_block
from evalsteps.flows.crashes import say
from evalsteps.flows.server import some_server, without_password
from evalsteps.flows.steps import slug
from evalsteps.history.previous import require_history
from evalsteps.pipeline.broken_config import alert_on_error, record_stopped_run
from evalsteps.pipeline.follow_up import follow_up, is_back_dated, read_for_audit
from evalsteps.public_result import Result, Unfinished
from evalsteps.reports.files import clear
from evalsteps.support.errors import ConfigError, RunError
from evalsteps.table.days.window import today


def launch(path: Path, data: str | None, out: Path | None, as_of: datetime.date | None) -> Result:
    with suppress(RunError):  # the flow finds that again, and alerts
        if out:
            clear(out)
    try:
        config = preflight(path, as_of)
    except ConfigError as error:
        if not is_back_dated(None, as_of):
            record_stopped_run(path, error)
        raise
    try:
        check_location(data)  # Prefect stores a flow's parameters
    except ValueError as error:
        raise ConfigError(f"--data {error}") from None
    found: list[Result | Exception] = []
    outcomes.set(found)
    try:
        named = audit.with_options(flow_run_name=f"{slug(config.name)}-{as_of or today(config)}")
        with some_server():
            named(str(path.absolute()), data, str(out.absolute()) if out else None, as_of)
    except Exception as error:
        if not found:
            fault = unreachable(error)
            result = Result.of_error(config.name, fault, as_of or today(config))
            done = follow_up(config, result, out, is_back_dated(config, as_of), say, data=data)
            say(*done.unwritten, *done.undelivered)
            raise Unfinished(str(fault), done.result) from None
        if isinstance(found[0], Result):
            raise Unfinished(str(unreachable(error)), found[0]) from None
    if isinstance(found[0], Exception):
        raise found[0]
    return found[0]


def preflight(path: Path, as_of: datetime.date | None = None) -> Config:
    """The config, before any server is started for it."""
    try:
        config = read_for_audit(path)
        with suppress(RunError):  # the flow finds that again, and alerts
            require_history(config)
    except ConfigError as error:
        if not is_back_dated(None, as_of):
            alert_on_config(path, error)
        raise
    return config


def unreachable(error: Exception) -> RunError:
    if isinstance(error, RunError):
        return error
    # Prefect's own message quotes the URL, which may hold a password.
    url = without_password(get_current_settings().api.url or "its temporary server")
    cause = error.__cause__ or error
    if isinstance(cause, httpx.HTTPStatusError):
        why = f"HTTP {cause.response.status_code}"
    else:
        why = type(cause).__name__
    return RunError(f"cannot use Prefect at {url} ({why})", code="prefect_unreachable")


def alert_on_config(path: Path, error: ConfigError) -> None:
    say(*alert_on_error(path, error, _send_block))


def _send_block(name: str, message: Message) -> None:
    with some_server():
        send_block(name, message)
