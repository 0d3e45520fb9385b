"""Alerting without a valid config, so that a scheduled audit does not fall silent over a typo."""

import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from evalsteps.alerts.delivery import SendBlock, send_alerts
from evalsteps.config.auditing import Alert
from evalsteps.config.reading import MAX_BYTES, read_toml
from evalsteps.history.location import store_of
from evalsteps.result import error_result
from evalsteps.support.errors import ConfigError

_TABLE_HEADER = re.compile(r"\s*\[+\s*(\w+)\s*\]")


def alert_on_error(path: Path, error: Exception, send_block: SendBlock | None = None) -> None:
    """Through whichever channels can still be made out in the config at `path`."""
    try:
        settings = read_toml(path)
    except ConfigError:
        settings = _read_valid_lines(path)
    alerts = _usable_alerts(settings.get("alerts"))
    if not alerts:
        return
    name = str(settings.get("name", path.stem))
    store = store_of(name, _history_path(settings), path.absolute().parent)
    send_alerts(alerts, error_result(name, error), None, store, send_block)


def _history_path(settings: dict[str, Any]) -> str | None:
    match settings:
        case {"history": {"path": str(path)}}:
            return path
    return None


def _usable_alerts(section: Any) -> list[Alert]:
    tables = section if isinstance(section, list) else [section]  # [alerts] is a common slip for [[alerts]]
    alerts = [_usable_alert(table) for table in tables if isinstance(table, dict)]
    return [alert for alert in alerts if alert is not None]


def _usable_alert(table: dict[str, Any]) -> Alert | None:
    """With all its settings if they are valid, and otherwise its channel alone."""
    for keys in (list(Alert.model_fields), ["url_env"], ["block"]):
        with suppress(ValidationError):
            return Alert.model_validate({key: table[key] for key in keys if key in table})
    return None


def _read_valid_lines(path: Path) -> dict[str, Any]:
    """The settings on those lines that are valid TOML on their own."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            lines = file.read(MAX_BYTES).splitlines()
    except OSError:
        return {}
    settings: dict[str, Any] = {}
    alerts = []
    table = settings
    for line in lines:
        header = _TABLE_HEADER.match(line)
        if header:
            table = {}
            settings[header[1]] = table
            if header[1] == "alerts":
                alerts.append(table)
        else:
            with suppress(ValueError, RecursionError):
                table.update(tomllib.loads(line))
    if alerts:
        settings["alerts"] = alerts
    return settings
