"""One way into a bucket, for obstore and for the libraries that read it by themselves."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import lru_cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from evalsteps.support.cloud.access import Access, Secrets
from evalsteps.support.cloud.faults import fault_of, is_failure, unusable
from evalsteps.support.cloud.urls import Place, split
from evalsteps.support.errors import RunError, missing_extra

if TYPE_CHECKING:
    from obstore.store import ObjectStore

_MODULES = {"s3": "aws", "gcs": "gcs", "azure": "azure"}
_VARIABLES = ("AWS_", "GOOGLE_", "STORAGE_EMULATOR_", "AZURE_")
# `timeout` is for a whole request, and by default 30 seconds. polars and deltalake ask for a part of a file at a time.
_CLIENT = {"allow_http": "true", "connect_timeout": "10s", "timeout": "300s"}
_POLARS_KEEPS_SECONDS = 120
_SIGNING_IN = threading.Lock()  # or each of a history's readers would sign in


@contextmanager
def connected(url: str) -> Iterator[tuple["ObjectStore", str]]:
    """The bucket, and the key in it. Faults come out as RunError."""
    place, key = split(url)
    access, secrets = _signed_in(url)
    try:
        yield _store(place, frozenset((access.options | secrets).items()), access.attempts, access.certificates), key
    except RunError:
        raise
    except BaseException as error:
        if not is_failure(error):
            raise
        raise fault_of(url, error) or unusable(url, error) from None


def for_polars(url: str) -> dict[str, Any]:
    """Arguments for a scan. It may go to a Dask worker, which then signs in for itself."""
    place, key = split(url)
    access, _ = _signed_in(url)
    return {
        "source": place.url(key),
        "storage_options": _CLIENT | access.options | {"max_retries": access.attempts - 1},
        "credential_provider": partial(_secrets_for_polars, url) if access.sign_in else None,
    }


def for_deltalake(url: str) -> tuple[str, dict[str, str]]:
    """The table's URL, and its storage options."""
    place, key = split(url)
    access, secrets = _signed_in(url)
    return place.url(quote(key)), _CLIENT | access.options | secrets | {"max_retries": str(access.attempts - 1)}


def _secrets_for_polars(url: str) -> tuple[Secrets, int]:
    return _signed_in(url)[1], int(time.time()) + _POLARS_KEEPS_SECONDS


def _signed_in(url: str) -> tuple[Access, Secrets]:
    place, _ = split(url)
    variables = frozenset((name, value) for name, value in os.environ.items() if name.startswith(_VARIABLES))
    try:
        with _SIGNING_IN:
            access = _access(place, variables)
            return access, access.sign_in() if access.sign_in else {}
    except ImportError:
        raise missing_extra(f"{url.partition(':')[0]}://", place.cloud) from None
    except RunError as error:
        raise type(error)(f"{url}: {error}", code=error.code) from None


@lru_cache(maxsize=64)
def _access(place: Place, variables: frozenset[tuple[str, str]]) -> Access:
    """Finding credentials takes far longer than a request, so it is done once while the variables stay the same."""
    import_module("obstore")
    access: Access = import_module(f"evalsteps.support.cloud.{_MODULES[place.cloud]}").access(place)
    return access


@lru_cache(maxsize=64)
def _store(
    place: Place, options: frozenset[tuple[str, str]], attempts: int, certificates: bytes | None
) -> "ObjectStore":
    from obstore.store import AzureStore, GCSStore, S3Store

    kind: Any = {"s3": S3Store, "gcs": GCSStore, "azure": AzureStore}[place.cloud]
    trusted = {"root_certificate": certificates} if certificates else {}
    store: ObjectStore = kind(
        place.bucket,
        config=dict(options),
        client_options={**_CLIENT, "timeout": "1d", "read_timeout": "60s", **trusted},
        # A download that breaks off is resumed only within `retry_timeout` of its start.
        retry_config={"max_retries": attempts - 1, "retry_timeout": timedelta(days=1)},
    )
    return store
