"""Alerting and recording without a valid config, so that a scheduled audit does not fall silent over a typo."""

import datetime
import tempfile
from contextlib import suppress
from pathlib import Path

from evalsteps.alerts.delivery import SendBlock, send_alerts
from evalsteps.config.salvage import salvage
from evalsteps.history import location
from evalsteps.history.runs import History
from evalsteps.reports.files import write_reports
from evalsteps.result import error_result
from evalsteps.support.errors import EvalstepsError
from evalsteps.support.storage import Folder


def alert_on_error(path: Path, error: Exception, send_block: SendBlock | None = None) -> None:
    """Through whichever channels can still be made out in the config at `path`, and in its bases."""
    found = salvage(path)
    if not found.alerts:
        return
    store = location.store_of(found.name, found.history_path, found.history_folder)
    must_exist = found.history_path if found.compares_with_previous and not store.is_remote else None
    with tempfile.TemporaryDirectory() as elsewhere:
        # Keeping the alerts' state would create the missing history, and the next run would pass as a first one.
        if must_exist and not location.exists(must_exist, found.history_folder):
            store = Folder(Path(elsewhere))
        send_alerts(found.alerts, error_result(found.name, error), None, store, send_block)


def record_stopped_run(path: Path, error: Exception) -> None:
    """So that `status` does not go on showing the run before. It starts no history: the name may be the mistake."""
    found = salvage(path)
    today = datetime.datetime.now(found.zone).date()
    with suppress(EvalstepsError):  # the user must hear of `error`, and not of this
        history = History(location.store_of(found.name, found.history_path, found.history_folder))
        if history.folders():
            result = error_result(found.name, error, today)
            history.record(result, write_reports(result, None))
