"""Sending a message through one of Prefect's notification blocks."""

from prefect.blocks import notifications
from prefect.blocks.abstract import NotificationBlock
from prefect.blocks.core import Block
from prefect.utilities.urls import validate_restricted_url

from evalsteps.alerts import deadline
from evalsteps.alerts.services import Service
from evalsteps.alerts.text import Message, size, texts_within
from evalsteps.support.errors import RunError

# Where the service is not known. This is Discord's limit, the lowest among the usual chats.
_MOST_TEXT = 2000
_MOST_TITLE = 250


def send_block(name: str, message: Message) -> None:
    block = Block.load(name, _sync=True)  # type: ignore[call-arg]
    if not isinstance(block, NotificationBlock):
        raise RunError("it is not a notification block", code="wrong_block")
    send_through(block, message)


def send_through(block: NotificationBlock, message: Message) -> None:
    is_prefects_own = type(block).__module__ == notifications.__name__  # a user's subclass may have its own notify
    if is_prefects_own and isinstance(block, notifications.AbstractAppriseNotificationBlock):
        _send_through_plugins(block, message)
    else:
        _notify(block, message)


def _send_through_plugins(block: notifications.AbstractAppriseNotificationBlock, message: Message) -> None:
    """The block's own notify can neither close an incident nor be abandoned."""
    if isinstance(block, notifications.AppriseNotificationBlock) and not block.allow_private_urls:
        validate_restricted_url(block.url.get_secret_value())
    plugins = list(block._apprise_client)
    if not plugins:
        raise RunError("Apprise does not accept the block's settings", code="wrong_block")
    # A saved block cannot tell its default from a choice, and the default, "info", would wake no one.
    is_chosen = block.notify_type != type(block).model_fields["notify_type"].default
    for plugin in plugins:
        Service(plugin, alert_kind=block.notify_type if is_chosen else None).send(message)


def _notify(block: NotificationBlock, message: Message) -> None:
    webhook = notifications.CustomWebhookNotificationBlock
    if isinstance(block, webhook) and block.timeout == webhook.model_fields["timeout"].default:
        block.timeout = deadline.SECONDS
    title, body = texts_within(message, lambda _, body: size(body) <= _MOST_TEXT - _MOST_TITLE, _MOST_TITLE)[0]
    # Otherwise an HTTP 500 passes for a delivery.
    with block.raise_on_failure():
        block.notify(body, title, _sync=True)  # type: ignore[call-arg, unused-coroutine]
