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
from evalsteps.history.runs import store_of
from evalsteps.result import error_result
from evalsteps.support.errors import ConfigError


def tell_of_failure(path: Path, error: Exception, send_block: SendBlock | None = None) -> None:
    """Through whichever channels can still be made out."""
    try:
        settings = read_toml(path)
    except ConfigError:
        settings = _line_by_line(path)
    entries = settings.get("alerts")
    alerts = [alert for each in (entries if isinstance(entries, list) else [entries]) if (alert := _channel(each))]
    if alerts:
        name, section = str(settings.get("name", path.stem)), settings.get("history")
        kept_in = section.get("path") if isinstance(section, dict) else None
        store = store_of(name, kept_in if isinstance(kept_in, str) else None, path.absolute().parent)
        send_alerts(alerts, error_result(name, error), None, store, send_block)


def _channel(entry: Any) -> Alert | None:
    for keys in (Alert.model_fields, ["url_env"], ["block"]) if isinstance(entry, dict) else ():
        with suppress(ValidationError):
            return Alert.model_validate({key: entry[key] for key in keys if key in entry})
    return None


def _line_by_line(path: Path) -> dict[str, Any]:
    """The lines that are valid TOML on their own."""
    settings: dict[str, Any] = {}
    table, alerts = settings, []
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
        for line in file.read(MAX_BYTES).splitlines():
            if header := re.match(r"\s*\[+\s*(\w+)\s*\]", line):
                table = settings[header[1]] = {}
                alerts += [table] if header[1] == "alerts" else []
            with suppress(ValueError, RecursionError):
                table |= {} if header else tomllib.loads(line)
    return settings | ({"alerts": alerts} if alerts else {})
