"""The sections that only a recurring audit needs."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from evalsteps.config.cron import check_cron
from evalsteps.config.fields import Location, Section, Text, Variable, Zone
from evalsteps.config.spans import CLOCK_UNITS, span_in


class Schedule(Section):
    cron: Annotated[Text, AfterValidator(check_cron)] | None = None
    timezone: Zone = "UTC"
    heartbeat_url_env: Variable | None = None
    timeout: Annotated[Text, AfterValidator(span_in(CLOCK_UNITS, 1))] = "6h"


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


def _web_address(url: str) -> str:
    """It goes into every alert, so it has no room for a password or a token."""
    if not re.fullmatch(r"https?://[^/\s@?#<>\\]+(/[^\s?#<>\\]*)?", url) or not url.isprintable():
        raise ValueError('must be an address such as "https://example.com/audits", without a password, ? or #')
    return url


class HistorySettings(Section):
    path: Location | None = None
    url: Annotated[Text, AfterValidator(_web_address)] | None = None
