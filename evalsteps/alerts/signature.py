"""What is wrong with a run, without the figures, which differ in every run. Equal signatures alert once."""

import hashlib
import json
import re

from evalsteps.result import BaseResult
from evalsteps.result.rows import Verdict

Signature = tuple[str, ...]  # empty when all is well

# Each of these codes stands for many faults, which only their messages tell apart.
_CATCH_ALL_CODES = (None, "wrong_config", "bug", "run_failed")


def signature_of(result: BaseResult) -> Signature:
    if result.status == "error":
        return (_error_key(result.error_code, result.reason),)
    problems = {json.dumps([problem.column, problem.code]) for problem in result.problems}
    return tuple(sorted(problems | _breach_keys(result)))


def still_open(heard: Signature, result: BaseResult) -> Signature:
    """The breaches that a receiver has heard of, and that stay open since this run waived or did not judge them."""
    if result.status in ("error", "invalid"):
        return tuple(key for key in heard if key.startswith("[") and isinstance(json.loads(key)[1], dict))
    waived_whole = result.settings.gates_waived_whole
    gates = {each.name for each in result.gates if each.labels_due or (each.waived_until and each.name in waived_whole)}
    starts = tuple(json.dumps([name]).removesuffix("]") + ", {" for name in gates)
    # A version that is skipped is still in use.
    entries = {
        _key_of(each) for each in result.gates if each.waived_until or (result.versions and each.status == "skipped")
    }
    return tuple(key for key in heard if key.startswith(starts) or key in entries)


def _error_key(code: str | None, message: str) -> str:
    if code in _CATCH_ALL_CODES:
        digest = hashlib.sha256(message.encode(errors="replace")).hexdigest()[:12]
        return f"error: {code} {digest}"
    return f"error: {code}"


def _breach_keys(result: BaseResult) -> set[str]:
    return set(map(_key_of, result.breaches))


def _key_of(breach: Verdict) -> str:
    column = [] if breach.column is None else [breach.column]
    return json.dumps([breach.name, dict(breach.slice), breach.severity, *column], sort_keys=True)


def first_release_signature_of(result: BaseResult) -> Signature:
    """The signature that the first release made from messages, to recognise a fault in the alerts.json that it left."""

    def gist(message: str) -> str:
        """A message without its examples, numbers and file names."""
        return re.sub(r"[(;].*|(?<!\S)\S*(?:/|\.[a-z]{2,8}:)\S*|[0-9,.%]+|rows?", "", message)

    if result.status == "error":
        return (f"error: {gist(result.error or '')}",)
    problems = {f"{problem.column}: {gist(problem.message)}" for problem in result.problems}
    return tuple(sorted(problems | _breach_keys(result)))
