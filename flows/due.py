"""Which day a run of the flow audits."""

import datetime
import zoneinfo

from prefect.context import FlowRunContext

from evalsteps.config import Config

# A runner starts a run some seconds early. One that is started long before its time is not about the future.
_EARLY = datetime.timedelta(minutes=5)


def day_due(config: Config) -> datetime.date:
    """The day on which its schedule had it start, and today for a run that someone asked for."""
    context = FlowRunContext.get()
    run = context.flow_run if context else None
    moment = datetime.datetime.now(datetime.UTC)
    if run and run.auto_scheduled and run.expected_start_time:
        moment = min(run.expected_start_time, moment + _EARLY)
    return moment.astimezone(zoneinfo.ZoneInfo(config.data.timezone)).date()
