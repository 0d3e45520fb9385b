"""What follows an audit's verdict, or its failure to reach one: reports, the history, alerts and the heartbeat."""

import datetime
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from evalsteps.audits.alerts import SendBlock, beat, send_alerts, unset_variables
from evalsteps.audits.history import History, store_of, with_trend
from evalsteps.audits.window import today
from evalsteps.config import Config, read_config
from evalsteps.config.auditing import Alert
from evalsteps.config.reading import read_toml
from evalsteps.errors import ConfigError, RunError
from evalsteps.pipeline import Step, directly
from evalsteps.reports.files import REPORT, write_reports
from evalsteps.result import Result, error_result


@dataclass(frozen=True)
class Aftermath:
    unwritten: list[str]
    undelivered: list[str]


def read_for_audit(path: Path) -> Config:
    """Also checks the environment, so that a dead alert channel is found on a good day."""
    config = read_config(path)
    if unset := list(unset_variables(config)):
        raise ConfigError(f"{path}: " + "; ".join(unset))
    return config


def is_back_dated(config: Config, as_of: datetime.date | None) -> bool:
    return as_of is not None and as_of < today(config)


def follow_up(
    config: Config,
    result: Result,
    out: Path | None,
    quiet: bool,
    log: Callable[[str], None],
    send_block: SendBlock | None = None,
    step: Step = directly,
) -> Aftermath:
    """Each part is tried whatever became of the one before. A `quiet` run alerts no one."""
    history, unwritten, undelivered = History.of(config), [], []
    files, report = None, None
    try:
        files = step("report", lambda: write_reports(with_trend(result, history), out))
        report = str(out.absolute() / REPORT) if out else None
    except Exception as error:
        unwritten.append(error_result(config.name, error).document["error"])
    try:
        folder = step("record", lambda: history.record(result, files or write_reports(result, None)))
        log(f"Recorded in {folder}")
        report = f"{folder}/{REPORT}"
    except Exception as error:
        unwritten.append(error_result(config.name, error).document["error"])
    if config.alerts and quiet:
        log("This run is back-dated, so it alerts no one.")
    elif config.alerts:
        told = error_result(config.name, RunError(unwritten[0])) if unwritten and result.status == "pass" else result
        undelivered = step("alert", lambda: send_alerts(config.alerts, told, report, history.store, send_block))
    if (variable := config.schedule.heartbeat_url_env) and result.status != "error" and (fault := beat(variable)):
        log(fault)
    return Aftermath(unwritten, undelivered)


def tell_of_broken_config(path: Path, error: Exception, send_block: SendBlock | None = None) -> None:
    """Through whichever channels can still be made out: a scheduled audit must not fall silent over a typo."""
    settings: dict[str, Any] = {}
    with suppress(ConfigError):
        settings = read_toml(path)
    alerts = []
    for each in entries if isinstance(entries := settings.get("alerts"), list) else ():
        with suppress(ValidationError):
            known = {key: each[key] for key in Alert.model_fields if key in each} if isinstance(each, dict) else {}
            alerts.append(Alert.model_validate(known))
    if alerts:
        name, section = str(settings.get("name", path.stem)), settings.get("history")
        kept_in = section.get("path") if isinstance(section, dict) else None
        store = store_of(name, kept_in if isinstance(kept_in, str) else None, path.absolute().parent)
        send_alerts(alerts, error_result(name, error), None, store, send_block)
