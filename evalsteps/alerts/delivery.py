"""Sending a result to each channel that is due to hear of it."""

import datetime
from collections.abc import Callable, Sequence
from functools import partial

from evalsteps.alerts.deadline import side_by_side
from evalsteps.alerts.environment import services_in
from evalsteps.alerts.retries import try_repeatedly
from evalsteps.alerts.signature import signature_of, still_open
from evalsteps.alerts.state import NOTHING, read_state, upgraded, write_state
from evalsteps.alerts.text import Message, message_for
from evalsteps.config.auditing import Alert
from evalsteps.config.spans import seconds
from evalsteps.result import Result
from evalsteps.support.storage import Store

SendBlock = Callable[[str, Message], None]  # through the Prefect block of that name


def send_alerts(
    alerts: Sequence[Alert],
    result: Result,
    report: str | None,
    store: Store,
    send_block: SendBlock | None,
    failures: Sequence[Result] = (),
    today: datetime.date | None = None,
) -> list[str]:
    """Returns what could not be delivered. That stays owed, since only a delivery is remembered.

    `failures` are what went wrong after the verdict. `today` is in the audit's zone, and by default the result's day.
    """
    signature = tuple(sorted({key for each in (result, *failures) for key in signature_of(each)}))
    message = message_for(result, report, failures)
    now = today.isoformat() if today else result.as_of
    undelivered = []
    with store.locked():
        stored = read_state(store, [alert.channel for alert in alerts])
        state = {channel: upgraded(heard, result) for channel, heard in stored.items()}
        due, told = {}, {}
        for alert in alerts:
            heard = state.get(alert.channel, NOTHING)
            unsettled = still_open(heard.signature, result)
            told[alert.channel] = tuple(sorted({*signature, *unsettled}))
            if signature:
                state[alert.channel] = heard.found_wrong(min(result.as_of, now))
            elif unsettled or result.as_of < min(heard.wrong_on, now):
                continue  # a gate that is skipped does not clear its breach, nor a late run's pass a later day's
            if heard.is_due(told[alert.channel], seconds(alert.repeat_after)):
                due[alert.channel] = partial(_deliver, alert, message, send_block)
        for channel, fault in side_by_side(due):
            if fault is None:
                state[channel] = state[channel].told(told[channel])
                write_state(store, state)  # at once: the process may be stopped while it waits for another channel
                stored = dict(state)
            else:
                undelivered.append(f"the alert to {channel} was not delivered: {fault}")
        if state != stored:
            write_state(store, state)
    return sorted(undelivered)


def _deliver(alert: Alert, message: Message, send_block: SendBlock | None) -> str | None:
    if alert.url_env:
        return _deliver_to_urls(alert.url_env, message)
    if send_block is None:
        return "a block needs Prefect"
    return try_repeatedly(lambda: send_block(alert.channel, message))


def _deliver_to_urls(variable: str, message: Message) -> str | None:
    services = services_in(variable)
    if not services:
        return "the variable holds no Apprise URL"
    requests = {at: partial(try_repeatedly, partial(each.send, message)) for at, each in enumerate(services)}
    faults = [fault for _, fault in side_by_side(requests) if fault]
    return faults[0] if faults else None
