"""object_store's errors in our words. Its own quote the request's URL with any SAS token, and the service's answer."""

import re
from http import HTTPStatus

from evalsteps.support.errors import RunError, TransientError

_STATUS = re.compile(r"status code: (\d{3})")
_ANSWER = re.compile(r"<Code>([A-Za-z.]{1,60})</Code>")
_BUSY = ("SlowDown", "RequestTimeout", "Throttling")
_NO_BUCKET = ("NoSuchBucket", "ContainerNotFound")
_ARCHIVED = ("InvalidObjectState", "BlobArchived", "BlobBeingRehydrated")
_UNREACHABLE = re.compile(r"HTTP error|error sending request|response body|timed out", re.IGNORECASE)
_ODD_KEY = re.compile(r"empty path segment|illegal character sequence")


class Refusal(RunError):
    """The store has answered, and would answer the same again."""

    def __init__(self, message: str, status: int = 0, answer: str | None = None) -> None:
        super().__init__(message, code="storage_refused")
        self.status = status
        self.is_no_bucket = answer in _NO_BUCKET
        self.is_no_object = status == HTTPStatus.NOT_FOUND and not self.is_no_bucket
        self.is_archived = answer in _ARCHIVED
        self.is_forbidden = status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)


def fault_of(url: str, error: BaseException) -> RunError | None:
    """The fault behind an error, or None if it does not come from a request.

    The libraries give the status only as text.
    """
    text = str(error)
    if found := _STATUS.search(text):
        status = int(found[1])
        answer = named[1] if (named := _ANSWER.search(text)) else None
        message = f"{url}: the object store answered {answer or 'with an error'} (HTTP {status})"
        is_passing = status >= 500 and status != HTTPStatus.NOT_IMPLEMENTED
        if is_passing or status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS) or answer in _BUSY:
            return TransientError(message, code="storage_busy")
        return Refusal(message, status, answer)
    if "redirect without LOCATION" in text:
        return Refusal(f"{url}: the bucket is in another region, or at another endpoint")
    if "Content-Length Header missing" in text:
        cause = "the store sends no length, as Google's does for an object with Content-Encoding: gzip; remove that"
        return RunError(f"{url}: {cause}", code="storage_failed")
    if _UNREACHABLE.search(text):
        return TransientError(f"{url}: cannot reach the object store", code="storage_unreachable")
    if _ODD_KEY.search(text):
        cause = "a key there holds //, /./, /../ or a control character, and cannot be read; rename that object"
        return RunError(f"{url}: {cause}", code="storage_failed")
    return None


def fault_in_reading(url: str, error: BaseException) -> RunError | None:
    """The fault in fetching, for a library that also decodes. None if the content is at fault."""
    is_of_store = isinstance(error, OSError) or "object-store error" in str(error)
    return fault_of(url, error) or (unusable(url, error) if is_of_store else None)


def unusable(url: str, error: BaseException) -> RunError:
    cause = "check the form of the endpoint and of the credentials"
    return RunError(f"{url}: the object store cannot be used ({type(error).__name__}); {cause}", code="storage_failed")


def is_failure(error: BaseException) -> bool:
    """Rust panics, as on an endpoint that makes no valid request, are no Exception. Each library has its own class."""
    return isinstance(error, Exception) or type(error).__name__ == "PanicException"


def quotable(text: str) -> str:
    """The start of a library's message, without any URL's query."""
    return re.sub(r"\?\S+", "", text)[:300]
