"""Sending a result to each receiver that is due to hear of it."""

import datetime
from collections.abc import Sequence
from functools import partial

from evalsteps.alerts.deadline import side_by_side
from evalsteps.alerts.receivers import Receiver, SendBlock, receivers_of
from evalsteps.alerts.retries import try_repeatedly
from evalsteps.alerts.signature import signature_of, still_open
from evalsteps.alerts.state import State, mark_as_outdated, read_state, upgraded, write_state
from evalsteps.alerts.text import as_still_open, message_for
from evalsteps.config.auditing import Alert
from evalsteps.config.spans import seconds
from evalsteps.result import BaseResult
from evalsteps.support.storage import Store


def send_alerts(
    alerts: Sequence[Alert],
    result: BaseResult,
    report: str | None,
    store: Store,
    send_block: SendBlock | None,
    failures: Sequence[BaseResult] = (),
    today: datetime.date | None = None,
) -> list[str]:
    """Returns what could not be delivered or saved. What was not delivered stays owed.

    `failures` are what went wrong after the verdict. `today` is in the audit's zone, and by default the result's day.
    """
    by_channel = {alert.channel: receivers_of(alert, send_block) for alert in alerts}
    receivers = {each.name: each for found in by_channel.values() for each in found}
    faults = [_unusable(alert) for alert in alerts if not by_channel[alert.channel]]
    now = today.isoformat() if today else result.as_of
    with store.locked():
        state, had_file = read_state(store, list(receivers.values()))
        state = {name: upgraded(heard, result) for name, heard in state.items()}
        due = _mark_due(state, list(receivers.values()), result, failures, now)
        # Also when nothing is due, and at first twice, since replacing a file may take a right that creating it does
        # not. So a store that would lose alerts is found on a good day.
        unsaved = write_state(store, state) or (None if had_file else write_state(store, state))
        if unsaved:
            mark_as_outdated(store)
            failures = [*failures, BaseResult.of_error(result.name, unsaved)]
            due = _mark_due(state, list(receivers.values()), result, failures, now)

        message = message_for(result, report, failures)
        requests = {}
        for name in due:
            is_open = message.is_all_clear and state[name].signature
            send = partial(receivers[name].send, as_still_open(message) if is_open else message)
            requests[name] = partial(try_repeatedly, send)
        for name, fault in side_by_side(requests):
            if fault:
                faults.append(f"the alert to {name} was not delivered: {fault}")
            else:
                state[name] = state[name].told()
            # At once, since the process may be stopped while it waits for another receiver.
            unsaved = write_state(store, state) or unsaved
    return sorted(faults) + ([str(unsaved)] if unsaved else [])


def _mark_due(
    state: State, receivers: Sequence[Receiver], result: BaseResult, failures: Sequence[BaseResult], today: str
) -> list[str]:
    """Marks as unsure each receiver that is due to hear of this run, and returns their names."""
    signature = {key for each in (result, *failures) for key in signature_of(each)}
    due = []
    for receiver in receivers:
        heard = state[receiver.name]
        unsettled = still_open(heard.signature, result)
        if signature:
            heard = heard.found_wrong(min(result.as_of, today))
        elif result.as_of < min(heard.wrong_on, today):
            continue  # a late run's pass does not clear a later day's breach
        elif unsettled and not heard.is_unsure and unsettled == heard.signature:
            continue  # nor does a gate that is skipped clear its own
        news = tuple(sorted({*signature, *unsettled}))
        if heard.is_due(news, seconds(receiver.alert.repeat_after)):
            heard = heard.being_told(news)
            due.append(receiver.name)
        state[receiver.name] = heard
    return due


def _unusable(alert: Alert) -> str:
    why = "a block needs Prefect" if alert.block else "the variable holds no Apprise URL"
    return f"the alert to {alert.channel} was not delivered: {why}"
