"""Alerting without a valid config, so that a scheduled audit does not fall silent over a typo."""

from pathlib import Path

from evalsteps.alerts.delivery import SendBlock, send_alerts
from evalsteps.config.salvage import salvage
from evalsteps.history.location import store_of
from evalsteps.result import error_result


def alert_on_error(path: Path, error: Exception, send_block: SendBlock | None = None) -> None:
    """Through whichever channels can still be made out in the config at `path`, and in its bases."""
    found = salvage(path)
    if found.alerts:
        store = store_of(found.name, found.history_path, found.history_folder)
        send_alerts(found.alerts, error_result(found.name, error), None, store, send_block)
