"""What a cron expression means. Prefect runs the schedule, so its parser is the only one that is asked."""

import datetime
import zoneinfo
from collections.abc import Iterator
from functools import cache
from importlib import util
from pathlib import Path
from typing import Any

_MINUTES, _SECONDS = 0, 5  # places among the fields
_LONG_AGO = datetime.datetime(2000, 1, 1, tzinfo=datetime.UTC)


def check_cron(cron: str) -> str:
    fields = cron.split()
    parser = _prefects_parser()
    is_random = any(field.upper() in ("R", "H") for field in fields)  # the parser takes these, and Prefect does not
    if is_random or not parser.croniter.is_valid(cron):
        raise ValueError(f'is not a cron expression such as "0 6 * * 1"{_without_seconds(fields)}')
    if _comes_in_bursts(cron):
        cause = "would start many runs seconds apart, since Prefect takes a sixth field for seconds"
        raise ValueError(cause + _without_seconds(fields))
    if next(due_times(cron, "UTC", _LONG_AGO), None) is None:
        raise ValueError("names no day that exists")
    return cron


def due_times(cron: str, timezone: str, after: datetime.datetime) -> Iterator[datetime.datetime]:
    """The times at which a schedule is due, in UTC.

    A time that the clocks repeat is due once, and one that they skip is due as much later as they jump.
    """
    latest = after
    for moment in _moments(cron, timezone, after, backwards=False):
        if moment > latest:
            latest = moment
            yield moment


def last_due(cron: str, timezone: str, before: datetime.datetime) -> datetime.datetime | None:
    """The latest due time that is not after `before`, in UTC."""
    start = before + datetime.timedelta(seconds=1)
    return next((moment for moment in _moments(cron, timezone, start, backwards=True) if moment <= before), None)


def _moments(cron: str, timezone: str, start: datetime.datetime, *, backwards: bool) -> Iterator[datetime.datetime]:
    # Like Prefect, step through the times on the wall clock, and only then give them their zone.
    zone = zoneinfo.ZoneInfo(timezone)
    parser = _prefects_parser()
    clock = parser.croniter(cron, start.astimezone(zone).replace(tzinfo=None))
    step = clock.get_prev if backwards else clock.get_next
    while True:
        try:
            on_the_wall = step(datetime.datetime)
        except parser.CroniterBadDateError:
            return
        yield on_the_wall.replace(tzinfo=zone).astimezone(datetime.UTC)


def _comes_in_bursts(cron: str) -> bool:
    """Whether a schedule fires several times a minute and then pauses, as a misread Quartz or Spring form does."""
    values, _ = _prefects_parser().croniter.expand(cron)
    if len(values) <= _SECONDS:
        return False
    several_seconds = values[_SECONDS] == ["*"] or len(values[_SECONDS]) > 1
    return several_seconds and values[_MINUTES] != ["*"]


def _without_seconds(fields: list[str]) -> str:
    """A question for those who put the seconds first."""
    usual = " ".join(fields[1:6]).replace("?", "*")
    if len(fields) > _SECONDS and _prefects_parser().croniter.is_valid(usual):
        return f'. Did you mean "{usual}"?'
    return ""


@cache
def _prefects_parser() -> Any:
    # Prefect's copy of croniter differs from the one on PyPI. It is loaded as a file, because importing Prefect takes a
    # second and starts its usage reports, and every command reads a config.
    prefect = util.find_spec("prefect")
    assert prefect and prefect.origin
    file = Path(prefect.origin).parent / "_vendor" / "croniter" / "croniter.py"
    spec = util.spec_from_file_location("prefects_croniter", file)
    assert spec and spec.loader
    module = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
