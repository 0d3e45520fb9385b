"""Object storage, through boto3 and the usual AWS variables."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from evalsteps.errors import PassingFault, RunError, missing_extra

_BUSY = ("SlowDown", "RequestTimeout", "Throttling")


@dataclass(frozen=True)
class Object:
    url: str
    size: int
    modified: str


def is_url(path: str) -> bool:
    return path.startswith("s3://")


def split(url: str) -> tuple[str, str]:
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return bucket, key


@contextmanager
def client(url: str) -> Iterator[Any]:
    """Faults come out as RunError, in our words: the service's own may quote the key id."""
    try:
        import boto3
        from botocore import config, exceptions
        from urllib3.exceptions import HTTPError
    except ImportError:
        raise missing_extra("s3://", "s3") from None
    try:
        settings = config.Config(connect_timeout=10, read_timeout=60, retries={"mode": "standard"})
        yield boto3.Session().client("s3", config=settings)
    except exceptions.ClientError as error:
        code = error.response.get("Error", {}).get("Code")
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        kind = PassingFault if status >= 500 or code in _BUSY else RunError
        raise kind(f"{url}: the object store answered {code} (HTTP {status})") from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError, HTTPError) as error:
        raise PassingFault(f"{url}: cannot reach the object store ({type(error).__name__})") from None
    except exceptions.NoCredentialsError:
        raise RunError(f"{url}: no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY") from None
    except exceptions.BotoCoreError as error:
        raise RunError(f"{url}: {error}") from None


def list_objects(prefix: str) -> list[Object] | None:
    """The objects whose URL starts with `prefix`, or None if there is no such bucket."""
    bucket, key = split(prefix)
    with client(prefix) as store:
        try:
            pages = list(store.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key))
        except store.exceptions.NoSuchBucket:
            return None
    found = [item for page in pages for item in page.get("Contents", [])]
    return [Object(f"s3://{bucket}/{item['Key']}", item["Size"], item["LastModified"].isoformat()) for item in found]


def download(url: str) -> Iterator[bytes]:
    bucket, key = split(url)
    with client(url) as store:
        yield from store.get_object(Bucket=bucket, Key=key)["Body"].iter_chunks(1 << 20)
