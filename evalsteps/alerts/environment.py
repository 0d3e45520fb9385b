"""The environment variables that hold an audit's URLs. Their values are never quoted."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence

from evalsteps.alerts.secrecy import unlogged
from evalsteps.alerts.services import Service
from evalsteps.config.auditing import Alert


def url_in(variable: str) -> str:
    """The URL in an environment variable, or "" if the variable is not set."""
    return os.environ.get(variable, "").strip()


def urls_in(variable: str) -> list[str]:
    from apprise.utils.parse import parse_urls

    return list(parse_urls(url_in(variable)))  # type: ignore[no-untyped-call]


def services_in(variable: str) -> list[Service]:
    """A service for each URL in the variable, or none unless all of the URLs are Apprise's."""
    from apprise import Apprise

    with unlogged():
        services = [
            Service(Apprise.instantiate(url), has_own_action=bool(re.search(r"[?&]action=\w", url, re.IGNORECASE)))
            for url in urls_in(variable)
        ]
    return [] if any(service.plugin is None for service in services) else services


def environment_mistakes(sources: Mapping[str, str], heartbeat: str | None, alerts: Sequence[Alert]) -> Iterator[str]:
    """`sources` has the variable of each section of the config that reads from a database."""
    for section, variable in sources.items():
        if not url_in(variable):
            yield _not_set(f"{section}.url_env", variable)
    if heartbeat:
        setting = "schedule.heartbeat_url_env"
        if not url_in(heartbeat):
            yield _not_set(setting, heartbeat)
        elif not url_in(heartbeat).startswith(("http://", "https://")):
            yield f"{setting}: {heartbeat} must hold an http:// or https:// URL"
    for number, alert in enumerate(alerts, 1):
        if alert.url_env is None:
            continue
        setting = f"alerts[{number}].url_env"
        if not url_in(alert.url_env):
            yield _not_set(setting, alert.url_env)
        elif not services_in(alert.url_env):
            yield (
                f"{setting}: {alert.url_env} does not hold an Apprise URL "
                "(a plain webhook is json://host/path, or jsons://)"
            )


def _not_set(setting: str, variable: str) -> str:
    return f"{setting}: the environment variable {variable} is not set"
