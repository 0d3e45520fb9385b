"""Services that keep incidents. An audit has one, under a key that stays the same, and its all-clear closes it."""

import hashlib
import sys
from typing import Any
from urllib.parse import quote

from evalsteps.alerts.text import Message
from evalsteps.support.errors import RunError

# Where each of Apprise's plugins keeps the key. Left alone, they use none, or one that changes with the title.
_KEY_ATTRIBUTES = {
    "NotifyFireHydrant": "dedup",
    "NotifyGoAlert": "dedup",
    "NotifyILert": "dedup",
    "NotifyIncidentIO": "dedup",
    "NotifyJira": "alias",
    "NotifyOpsgenie": "alias",
    "NotifyOpsiMate": "dedup",
    "NotifyPagerDuty": "dedup",
    "NotifyPagerTree": "thirdparty",
    "NotifySIGNL4": "external_id",
    "NotifySplunk": "entity_id",
    "NotifySquadcast": "dedup",
}
# The others are told to choose the action by the kind of message, which these cannot do in Apprise 1.
_RESOLVING = ("NotifyPagerDuty", "NotifyPagerTree", "NotifySIGNL4")
# The plugins that close only what the same process opened, and the table of addresses in each one's module.
_ALIAS_APIS = {"NotifyJira": "JIRA_API_LOOKUP", "NotifyOpsgenie": "OPSGENIE_API_LOOKUP"}
_ALIAS_REQUESTS = {
    "close": ("POST", "/close"),
    "acknowledge": ("POST", "/acknowledge"),
    "note": ("POST", "/notes"),
    "delete": ("DELETE", ""),
}
_NEVER_OPENING = ("resolve", "recovery", "acknowledgement", *_ALIAS_REQUESTS)


def close_on_all_clear(plugin: Any, message: Message) -> None:
    name = type(plugin).__name__
    if message.is_all_clear and name in _KEY_ATTRIBUTES:
        plugin.action = "resolve" if name in _RESOLVING else "map"


def set_key(plugin: Any, message: Message) -> None:
    """Gives the service a key for its incident, unless the user has set one."""
    attribute = _KEY_ATTRIBUTES.get(type(plugin).__name__)
    if attribute is None:
        return
    # Splunk's default is shared by all audits, so that one's all-clear would close another's incident.
    default = f"{plugin.app_id}/{plugin.routing_key}" if attribute == "entity_id" else None
    if (getattr(plugin, attribute) or None) == default:
        digest = hashlib.sha256(message.audit.encode(errors="replace")).hexdigest()
        setattr(plugin, attribute, f"evalsteps-{digest[:32]}")


def page_everyone(plugin: Any) -> None:
    """Apprise would make a request for each responder, and these services drop all but the first with one alias."""
    if type(plugin).__name__ in _ALIAS_APIS:
        plugin.batch_size = plugin.default_batch_size


def require_opening(plugin: Any, message: Message, kind: str) -> None:
    """These services accept an update to an incident that does not exist, and tell no one."""
    if (
        not message.is_all_clear
        and type(plugin).__name__ in _KEY_ATTRIBUTES
        and _action(plugin, kind) in _NEVER_OPENING
    ):
        raise RunError("the action in its URL opens no incident", code="alert_refused")


def update_by_alias(plugin: Any, kind: str, note: str) -> bool:
    """Makes the request that Opsgenie's and Jira's plugins skip while reporting success. False if there is none."""
    import httpx

    table = _ALIAS_APIS.get(type(plugin).__name__)
    if table is None or _action(plugin, kind) not in _ALIAS_REQUESTS:
        return False
    method, path = _ALIAS_REQUESTS[_action(plugin, kind)]
    api = getattr(sys.modules[type(plugin).__module__], table)[plugin.region_name]
    response = httpx.request(
        method,
        f"{api}/{quote(plugin.alias, safe='')}{path}",
        params={"identifierType": "alias"},
        headers={"Authorization": f"GenieKey {plugin.apikey}"},
        json={"source": "evalsteps", "note": note} | ({"user": plugin.user} if plugin.user else {}),
        verify=plugin.verify_certificate,
        timeout=httpx.Timeout(plugin.socket_read_timeout, connect=plugin.socket_connect_timeout),
    )
    if not response.is_success:
        raise RunError(f"HTTP {response.status_code}", code="alert_refused")
    return True


def _action(plugin: Any, kind: str) -> str:
    is_mapped = plugin.action == "map" and type(plugin).__name__ in _ALIAS_APIS
    action: str = plugin.mapping[kind] if is_mapped else plugin.action
    return action
