"""What follows an audit's verdict, or its failure to reach one: reports, the history, alerts and the heartbeat."""

import datetime
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from evalsteps.alerts.delivery import SendBlock, beat, send_alerts, unset_variables
from evalsteps.config import Config, read_config
from evalsteps.history.runs import History, with_trend
from evalsteps.pipeline.steps import Step, directly
from evalsteps.reports.files import REPORT, write_reports
from evalsteps.result import Result, error_result
from evalsteps.support.errors import ConfigError, RunError
from evalsteps.validate.window import today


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


def is_back_dated(config: Config | None, as_of: datetime.date | None) -> bool:
    # Without a config there is no zone, and yesterday in UTC may be today there.
    day = today(config) if config else datetime.datetime.now(datetime.UTC).date() - datetime.timedelta(1)
    return as_of is not None and as_of < day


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
