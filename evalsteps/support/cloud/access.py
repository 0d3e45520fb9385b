"""How a bucket is reached, in the option names of Rust's object_store, on which obstore, polars and deltalake build."""

from collections.abc import Callable
from dataclasses import dataclass, field

from evalsteps.support.errors import RunError, TransientError

Secrets = dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Access:
    options: dict[str, str] = field(repr=False)
    # Gives secrets that hold for a few more minutes at least. None where `options` are enough.
    sign_in: Callable[[], Secrets] | None = None
    attempts: int = 3  # of each request
    certificates: bytes | None = None  # to trust besides the system's


def no_credentials(advice: str) -> RunError:
    return RunError(f"no credentials; {advice}", code="no_credentials")


def sign_in_refused(service: str, cause: str) -> RunError:
    return RunError(f"{service} refused the credentials ({cause})", code="storage_refused")


def sign_in_unreachable(service: str) -> RunError:
    return TransientError(f"cannot reach {service} to sign in", code="storage_unreachable")
