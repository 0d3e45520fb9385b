"""Google Cloud Storage's credentials: the application default ones, found by google-auth."""

import json
import os

import google.auth
from google.auth import exceptions
from google.auth.transport.requests import Request

from evalsteps.support.cloud.access import Access, Secrets, no_credentials, sign_in_refused, sign_in_unreachable
from evalsteps.support.cloud.urls import Place

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
# object_store reads these by itself, and polars' users know them.
_KEY_VARIABLES = ("GOOGLE_SERVICE_ACCOUNT", "GOOGLE_SERVICE_ACCOUNT_PATH", "GOOGLE_SERVICE_ACCOUNT_KEY")


def access(place: Place) -> Access:
    if emulator := os.environ.get("STORAGE_EMULATOR_HOST", "").rstrip("/"):
        address = emulator if "://" in emulator else f"http://{emulator}"
        # An account that never signs in. Without one, object_store asks the metadata server before it writes.
        key = {
            "gcs_base_url": address,
            "disable_oauth": True,
            "private_key": "",
            "private_key_id": "",
            "client_email": "",
        }
        return Access(options={"google_service_account_key": json.dumps(key)})
    if any(os.environ.get(name) for name in _KEY_VARIABLES):
        return Access(options={})
    try:
        credentials, _ = google.auth.default(_SCOPES)
    except exceptions.GoogleAuthError:  # its message may quote the variable, where people put the key itself
        advice = "set GOOGLE_APPLICATION_CREDENTIALS to a key file's path, or run gcloud auth application-default login"
        raise no_credentials(advice) from None

    def sign_in() -> Secrets:
        try:
            if not credentials.valid:
                credentials.refresh(Request())  # type: ignore[no-untyped-call]
        except exceptions.GoogleAuthError as error:
            if isinstance(error, exceptions.TransportError) or error.retryable:
                raise sign_in_unreachable("Google") from None
            raise sign_in_refused("Google", "they may have expired or been revoked") from None
        return {"bearer_token": str(credentials.token)}

    return Access(options={}, sign_in=sign_in)
