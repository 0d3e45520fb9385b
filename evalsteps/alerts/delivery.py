"""Sending a result to each channel that is due to hear of it."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from evalsteps.alerts.environment import service_in
from evalsteps.alerts.retries import try_repeatedly
from evalsteps.alerts.signature import signature_of
from evalsteps.alerts.state import Heard, is_due, read_state, upgraded, write_state
from evalsteps.alerts.text import Message, message_for
from evalsteps.config.auditing import Alert
from evalsteps.config.spans import seconds
from evalsteps.result import Result
from evalsteps.support.errors import RunError
from evalsteps.support.storage import Store

SendBlock = Callable[[str, Message], None]  # through the Prefect block of that name


def send_alerts(
    alerts: Sequence[Alert], result: Result, report: str | None, store: Store, send_block: SendBlock | None
) -> list[str]:
    """Returns what could not be delivered. That stays owed, since only a delivery is remembered."""
    signature = signature_of(result)
    undelivered = []
    with store.locked():
        stored = read_state(store)
        state = {channel: upgraded(heard, result) for channel, heard in stored.items()}
        due = [alert for alert in alerts if is_due(signature, state.get(alert.channel), seconds(alert.repeat_after))]
        for channel, fault in _deliver_to_all(due, message_for(result, report), send_block).items():
            if fault is None:
                state[channel] = Heard.now(signature)
            else:
                undelivered.append(f"the alert to {channel} was not delivered: {fault}")
        if state != stored:
            write_state(store, state)
    return undelivered


def _deliver_to_all(alerts: Sequence[Alert], message: Message, send_block: SendBlock | None) -> dict[str, str | None]:
    """Each channel's fault, or None. Side by side, so that a channel that hangs delays no other."""
    if not alerts:
        return {}
    with ThreadPoolExecutor(len(alerts)) as pool:
        # Prefect keeps its settings in context variables, which a new thread would lack.
        deliveries = {
            alert.channel: pool.submit(copy_context().run, _deliver, alert, message, send_block) for alert in alerts
        }
    return {channel: delivery.result() for channel, delivery in deliveries.items()}


def _deliver(alert: Alert, message: Message, send_block: SendBlock | None) -> str | None:
    if alert.url_env:
        return _deliver_to_url(alert.url_env, message)
    if send_block is None:
        return "a block needs Prefect"
    return try_repeatedly(lambda: send_block(alert.channel, message))


def _deliver_to_url(variable: str, message: Message) -> str | None:
    service = service_in(variable)
    if service is None:
        return "the variable holds no Apprise URL"

    def send() -> None:
        if not service.notify(title=message.title, body=message.body, notify_type=message.kind, body_format="text"):
            raise RunError("the service refused it, or could not be reached", code="alert_refused")

    return try_repeatedly(send)
