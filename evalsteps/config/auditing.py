"""The sections that only a recurring audit needs."""

import datetime
from typing import Annotated, Self

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, model_validator

from evalsteps.config.fields import Location, Section, Text, Variable, Zone
from evalsteps.config.spans import CLOCK_UNITS, span_in


def _cron(text: str) -> str:
    if text in ("@hourly", "@daily", "@weekly", "@monthly", "@yearly"):
        return text
    try:
        fields = text.split()
        # Prefect takes seconds as a sixth field, and cronsim as a first one.
        CronSim(" ".join([*fields[5:], *fields[:5]]), datetime.datetime.now(datetime.UTC))
    except CronSimError as error:
        raise ValueError(f'is not a cron expression such as "0 6 * * 1": {str(error).lower()}') from None
    return text


class Schedule(Section):
    cron: Annotated[Text, AfterValidator(_cron)] | None = None
    timezone: Zone = "UTC"
    heartbeat_url_env: Variable | None = None


class Alert(Section):
    url_env: Variable | None = None
    block: Annotated[Text, Field(pattern=r"^[a-z0-9-]+/[a-z0-9-]+$")] | None = None
    repeat_after: Annotated[Text, AfterValidator(span_in(CLOCK_UNITS, 0))] = "24h"

    @model_validator(mode="after")
    def _one_channel(self) -> Self:
        if (self.url_env is None) == (self.block is None):
            raise ValueError("needs either url_env or block")
        return self

    @property
    def channel(self) -> str:
        return str(self.url_env or self.block)


class HistorySettings(Section):
    path: Location | None = None
