"""The environment variables that hold an audit's URLs. Their values are never quoted."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from evalsteps.alerts.secrecy import unlogged
from evalsteps.config.auditing import Alert

if TYPE_CHECKING:
    from apprise import Apprise


def url_in(variable: str) -> str:
    """Empty if the variable is not set."""
    return os.environ.get(variable, "").strip()


def service_in(variable: str) -> "Apprise | None":
    """None unless the variable holds an Apprise URL."""
    from apprise import Apprise

    url = url_in(variable)
    service = Apprise()
    with unlogged():
        return service if url and service.add(url) else None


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
        elif service_in(alert.url_env) is None:
            yield (
                f"{setting}: {alert.url_env} does not hold an Apprise URL "
                "(a plain webhook is json://host/path, or jsons://)"
            )


def _not_set(setting: str, variable: str) -> str:
    return f"{setting}: the environment variable {variable} is not set"
