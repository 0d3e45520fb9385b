"""Which day a run of the flow audits."""

import datetime
import zoneinfo

from prefect.client.schemas.objects import FlowRun

from evalsteps.config import Config

# A runner starts a run some seconds early. One that is started long before its time is not about the future.
_EARLY = datetime.timedelta(minutes=5)


def day_due(config: Config, run: FlowRun) -> datetime.date:
    """The day on which its schedule had it start, and today for a run that someone asked for."""
    moment = datetime.datetime.now(datetime.UTC)
    if run.auto_scheduled and run.expected_start_time:
        moment = min(run.expected_start_time, moment + _EARLY)
    return moment.astimezone(zoneinfo.ZoneInfo(config.data.timezone)).date()
