"""Alerting and recording without a valid config, so that an audit does not fall silent over a typo or a lost file."""

import datetime
import json
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from evalsteps.alerts.delivery import send_alerts
from evalsteps.alerts.receivers import SendBlock
from evalsteps.alerts.state import mark_as_outdated
from evalsteps.config import Config
from evalsteps.config.auditing import Alert, Schedule
from evalsteps.config.salvage import Salvaged, salvage
from evalsteps.history import location
from evalsteps.history.runs import History
from evalsteps.public_result import Result
from evalsteps.reports.files import write_reports
from evalsteps.support.errors import EvalstepsError
from evalsteps.support.files import write_atomically
from evalsteps.support.local_state import local_file
from evalsteps.support.storage import Folder, Store


def remember(path: Path, config: Config) -> None:
    """Keeps what it takes to alert, for a day on which the config or a base is gone. None of it is a secret."""
    if not config.alerts and not _memory_of(path).exists():
        return
    kept = {
        "name": config.name,
        "history_path": config.history.path,
        "history_folder": str(config.folder_of("history").absolute()),
        "alerts": [each.model_dump(exclude_none=True) for each in config.alerts],
        "schedule": config.schedule.model_dump(exclude_none=True),
        "compares_with_previous": any(gate.versus == "previous" for gate in config.gates),
    }
    _memory_of(path).parent.mkdir(parents=True, exist_ok=True)
    write_atomically(_memory_of(path), json.dumps(kept).encode())


def last_known(path: Path) -> Salvaged:
    """What can be made out in the config now, and otherwise what it said when it last worked on this machine."""
    found, kept = salvage(path), _remembered(path)
    if kept is None or (found.is_named and found.name != kept.name):  # then another audit has taken the path
        return found
    history = found if found.history_path else kept
    return replace(
        found,
        name=kept.name,
        history_path=history.history_path,
        history_folder=history.history_folder,
        alerts=list({each.channel: each for each in [*kept.alerts, *found.alerts]}.values()),
        schedule=found.schedule if found.schedule.cron else kept.schedule,
        compares_with_previous=found.compares_with_previous or kept.compares_with_previous,
    )


def _remembered(path: Path) -> Salvaged | None:
    try:
        kept = json.loads(_memory_of(path).read_bytes())
        kept |= {"alerts": [Alert(**each) for each in kept["alerts"]], "schedule": Schedule(**kept["schedule"])}
        return Salvaged(**kept | {"history_folder": Path(kept["history_folder"])}, is_named=True)
    except (OSError, ValueError, TypeError):
        return None


def _store_of(found: Salvaged) -> Store:
    return location.store_of(found.name, found.history_path, found.history_folder)


def _memory_of(path: Path) -> Path:
    return local_file("config", str(path.absolute()))


def alert_on_error(path: Path, error: Exception, send_block: SendBlock | None = None) -> list[str]:
    """Alerts through the channels that the config at `path` is known to have. Returns what could not be delivered."""
    found = last_known(path)
    if not found.alerts:
        return []
    store, kept = _store_of(found), _remembered(path)
    if kept and _store_of(kept).location() != store.location():  # the config may return to that one
        mark_as_outdated(_store_of(kept))
    must_exist = found.history_path if found.compares_with_previous and not store.is_remote else None
    with tempfile.TemporaryDirectory() as elsewhere:
        # Keeping the alerts' state would create the missing history, and the next run would pass as a first one.
        if not path.parent.exists() or (must_exist and not location.exists(must_exist, found.history_folder)):
            mark_as_outdated(store)
            store = Folder(Path(elsewhere))
        return send_alerts(found.alerts, Result.of_error(found.name, error, _today(found)), None, store, send_block)


def record_stopped_run(path: Path, error: Exception) -> None:
    """Records an error, so that `status` does not go on showing the run before.

    It starts no history: the name may be the mistake.
    """
    found = last_known(path)
    with suppress(EvalstepsError):  # the user must hear of `error`, and not of this
        history = History(_store_of(found))
        if history.folders():
            result = Result.of_error(found.name, error, _today(found))
            history.record(result, write_reports(result, None))


def _today(found: Salvaged) -> datetime.date:
    return datetime.datetime.now(found.zone).date()
