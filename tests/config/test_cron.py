"""The oracle is the schedule that Prefect's server makes its runs from."""

import asyncio
import datetime
import subprocess
import sys
from importlib.metadata import version
from itertools import islice

import pytest
from prefect.server.schemas.schedules import CronSchedule

from evalsteps import ConfigError
from evalsteps.config.cron import check_cron, due_times, last_due
from evalsteps.config.reading import read_config

ACCEPTED = [
    *("0 6 * * 1", "30 2 * * *", "*/20 * * * *", "0 6 * * SAT-SUN", "0 6 ? * MON", "0 6 * * L5", "0 6 L * *"),
    *("@midnight", "@hourly", "0 6 1 * MON", "0 6 * * MON#2", "0 6 * * * 30", "* * * * * */3"),
]


@pytest.mark.parametrize("cron", ACCEPTED)
@pytest.mark.parametrize("day", ["2026-03-28T23:00:07Z", "2026-10-24T23:00:07Z"])  # before the clocks change
def test_runs_are_due_when_prefect_starts_them(cron, day):
    if cron == "30 2 * * *" and version("prefect").startswith("3.6."):
        pytest.skip("Prefect 3.6 starts a run an hour earlier where the clocks skip its time")
    start = datetime.datetime.fromisoformat(day)
    dates = asyncio.run(CronSchedule(cron=cron, timezone="Europe/Berlin").get_dates(n=12, start=start))
    expected = [datetime.datetime.fromtimestamp(each.timestamp(), datetime.UTC) for each in dates]
    assert check_cron(cron) == cron
    assert list(islice(due_times(cron, "Europe/Berlin", start), 12)) == expected
    assert last_due(cron, "Europe/Berlin", expected[-1]) == expected[-1]
    assert last_due(cron, "Europe/Berlin", expected[-1] - datetime.timedelta(seconds=1)) == expected[-2]


@pytest.mark.parametrize("cron", ["every monday", "0 6 * *", "0 6 15W * *", "0 6 * * 5L", "R 6 * * *", "@reboot"])
def test_what_prefect_refuses_is_refused(cron):
    with pytest.raises(ValueError, match=r"cron string|unsupported"):
        CronSchedule(cron=cron)
    with pytest.raises(ValueError, match="not a cron expression"):
        check_cron(cron)


@pytest.mark.parametrize(
    "cron, meant",
    [("0 0 6 * * *", "0 6 * * *"), ("0 30 6 ? * MON", "30 6 * * MON"), ("0 */5 * * * *", "*/5 * * * *")],
)
def test_seconds_in_front_are_asked_about(cron, meant):
    settings = {"data": {"label": "y"}, "model": {"score": "s"}, "schedule": {"cron": cron}}
    with pytest.raises(ConfigError) as error:
        read_config(settings)
    assert f'Did you mean "{meant}"?' in str(error.value)


def test_a_day_that_never_comes():
    with pytest.raises(ValueError, match="no day that exists"):
        check_cron("0 6 31 2 *")


def test_reading_a_schedule_does_not_import_prefect():
    code = "import sys, evalsteps.config.cron as c; c.check_cron('@daily'); sys.exit('prefect' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
