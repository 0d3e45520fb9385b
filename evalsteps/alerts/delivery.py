"""Sending a result to each receiver that is due to hear of it."""

import datetime
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from evalsteps.alerts.deadline import side_by_side
from evalsteps.alerts.receivers import SendBlock, receivers_of
from evalsteps.alerts.retries import try_repeatedly
from evalsteps.alerts.signature import signature_of, still_open
from evalsteps.alerts.state import NOTHING, State, mark_as_outdated, read_state, upgraded, write_state
from evalsteps.alerts.text import Message, as_still_open, message_for
from evalsteps.config.auditing import Alert
from evalsteps.config.spans import seconds
from evalsteps.result import BaseResult
from evalsteps.support.storage import Store
from evalsteps.support.words import listing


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
        channels = {name: receiver.alert for name, receiver in receivers.items()}
        due = _mark_due(state, channels, result, failures, now, time.time())
        # Also when nothing is due, and at first twice, since replacing a file may take a right that creating it does
        # not. So a store that would lose alerts is found on a good day.
        unsaved = write_state(store, state) or (None if had_file else write_state(store, state))
        if unsaved:
            mark_as_outdated(store)
            failures = [*failures, BaseResult.of_error(result.name, unsaved)]
            due = _mark_due(state, channels, result, failures, now, time.time())

        requests = {}
        for name in due:
            message = _message_on(channels[name], result, failures, report)
            is_open = message.is_all_clear and state[name].signature
            send = partial(receivers[name].send, as_still_open(message) if is_open else message)
            requests[name] = partial(try_repeatedly, send)
        for name, fault in side_by_side(requests):
            if fault:
                faults.append(f"the alert to {name} was not delivered: {fault}")
            else:
                state[name] = state[name].told(time.time())
            # At once, since the process may be stopped while it waits for another receiver.
            unsaved = write_state(store, state) or unsaved
    return sorted(faults) + ([str(unsaved)] if unsaved else [])


def would_alert(alerts: Sequence[Alert], results: Iterable[BaseResult]) -> Iterator[bool]:
    """For each of an audit's runs, whether any channel would hear of it. Each is taken to start its as-of day."""
    channels = {alert.channel: alert for alert in alerts}
    state = dict.fromkeys(channels, NOTHING)
    for result in results:
        now = datetime.date.fromisoformat(result.as_of).toordinal() * seconds("1d")
        due = _mark_due(state, channels, result, (), result.as_of, now)
        state |= {name: state[name].told(now) for name in due}
        yield bool(due)


def _heard_on(alert: Alert, result: BaseResult, failures: Sequence[BaseResult]) -> list[BaseResult]:
    """The verdict as far as it is for this channel, and then the failures that are."""
    if result.status in ("invalid", "error"):
        own = [result] if result.status in alert.alarms else []
    else:
        silent = [each for each in result.breaches if each.waived_until or each.severity not in alert.alarms]
        left_out = set(map(id, silent))
        own = [result.with_gates([each for each in result.gates if id(each) not in left_out]) if silent else result]
    return [*own, *(failures if "error" in alert.alarms else ())]


def _message_on(alert: Alert, result: BaseResult, failures: Sequence[BaseResult], report: str | None) -> Message:
    first, *others = _heard_on(alert, result, failures)
    message = message_for(first, report, others)
    if message.is_all_clear and result.breaches:
        names = listing(dict.fromkeys(each.name for each in result.breaches))
        return replace(message, causes=[f"Still breached, but waived or not for this channel: {names}."])
    return message


def _mark_due(
    state: State,
    channels: Mapping[str, Alert],
    result: BaseResult,
    failures: Sequence[BaseResult],
    today: str,
    now: float,
) -> list[str]:
    """Marks as unsure each receiver that is due to hear of this run, and returns their names.

    `channels` are by receiver, and `now` is in seconds.
    """
    due = []
    for name, alert in channels.items():
        if not (told := _heard_on(alert, result, failures)):
            continue
        heard, signature = state[name], {key for each in told for key in signature_of(each)}
        unsettled = still_open(heard.signature, result)
        if signature:
            heard = heard.found_wrong(min(result.as_of, today))
        elif result.as_of < min(heard.wrong_on, today):
            continue  # a late run's pass does not clear a later day's breach
        elif unsettled and not heard.is_unsure and unsettled == heard.signature:
            continue  # nor does a gate that is skipped or waived clear its own
        news = tuple(sorted({*signature, *unsettled}))
        if heard.is_due(news, seconds(alert.repeat_after), now):
            heard = heard.being_told(news)
            due.append(name)
        state[name] = heard
    return due


def _unusable(alert: Alert) -> str:
    why = "a block needs Prefect" if alert.block else "the variable holds no Apprise URL"
    return f"the alert to {alert.channel} was not delivered: {why}"
