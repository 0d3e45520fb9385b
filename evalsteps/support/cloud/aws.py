"""S3's settings and credentials, found by botocore as the AWS command line finds them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import botocore.session
from botocore import exceptions
from botocore.config import Config

from evalsteps.support.cloud.access import Access, Secrets, no_credentials, sign_in_refused, sign_in_unreachable
from evalsteps.support.cloud.urls import Place
from evalsteps.support.errors import RunError

_AWS_HOSTS = (".amazonaws.com", ".amazonaws.com.cn")


def access(place: Place) -> Access:
    with _in_our_words():
        session = botocore.session.get_session()
        credentials = session.get_credentials()
        if credentials is None:
            raise no_credentials("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE")
        region = session.get_config_variable("region") or os.environ.get("AWS_REGION") or None
        # Made anew each time, since botocore writes the number of attempts into it.
        settings = Config(connect_timeout=10, read_timeout=60, retries={"mode": "standard"})
        client = session.create_client("s3", region, config=settings)
        if (urlsplit(client.meta.endpoint_url).hostname or "").endswith(_AWS_HOSTS):
            client = session.create_client("s3", _region_of(place.bucket, client), config=settings)
        bundle = session.get_config_variable("ca_bundle") or os.environ.get("REQUESTS_CA_BUNDLE")
        certificates = Path(bundle).expanduser().read_bytes() if bundle else None

    def sign_in() -> Secrets:
        with _in_our_words():
            now = credentials.get_frozen_credentials()
        token = {"aws_session_token": now.token} if now.token else {}
        return {"aws_access_key_id": now.access_key, "aws_secret_access_key": now.secret_key, **token}

    return Access(
        options=_address(place.bucket, client),
        sign_in=sign_in,
        attempts=client.meta.config.retries.get("total_max_attempts", 3),
        certificates=certificates,
    )


def _address(bucket: str, client: Any) -> dict[str, str]:
    endpoint = client.meta.endpoint_url.rstrip("/")
    is_virtual = (client.meta.config.s3 or {}).get("addressing_style") == "virtual"
    if is_virtual:
        endpoint = endpoint.replace("://", f"://{bucket}.", 1)
    region = client.meta.region_name
    options = {
        "aws_endpoint": endpoint,
        "aws_region": "us-east-1" if region == "aws-global" else region,
        "aws_virtual_hosted_style_request": str(is_virtual).lower(),
    }
    if "AWS_ENDPOINT_URL_S3" in os.environ:  # object_store would prefer the variable to the option above
        options["aws_endpoint_url_s3"] = endpoint
    return options


def _region_of(bucket: str, client: Any) -> str:
    """object_store follows no redirect to a bucket's own region. S3 names the region even when it refuses."""
    try:
        answer = client.head_bucket(Bucket=bucket)
    except exceptions.ClientError as error:
        answer = error.response
    headers = answer.get("ResponseMetadata", {}).get("HTTPHeaders", {})
    return str(headers.get("x-amz-bucket-region") or client.meta.region_name)


@contextmanager
def _in_our_words() -> Iterator[None]:
    """botocore's messages may quote a key, a line of the credentials file, or what a credential_process printed."""
    try:
        yield
    except exceptions.ClientError as error:
        if error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0) >= 500:
            raise sign_in_unreachable("AWS") from None
        raise sign_in_refused("AWS", error.response.get("Error", {}).get("Code")) from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError):
        raise sign_in_unreachable("AWS") from None
    except exceptions.CredentialRetrievalError as error:
        source = error.kwargs["provider"].replace("custom-process", "the profile's credential_process")
        raise RunError(f"no credentials came from {source}", code="storage_failed") from None
    except exceptions.BotoCoreError as error:
        raise RunError(str(error), code="storage_failed") from None
    except OSError as error:
        raise RunError(
            f"an AWS setting names a file that cannot be used ({error.strerror})", code="storage_failed"
        ) from None
    except ValueError:
        message = "an AWS setting is not valid; AWS_ENDPOINT_URL, for one, must start with http(s)://"
        raise RunError(message, code="wrong_aws_setting") from None
