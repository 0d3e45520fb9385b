"""The sections that only a recurring audit needs."""

import re
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from evalsteps.config.cron import check_cron
from evalsteps.config.fields import Cell, Day, Location, Section, Span, Text, Variable, Zone
from evalsteps.config.spans import CLOCK_UNITS, span_in

Alarm = Literal["warn", "fail", "invalid", "error"]


class Schedule(Section):
    cron: Annotated[Text, AfterValidator(check_cron)] | None = None
    """When the audit is due, such as "0 6 * * 1"."""
    timezone: Zone = "UTC"
    """The zone of the cron expression."""
    heartbeat_url_env: Variable | None = None
    """The environment variable with a URL to request after every verdict."""
    timeout: Annotated[Text, AfterValidator(span_in(CLOCK_UNITS, 1))] = "6h"
    """How long a run may take to reach its verdict, such as "6h". Then it ends as an error."""


class Alert(Section):
    url_env: Variable | None = None
    """The environment variable that holds an Apprise URL."""
    block: Annotated[Text, Field(pattern=r"^[a-z0-9-]+/[a-z0-9-]+$")] | None = None
    """Instead: a Prefect notification block, such as "slack-webhook/ops"."""
    repeat_after: Annotated[Text, AfterValidator(span_in(CLOCK_UNITS, 0))] = "24h"
    """When the same breaches alert again. In s, m, h, d or w."""
    on: Annotated[tuple[Alarm, ...], Field(min_length=1)] | None = None
    """What the channel hears of, among "warn", "fail", "invalid" and "error". By default all."""

    @model_validator(mode="after")
    def _one_channel(self) -> Self:
        if (self.url_env is None) == (self.block is None):
            raise ValueError("needs either url_env or block")
        return self

    @property
    def channel(self) -> str:
        return str(self.url_env or self.block)

    @property
    def alarms(self) -> tuple[Alarm, ...]:
        return self.on or get_args(Alarm)


class Waiver(Section):
    gate: Text
    """The name of the gate whose breach is known."""
    until: Day
    """The last as-of day that is waived."""
    reason: Text
    """Why. Reports, the overview and the history show it."""
    where: dict[Text, Cell] = Field(default_factory=dict)
    """Waive one slice: { region = "north" }."""


class Outage(Section):
    first: Day = Field(alias="from")
    """The first day whose rows are known to be bad."""
    last: Day = Field(alias="to")
    """The last such day."""
    reason: Text
    """Why. Reports, the overview and the history show it."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.first > self.last:
            raise ValueError(f"from ({self.first}) is after to ({self.last})")
        return self


def _web_address(url: str) -> str:
    """It goes into every alert, so it has no room for a password or a token."""
    if not re.fullmatch(r"https?://[^/\s@?#<>\\]+(/[^\s?#<>\\]*)?", url) or not url.isprintable():
        raise ValueError('must be an address such as "https://example.com/audits", without a password, ? or #')
    return url


class HistorySettings(Section):
    path: Location | None = None
    """A folder, or a URL in object storage. By default .evalsteps."""
    url: Annotated[Text, AfterValidator(_web_address)] | None = None
    """The address at which people open that place. Alerts and the overview link there."""
    keep: Span | None = None
    """Delete runs that are older than this, such as "1y", unless a gate or an alert needs them. By default none."""
