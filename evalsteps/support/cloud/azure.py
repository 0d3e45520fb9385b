"""Azure's credentials: a connection string, a key or a SAS token, and else whoever azure-identity finds signed in."""

import logging
import os
import time

from azure.core.credentials import AccessToken
from azure.core.exceptions import AzureError
from azure.identity import DefaultAzureCredential

from evalsteps.support.cloud.access import Access, Secrets, no_credentials
from evalsteps.support.cloud.urls import Place

_SCOPE = "https://storage.azure.com/.default"
_RENEW_SECONDS = 240  # before a token ends
_ADVICE = "set AZURE_STORAGE_CONNECTION_STRING, AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN, or run az login"


def access(place: Place) -> Access:
    stated = _connection_string()
    if place.account and stated.get("accountname", place.account) != place.account:
        stated = {}  # it is another account's
    account = place.account or stated.get("accountname") or _variable("ACCOUNT_NAME", "ACCOUNT")
    if not account:
        advice = "name the account in AZURE_STORAGE_ACCOUNT_NAME or AZURE_STORAGE_CONNECTION_STRING, or in the URL"
        raise no_credentials(f"{advice}: abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH")
    options = {"azure_storage_account_name": account}
    if endpoint := _endpoint(account, stated):
        options["azure_storage_endpoint"] = endpoint
    key, token = stated.get("accountkey"), stated.get("sharedaccesssignature")
    if not (key or token) and _variable("ACCOUNT_NAME", "ACCOUNT") in (None, account):
        key, token = _variable("ACCOUNT_KEY", "KEY", "ACCESS_KEY"), _variable("SAS_TOKEN", "SAS_KEY")
    if key:
        return Access(options=options, sign_in=lambda: {"account_key": key})
    if token:
        # Left to choose, object_store would prefer a service principal that the environment also names.
        return Access(options=options | {"azure_storage_sas_key": token, "azure_credential_type": "sas_token"})
    return Access(options=options, sign_in=_Identity().sign_in)


def _variable(*endings: str) -> str | None:
    """The Azure command line and object_store name the same things differently."""
    return next(filter(None, (os.environ.get(f"AZURE_STORAGE_{ending}") for ending in endings)), None)


def _connection_string() -> dict[str, str]:
    """The parts of Azure's connection string, by name in lower case."""
    pairs = [part.partition("=") for part in (_variable("CONNECTION_STRING") or "").split(";")]
    stated = {name.strip().lower(): value.strip() for name, _, value in pairs}
    if "blobendpoint" in stated:  # with a SAS token, the portal names the account only there
        stated.setdefault("accountname", stated["blobendpoint"].partition("://")[2].partition(".")[0])
    return stated


def _endpoint(account: str, stated: dict[str, str]) -> str | None:
    if "blobendpoint" in stated:
        return stated["blobendpoint"].rstrip("/")
    if "endpointsuffix" in stated:
        return f"{stated.get('defaultendpointsprotocol', 'https')}://{account}.blob.{stated['endpointsuffix']}"
    return _variable("ENDPOINT")


class _Identity:
    """Keeps its token, since asking the Azure command line for one takes seconds."""

    def __init__(self) -> None:
        # Left without a handler, its account of each failed attempt is printed.
        logging.getLogger("azure.identity").addHandler(logging.NullHandler())
        self._token = AccessToken("", 0)

    def sign_in(self) -> Secrets:
        if self._token.expires_on - time.time() < _RENEW_SECONDS:
            try:
                with DefaultAzureCredential() as credential:
                    self._token = credential.get_token(_SCOPE)
            except (AzureError, ValueError):
                raise no_credentials(f"signing in to Azure failed; {_ADVICE}") from None
        return {"bearer_token": self._token.token}
