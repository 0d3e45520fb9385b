"""What can still be made out in a config that may be broken: its name, its bases, its history and its alerts."""

import datetime
import re
import tomllib
import zoneinfo
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from evalsteps.config.auditing import Alert, HistorySettings, Schedule
from evalsteps.config.files import MAX_BYTES, ConfigLayer, bases_of, read_toml
from evalsteps.config.merging import Merged
from evalsteps.support.errors import ConfigError

_TABLE_HEADER = re.compile(r"\s*\[+\s*(\w+)\s*\]")


@dataclass(frozen=True, kw_only=True)
class Salvaged:
    name: str
    is_named: bool  # or else the name is the file's stem
    bases: Sequence[Path] = ()
    history_path: str | None
    history_folder: Path  # where that path starts
    alerts: list[Alert]
    schedule: Schedule  # only when it is due
    zone: datetime.tzinfo = datetime.UTC  # of its days
    compares_with_previous: bool


def salvage(path: Path) -> Salvaged:
    layers = [ConfigLayer(path, _readable_settings(path))]
    with suppress(ConfigError):  # the bases before a wrong `extends` still count
        for base in bases_of(layers[0], _readable_settings):
            layers.append(base)
    merged = Merged(layers)
    # File by file, so that a slip in one file's list does not silence the channels of another.
    alerts = {each.channel: each for layer in reversed(layers) for each in _usable_alerts(layer.settings.get("alerts"))}
    return Salvaged(
        name=str(merged.settings.get("name", path.stem)),
        is_named="name" in merged.settings,
        bases=[layer.path for layer in layers[1:] if layer.path],
        history_path=_history_path(merged.settings),
        history_folder=merged.folders["history"],
        alerts=list(alerts.values()),
        schedule=_schedule(merged.settings),
        zone=_zone(merged.settings),
        compares_with_previous=any(
            gate.get("versus") == "previous" for layer in layers for gate in _tables(layer.settings.get("gates"))
        ),
    )


def _readable_settings(path: Path) -> dict[str, Any]:
    try:
        return read_toml(path)
    except ConfigError:
        return _read_valid_lines(path)


def _history_path(settings: dict[str, Any]) -> str | None:
    match settings:
        case {"history": {"path": path}}:
            with suppress(ValidationError):
                return HistorySettings(path=path).path
    return None


def _schedule(settings: dict[str, Any]) -> Schedule:
    match settings:
        case {"schedule": {"cron": cron} as table}:
            with suppress(ValidationError):
                return Schedule(cron=cron, timezone=table.get("timezone", "UTC"))
    return Schedule()


def _zone(settings: dict[str, Any]) -> datetime.tzinfo:
    match settings:
        case {"data": {"timezone": str(name)}}:
            with suppress(zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
                return zoneinfo.ZoneInfo(name)
    return datetime.UTC


def _tables(section: Any) -> list[dict[str, Any]]:
    tables = section if isinstance(section, list) else [section]  # [alerts] is a common slip for [[alerts]]
    return [table for table in tables if isinstance(table, dict)]


def _usable_alerts(section: Any) -> list[Alert]:
    alerts = [_usable_alert(table) for table in _tables(section)]
    return [alert for alert in alerts if alert is not None]


def _usable_alert(table: dict[str, Any]) -> Alert | None:
    """An alert with all its settings if they are valid, and otherwise its channel alone."""
    for keys in (list(Alert.model_fields), ["url_env"], ["block"]):
        with suppress(ValidationError):
            return Alert.model_validate({key: table[key] for key in keys if key in table})
    return None


def _read_valid_lines(path: Path) -> dict[str, Any]:
    """The settings on the lines that are valid TOML on their own."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            lines = file.read(MAX_BYTES).splitlines()
    except OSError:
        return {}
    settings: dict[str, Any] = {}
    lists: dict[str, list[dict[str, Any]]] = {}
    table = settings
    for line in lines:
        header = _TABLE_HEADER.match(line)
        if header:
            table = {}
            settings[header[1]] = table
            if header[1] in ("alerts", "gates"):
                lists.setdefault(header[1], []).append(table)
        else:
            with suppress(ValueError, RecursionError):
                table.update(tomllib.loads(line))
    return settings | lists
