"""What a database's complaint means for the run, told without the URL's secrets."""

import re
from typing import Literal
from urllib.parse import quote, quote_plus, unquote, unquote_plus

from evalsteps.sources.request import Request
from evalsteps.support.bad_data import bad_data
from evalsteps.support.errors import ConfigError, RunError, TransientError

Complaint = Literal["missing", "wrong query", "in the rows", "lasting", "transient"]

_FROM_FIRST_QUOTE = re.compile(r"""["'(].*|(?<=[\s:])-?\d{4}.*""")
_PASSWORD = re.compile(r"://[^:/]*:([^@]*)@")
_SECRET_OPTION = re.compile(
    r"(?:pass|pwd|secret|token|key|credential)\w*=(?:\{(?P<braced>[^}]*)\}|(?P<plain>[^&]*))", re.IGNORECASE
)


def error_for(fault: Complaint, cause: str, request: Request) -> Exception:
    """Raise it outside the `except` block, or the driver's error, which may quote the password, is attached to it."""
    database = f"the database in {request.source.url_env}"
    if fault == "missing":
        return bad_data(f"{database}: {cause}", code="missing_table_or_column")
    if fault == "wrong query":
        return ConfigError(f"{request.section}.query: {cause}")
    if fault == "in the rows":  # databases quote the cell at fault, and this message goes into alerts
        cause = _FROM_FIRST_QUOTE.sub("...", cause)
    if fault in ("in the rows", "lasting"):
        return RunError(f"cannot read from {database}: {cause}", code="database_refused")
    return TransientError(f"cannot read from {database}: {cause}", code="database_unreachable")


def told(error: BaseException, url: str, lines: int = 1) -> str:
    """The first lines of what a driver says."""
    text = str(error).replace(url, "***")
    for secret in sorted(_secrets_in(url), key=len, reverse=True):
        text = text.replace(secret, "***")
    return " ".join(text.strip().splitlines()[:lines]) or type(error).__name__


def _secrets_in(url: str) -> set[str]:
    """The URL's secrets, in each spelling that a driver may repeat."""
    found = set(_PASSWORD.findall(url))
    # An option may hold further options, as odbc_connect does, with semicolons between them.
    for options in (url, unquote_plus(url).replace(";", "&")):
        found |= {option["braced"] or option["plain"] or "" for option in _SECRET_OPTION.finditer(options)}
    decoded = {decode(secret) for secret in found for decode in (unquote, unquote_plus)}
    spelt = {each for text in decoded for each in (quote(text, safe=""), quote_plus(text), repr(text)[1:-1])}
    return (found | decoded | spelt) - {""}
