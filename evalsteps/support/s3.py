"""Object storage, through boto3 and the usual AWS variables."""

import errno
import mimetypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from http import HTTPStatus
from typing import Any

from evalsteps.support.errors import RunError, TransientError, file_changed, missing_extra

_BUSY = ("SlowDown", "RequestTimeout", "Throttling")


@dataclass(frozen=True)
class Object:
    url: str
    size: int
    modified: str
    etag: str | None  # changes with the content


def is_url(path: str) -> bool:
    return path.startswith("s3://")


def split(url: str) -> tuple[str, str]:
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return bucket, key


@contextmanager
def client(url: str) -> Iterator[Any]:
    """Faults come out as RunError, in our words: the service's own may quote the key id."""
    try:
        import boto3  # noqa: F401
        from botocore import exceptions
        from urllib3.exceptions import HTTPError
    except ImportError:
        raise missing_extra("s3://", "s3") from None
    try:
        yield _connect(frozenset((name, value) for name, value in os.environ.items() if name.startswith("AWS_")))
    except exceptions.ClientError as error:
        answer = error.response.get("Error", {}).get("Code")
        status = _status(error)
        message = f"{url}: the object store answered {answer} (HTTP {status})"
        if status >= 500 or answer in _BUSY:
            raise TransientError(message, code="storage_busy") from None
        raise RunError(message, code="storage_refused") from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError, HTTPError) as error:
        message = f"{url}: cannot reach the object store ({type(error).__name__})"
        raise TransientError(message, code="storage_unreachable") from None
    except exceptions.NoCredentialsError:
        message = f"{url}: no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        raise RunError(message, code="no_credentials") from None
    except exceptions.BotoCoreError as error:
        raise RunError(f"{url}: {error}", code="storage_failed") from None


def list_objects(prefix: str) -> list[Object] | None:
    """The objects whose URL starts with `prefix`, or None if there is no such bucket."""
    bucket, key = split(prefix)
    with client(prefix) as store:
        try:
            pages = list(store.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key))
        except store.exceptions.NoSuchBucket:
            return None
    found = [item for page in pages for item in page.get("Contents", [])]
    return [
        Object(f"s3://{bucket}/{item['Key']}", item["Size"], item["LastModified"].isoformat(), item.get("ETag"))
        for item in found
    ]


def names_if_allowed(prefix: str) -> list[str]:
    """The objects and folders that start with `prefix` and go no deeper. Empty where listing them is not allowed."""
    bucket, key = split(prefix)
    with client(prefix) as store:
        try:
            pages = list(store.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key, Delimiter="/"))
        except store.exceptions.ClientError as error:
            if _status(error) == HTTPStatus.FORBIDDEN:
                return []
            raise
    keys = [item["Key"] for page in pages for item in page.get("Contents", [])]
    keys += [item["Prefix"].removesuffix("/") for page in pages for item in page.get("CommonPrefixes", [])]
    return [each.rpartition("/")[2] for each in keys]


def refuse_if_changed(url: str, etag: str) -> None:
    bucket, key = split(url)
    with client(url) as store:
        try:
            now = store.head_object(Bucket=bucket, Key=key)["ETag"]
        except store.exceptions.ClientError as error:
            if _status(error) == HTTPStatus.NOT_FOUND:
                raise file_changed(url) from None
            raise
    if now.strip('"') != etag.strip('"'):
        raise file_changed(url)


def download(url: str) -> Iterator[bytes]:
    bucket, key = split(url)
    with client(url) as store:
        yield from store.get_object(Bucket=bucket, Key=key)["Body"].iter_chunks(1 << 20)


def bucket_exists(url: str) -> bool:
    bucket, key = split(url)
    with client(url) as store:
        try:
            store.list_objects_v2(Bucket=bucket, Prefix=key, MaxKeys=1)
        except store.exceptions.NoSuchBucket:
            return False
    return True


def get(url: str) -> bytes:
    bucket, key = split(url)
    with client(url) as store:
        try:
            return bytes(store.get_object(Bucket=bucket, Key=key)["Body"].read())
        except store.exceptions.NoSuchKey:
            raise FileNotFoundError(errno.ENOENT, "no such object") from None
        except store.exceptions.InvalidObjectState:
            raise OSError(errno.ENODATA, "it is archived") from None


def put(url: str, content: bytes) -> None:
    bucket, key = split(url)
    with client(url) as store:
        store.put_object(Bucket=bucket, Key=key, Body=content, ContentType=mimetypes.guess_type(key)[0] or "text/plain")


def _status(error: Any) -> int:
    return int(error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))


@lru_cache(maxsize=1)
def _connect(variables: frozenset[tuple[str, str]]) -> Any:
    """Making a client takes far longer than a request, so it is kept while the AWS variables stay the same."""
    import boto3
    from botocore.config import Config

    settings = Config(connect_timeout=10, read_timeout=60, retries={"mode": "standard"}, max_pool_connections=16)
    try:
        return boto3.Session().client("s3", config=settings)
    except ValueError:  # its message may quote a secret
        message = "an AWS setting is not valid; AWS_ENDPOINT_URL, for one, must start with http(s)://"
        raise RunError(message, code="wrong_aws_setting") from None
