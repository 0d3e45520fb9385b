"""The request that tells a dead man's switch that the audit still runs."""

import ssl

from evalsteps.alerts import deadline
from evalsteps.alerts.environment import url_in
from evalsteps.alerts.retries import try_repeatedly
from evalsteps.support.errors import RunError

CONNECT_SECONDS = 10


def send_heartbeat(variable: str) -> str | None:
    """Requests the URL in that environment variable, and returns the fault if there is one."""
    ((_, fault),) = deadline.side_by_side({variable: lambda: try_repeatedly(lambda: _request(url_in(variable)))})
    return None if fault is None else f"the heartbeat to {variable} failed: {fault}"


def _request(url: str) -> None:
    import httpx

    # The system's certificates, which include a company's own, rather than the bundle that comes with httpx.
    trusted = ssl.create_default_context()
    timeout = httpx.Timeout(deadline.SECONDS, connect=CONNECT_SECONDS)
    with httpx.stream("GET", url, follow_redirects=True, timeout=timeout, verify=trusted) as response:
        if not response.is_success:
            raise RunError(f"HTTP {response.status_code}", code="heartbeat_refused")
