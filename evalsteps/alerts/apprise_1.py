"""What Apprise 1 lacks. Prefect holds it at that version until 3.9, and this module can go with those releases."""

from typing import Any

from evalsteps.support.errors import RunError

_PAGERDUTY_SUMMARY = 1024  # characters at most


def is_installed() -> bool:
    import apprise

    return apprise.__version__.startswith("1.")


def complete(plugin: Any) -> None:
    """Gives the plugins that keep incidents the settings that they have in Apprise 2."""
    if type(plugin).__name__ in ("NotifyPagerDuty", "NotifySIGNL4") and not hasattr(plugin, "action"):
        plugin.action = "trigger"
        plugin.dedup = None
    if type(plugin).__name__ == "NotifyPagerDuty":
        plugin.body_maxlen = min(plugin.body_maxlen, _PAGERDUTY_SUMMARY)


def escaped(plugin: Any, text: str) -> str:
    from apprise.conversion import convert_between

    return str(convert_between("text", plugin.notify_format, text))  # type: ignore[no-untyped-call]


def notify(plugin: Any, kind: str, *, title: str, body: str) -> bool:
    """Sends one message. Apprise 1's plugins expect text that is escaped already."""
    from apprise import NotifyType

    if type(plugin).__name__ == "NotifyPagerDuty":
        return _send_to_pagerduty(plugin, kind, f"{title}\r\n{body}" if title else body)
    if type(plugin).__name__ == "NotifySIGNL4" and plugin.action == "resolve":
        plugin.status = "resolved"
    if plugin.title_maxlen <= 0:  # then it goes into the body
        title = escaped(plugin, title)
    return bool(
        plugin.notify(title=title, body=escaped(plugin, body), notify_type=NotifyType(kind), body_format="text")
    )


def _send_to_pagerduty(plugin: Any, kind: str, summary: str) -> bool:
    """The plugin sends no key, so no incident that it opened could be closed. This is PagerDuty's Events API v2."""
    import httpx
    from apprise import NotifyType
    from apprise.plugins import pagerduty

    details = {
        "summary": summary,
        "severity": plugin.severity or pagerduty.PAGERDUTY_SEVERITY_MAP[NotifyType(kind)],
        "source": plugin.source,
        "component": plugin.component,
        "group": plugin.group,
        "class": plugin.class_id,
        "custom_details": plugin.details,
    }
    event = {
        "routing_key": plugin.integration_key,
        "dedup_key": plugin.dedup,
        "event_action": plugin.action,
        "payload": {name: value for name, value in details.items() if value},
        "links": [{"href": plugin.click}] if plugin.click else [],
    }
    response = httpx.post(
        pagerduty.PAGERDUTY_API_LOOKUP[plugin.region_name],
        json=event,
        verify=plugin.verify_certificate,
        timeout=httpx.Timeout(plugin.socket_read_timeout, connect=plugin.socket_connect_timeout),
    )
    if not response.is_success:
        raise RunError(f"HTTP {response.status_code}", code="alert_refused")
    return True
