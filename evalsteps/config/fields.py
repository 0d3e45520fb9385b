"""The kinds of value that settings take. Nothing is coerced: `true` is not a number, nor "0.5"."""

import codecs
import datetime
import math
import os
import re
import zoneinfo
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StrictBool,
    WithJsonSchema,
    model_validator,
)

from evalsteps.config.plain import plain
from evalsteps.config.spans import CALENDAR_UNITS, span_in
from evalsteps.formulas.syntax import parse
from evalsteps.support.cloud import urls
from evalsteps.support.words import suggestion

_VARIABLE = r"[A-Za-z_][A-Za-z0-9_]*"


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        hide_input_in_errors=True,  # a URL with a password may have been pasted in the wrong place
        defer_build=True,
        use_attribute_docstrings=True,  # an editor shows each key's docstring, through the JSON Schema
    )

    @model_validator(mode="before")
    @classmethod
    def _without_numpy(cls, settings: Any) -> Any:
        return plain(settings)


def as_amount(value: Any) -> float | str:
    if isinstance(value, str):
        parse(value)
        return value
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e308:
        raise ValueError("must be a finite number, or a formula in quotes")
    return float(value)


def _formula(value: str) -> str:
    parse(value)
    return value


def _cell(value: Any) -> str | int | float | bool:
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise ValueError("must be text, a number, true or false")


def _day(value: Any) -> datetime.date:
    if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", value):
        return datetime.date.fromisoformat(value)
    if isinstance(value, datetime.date) and not isinstance(value, datetime.datetime):
        return value
    raise ValueError("must be a date without a time, such as 2026-03-01")


def _names(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(names)) < len(names):
        raise ValueError("names a column twice")
    return names


def _variable(name: str) -> str:
    if not re.fullmatch(_VARIABLE, name):
        raise ValueError("must be the name of an environment variable, not its value")
    return name


def check_location(value: Any) -> Any:
    path = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(path, str):
        return path
    if fault := urls.fault_in(path):
        raise ValueError(fault)
    if "\0" in path:
        raise ValueError("must not hold a NUL character")
    return path


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, UnicodeError):
        raise ValueError(f"{name!r} is not an encoding; try utf-8, utf-16 or windows-1252") from None
    return codecs.lookup(name).name


def _zone(name: str) -> str:
    if not _is_zone(name):
        known = sorted(filter(_is_zone, zoneinfo.available_timezones()))
        raise ValueError(f"{name!r} is not a time zone, such as Europe/Berlin. {suggestion(name, known)}".rstrip())
    return name


def _is_zone(name: str) -> bool:
    """Whether the name is a time zone. Asking polars would start its threads, which hang in a later fork."""
    try:
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        return False
    # zoneinfo takes any file among the system's zones. polars knows only the names.
    return name.partition("/")[0] not in ("localtime", "posixrules", "posix", "right", "Factory")


def _in_editors(*forms: dict[str, Any]) -> WithJsonSchema:
    """What the JSON Schema allows, where a validator of ours takes other forms than the type."""
    return WithJsonSchema(forms[0] if len(forms) == 1 else {"anyOf": list(forms)})


_TEXT = {"type": "string", "minLength": 1}
_SPAN = _TEXT | {"pattern": f"^[0-9]+({'|'.join(CALENDAR_UNITS)})$"}
# An editor sees a TOML date as text, and a validator in Python as none of JSON's types.
_DATE = {"pattern": r"^\d{4}-\d\d-\d\d$", "not": {"type": ["number", "boolean", "array", "object"]}}

Text = Annotated[str, Field(strict=True, min_length=1)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Share = Annotated[Number, Field(ge=0, le=1)]
Flag = StrictBool
Amount = Annotated[float | str, PlainValidator(as_amount, json_schema_input_type=float | str)]
Formula = Annotated[Text, AfterValidator(_formula)]
Cell = Annotated[str | int | float | bool, PlainValidator(_cell, json_schema_input_type=str | float | bool)]
Names = Annotated[
    tuple[Text, ...],
    BeforeValidator(_names),
    AfterValidator(_distinct),
    _in_editors(_TEXT, {"type": "array", "items": _TEXT, "uniqueItems": True}),
]
Variable = Annotated[Text, AfterValidator(_variable), _in_editors(_TEXT | {"pattern": f"^{_VARIABLE}$"})]
Location = Annotated[Text, BeforeValidator(check_location)]
Encoding = Annotated[Text, AfterValidator(_encoding)]
Day = Annotated[datetime.date, BeforeValidator(_day), _in_editors(_DATE)]
Zone = Annotated[Text, AfterValidator(_zone)]
Span = Annotated[Text, AfterValidator(span_in(CALENDAR_UNITS, 1)), _in_editors(_SPAN)]
Delay = Annotated[Text, AfterValidator(span_in(CALENDAR_UNITS, 0)), _in_editors(_SPAN)]


def cell_text(value: str | int | float | bool) -> str:
    """A config value as it would stand in a file."""
    return str(value).lower() if isinstance(value, bool) else str(value)
