"""What follows an audit's verdict, or its failure to reach one: reports, the history, alerts and the heartbeat."""

import datetime
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from evalsteps.alerts.delivery import send_alerts
from evalsteps.alerts.environment import environment_mistakes
from evalsteps.alerts.heartbeat import send_heartbeat
from evalsteps.alerts.receivers import SendBlock
from evalsteps.config import Config, read_config
from evalsteps.history.pruning import prune
from evalsteps.history.runs import History
from evalsteps.history.trend import with_trend
from evalsteps.pipeline.broken_config import remember
from evalsteps.pipeline.judged_window import Step, directly
from evalsteps.public_result import Result
from evalsteps.reports.files import REPORT, write_reports
from evalsteps.support.errors import ConfigError, RunError
from evalsteps.support.words import counted
from evalsteps.table.days.window import today


@dataclass(frozen=True)
class FollowUp:
    result: Result  # as it was reported and recorded, with its trend
    unwritten: list[str]  # why the reports or the history were not written
    undelivered: list[str]  # why alerts did not arrive, or were not saved as sent


def read_for_audit(path: Path) -> Config:
    """Reads the config and checks its environment, so that a dead alert channel is found on a good day."""
    config = read_config(path)
    variables = {section: source.url_env for section, source in config.sources.items() if source.url_env}
    mistakes = list(environment_mistakes(variables, config.schedule.heartbeat_url_env, config.alerts))
    if mistakes:
        raise ConfigError(f"{path}: " + "; ".join(mistakes))
    with suppress(OSError):  # a worker without a writable home runs its audits all the same
        remember(path, config)
    return config


def is_back_dated(config: Config | None, as_of: datetime.date | None) -> bool:
    """Whether someone asked for an earlier day. A scheduled run that is late has no `as_of`, and alerts."""
    if as_of is None:
        return False
    if config is not None:
        return as_of < today(config)
    # Without a config there is no zone, and yesterday in UTC may be today there.
    yesterday = datetime.datetime.now(datetime.UTC).date() - datetime.timedelta(days=1)
    return as_of < yesterday


def aside_of(config: Config, data: object, back_dated: bool = False) -> str | None:
    """Why the run is irregular, or None. A config without a source is always given its data."""
    if back_dated:
        return "back_dated"
    return "other_data" if data is not None and (config.data.path or config.data.url_env) else None


def follow_up(
    config: Config,
    result: Result,
    out: Path | None,
    back_dated: bool,
    log: Callable[[str], None],
    send_block: SendBlock | None = None,
    step: Step = directly,
    data: object = None,
) -> FollowUp:
    """Each part is tried whatever became of the one before. `data` is what stood instead of the config's source."""
    history = History.of(config)
    result, report, failures = write_and_record(
        result, history, out, log, step, aside=aside_of(config, data, back_dated)
    )

    undelivered = []
    if config.alerts and back_dated:
        log("This run is back-dated, so it alerts no one.")
    elif config.alerts:
        day = today(config)
        undelivered = step(
            "alert", lambda: send_alerts(config.alerts, result, report, history.store, send_block, failures, day)
        )

    if config.schedule.heartbeat_url_env and result.status != "error":
        fault = send_heartbeat(config.schedule.heartbeat_url_env)
        if fault:
            log(fault)
    if not (back_dated or failures or undelivered):
        _delete_old_runs(config, history, log)
    return FollowUp(result, [cause for failure in failures for cause in failure.causes], undelivered)


def _delete_old_runs(config: Config, history: History, log: Callable[[str], None]) -> None:
    """A run that stays too long does no harm, so a fault here changes no verdict."""
    try:
        if deleted := prune(history, config, today(config)):
            log(f"Deleted {counted(deleted, 'run')} older than {config.history.keep}.")
    except (OSError, RunError) as error:
        log(f"Old runs were not deleted: {error}")


def write_and_record(
    result: Result,
    history: History,
    out: Path | None,
    log: Callable[[str], None],
    step: Step,
    record: bool = True,
    aside: str | None = None,
) -> tuple[Result, str | None, list[Result]]:
    """Returns the result with its trend, where the report is, and an error result for each step that failed."""
    files: dict[str, bytes] = {}
    report = None
    failures = []
    try:
        result = with_trend(result, history)
        files = step("report", lambda: write_reports(result, out))
        if out and not history.url:  # those who are told of an address cannot open a worker's folder
            report = str(out.absolute() / REPORT)
    except Exception as error:
        failures.append(Result.of_error(result.name, error))
    if not record:
        return result, report, failures
    try:
        folder = step("record", lambda: history.record(result, files or write_reports(result, None), aside))
        log(f"Recorded in {history.store.location(folder)}")
        report = history.report_of(folder)
    except Exception as error:
        failures.append(Result.of_error(result.name, error))
    return result, report, failures
