"""Between the typed parts of a result and JSON."""

import dataclasses
import math
from collections.abc import Hashable, Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast

Part = TypeVar("Part")
_SCALARS = frozenset({str, float, int, bool, type(None)})


def number(value: Any) -> float | None:
    """A number as JSON has it: no NaN and no infinity."""
    return float(value) if math.isfinite(value) else None


def numbers(values: Iterable[Any]) -> tuple[float | None, ...]:
    return tuple(number(value) for value in values)


def optional(*, null_beside: str | None = None) -> Any:
    """A field that is left out of the JSON while it is None. Where the field `null_beside` is set, it is null."""
    return dataclasses.field(default=None, metadata={"optional": True, "null_beside": null_beside})


def stored_as(key: str, **options: Any) -> Any:
    """A field that has another name in the JSON."""
    return dataclasses.field(metadata={"alias": key}, **options)


def encode(value: Any) -> Any:
    """A part, or any nest of them, as fresh dicts and lists."""
    if type(value) in _SCALARS:
        return value
    fields = _fields_of(value.__class__)
    if fields is None:
        if isinstance(value, Mapping):
            return {key: encode(item) for key, item in value.items()}
        if isinstance(value, tuple | list):
            return [encode(item) for item in value]
        raise TypeError(f"a result cannot hold a {type(value).__name__}")
    encoded = {}
    for field in fields:
        item = getattr(value, field.name)
        if item is not None:
            encoded[field.key] = item if type(item) in _SCALARS else encode(item)
        elif not field.is_optional or (field.null_beside and getattr(value, field.null_beside) is not None):
            encoded[field.key] = None
    return encoded


def decode(kind: type[Part], document: Any) -> Part:
    """Raises ValueError if the document is not of that kind. Keys that this version does not know are passed over."""
    part: Part = _adapter_for(cast(Hashable, kind)).validate_python(document)
    return part


def parse_json(content: bytes) -> Any:
    """Quicker than `json.loads` on figures, which tells over a long history. Raises ValueError."""
    return _adapter_for(Any).validate_json(content)


class _Field(NamedTuple):
    name: str
    key: str
    is_optional: bool
    null_beside: str | None


@cache
def _fields_of(kind: Any) -> list[_Field] | None:
    """The fields of a result's part, or None for any other type."""
    if not dataclasses.is_dataclass(kind):
        return None
    return [
        _Field(
            name=field.name,
            key=field.metadata.get("alias", field.name),
            is_optional=field.metadata.get("optional", False),
            null_beside=field.metadata.get("null_beside"),
        )
        for field in dataclasses.fields(kind)
    ]


@cache
def _adapter_for(kind: Any) -> Any:
    # Imported here, so that `import evalsteps` and `evalsteps --help` do not wait for it.
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
