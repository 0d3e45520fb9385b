"""A gate's settings, and the checks that need nothing outside them."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from evalsteps.config.fields import Cell, Flag, Names, Number, Section, Span, Text, cell_text
from evalsteps.result.doubts import DoubtCode
from evalsteps.support.words import slice_name, suggestion

CHOOSE_BY = "choose_by"  # the name of the gate that a run with candidates adds
Other = Literal["champion", "naive", "previous", "reference", "overall", "best"]


def _versus(value: Any) -> Any:
    if isinstance(value, Mapping) and value:
        if all(isinstance(key, str) and isinstance(cell, str | int | float) for key, cell in value.items()):
            return dict(value)
    elif isinstance(value, str) and value in get_args(Other):
        return value
    hint = f" {suggestion(value, get_args(Other))}" if isinstance(value, str) else ""
    raise ValueError(f'must be a slice, such as {{ region = "north" }}, or one of {", ".join(get_args(Other))}.{hint}')


def _codes(value: Any) -> Any:
    codes = [value] if isinstance(value, str) else value
    for code in codes if isinstance(codes, list | tuple) else ():
        if code not in get_args(DoubtCode):
            raise ValueError(f"{code!r} is not the code of a doubt. {suggestion(str(code), get_args(DoubtCode))}")
    return codes


_Side = Other | dict[str, str | int | float | bool]
Versus = Annotated[_Side, PlainValidator(_versus, json_schema_input_type=_Side)]


class Limits(NamedTuple):
    """The least and the most that the judged value may be."""

    least: float
    most: float


class Gate(Section):
    metric: Text
    """What is judged. `evalsteps metrics` lists the built-in ones."""
    name: Text | None = None
    """The gate's identity in the history and in alerts. It replaces a base's gate of that name."""
    min: Number | None = None
    """The lowest value that passes."""
    max: Number | None = None
    """The highest value that passes."""
    severity: Literal["fail", "warn"] = "fail"
    """Whether a breach fails the run, or only warns."""
    by: Names = ()
    """Judge each slice of this column, or of these."""
    where: dict[Text, Cell] = Field(default_factory=dict)
    """Judge one slice: { tier = "pro" }."""
    window: Span | None = None
    """The span that this gate judges, in place of data.window."""
    min_rows: Annotated[int, Field(strict=True, ge=0)] = 30
    """The labelled rows that are needed to judge."""
    baseline: Text | None = None
    """For savings against one baseline, and not the cheapest."""
    judge: Literal["estimate", "pessimistic", "optimistic", "sequential"] = "estimate"
    """What must clear the limit: the estimate, the whole interval, a part of it, or the run of periods."""
    confidence: Annotated[Number, Field(gt=0, lt=1)] = 0.95
    """That of the two-sided interval. If sequential, the chance of no false alarm in 52 periods."""
    versus: Versus | None = None
    """What to compare with. For a gap, it may be a slice: { region = "north" }."""
    worse_by_at_most: Annotated[Number, Field(ge=0)] | None = None
    """With versus: how much worse still passes."""
    better_by_at_least: Annotated[Number, Field(ge=0)] | None = None
    """With versus: how much better it must be."""
    relative: Flag = False
    """Take the difference as a share of the other side's absolute value."""
    accept: Annotated[tuple[DoubtCode, ...], BeforeValidator(_codes)] | None = None
    """The codes of doubts despite which the gate is judged."""

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        margins = [key for key in ("worse_by_at_most", "better_by_at_least") if getattr(self, key) is not None]
        if self.versus is None and (margins or self.relative):
            raise ValueError(f"{(margins or ['relative'])[0]} needs versus, to say what to compare with")
        if len(margins) > 1:
            raise ValueError("give worse_by_at_most or better_by_at_least, not both")
        if not margins and self.min is None and self.max is None:
            raise ValueError("has no limit; give min or max (with versus: worse_by_at_most or better_by_at_least)")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g})")
        if shared := set(self.by) & set(self.where):
            raise ValueError(f"{shared.pop()!r} is in both by and where")
        return self

    @model_validator(mode="after")
    def _has_slices_to_compare(self) -> Self:
        if self.versus == "best" and not self.by:
            raise ValueError('versus = "best" needs by, the column whose slices are compared')
        if self.versus == "overall" and not (self.by or self.where):
            raise ValueError('versus = "overall" needs by or where, to say which rows are held against all')
        if unsliced := [column for column in self.named_slice if column not in (*self.by, *self.where)]:
            raise ValueError(f"versus names a slice of {unsliced[0]!r}, so by or where must name that column too")
        return self

    @property
    def named_slice(self) -> dict[str, str]:
        """The slice that `versus` names, if it does."""
        named = self.versus if isinstance(self.versus, dict) else {}
        return {column: cell_text(value) for column, value in named.items()}

    @property
    def is_gap(self) -> bool:
        """Whether slices are held against other rows of the same run."""
        return bool(self.named_slice) or self.versus in ("overall", "best")

    @property
    def versus_in_words(self) -> str | None:
        return slice_name(self.named_slice) if isinstance(self.versus, dict) else self.versus

    @property
    def states_min_rows(self) -> bool:
        return "min_rows" in self.model_fields_set

    @property
    def has_margin(self) -> bool:
        return self.worse_by_at_most is not None or self.better_by_at_least is not None

    @property
    def has_limit(self) -> bool:
        """Only a gate that the run adds has none."""
        return self.has_margin or self.min is not None or self.max is not None

    def limits(self, direction: int) -> Limits:
        """`direction` is the metric's: 1 if more is better."""
        if not self.has_margin:
            return Limits(-math.inf if self.min is None else self.min, math.inf if self.max is None else self.max)
        gain = (self.better_by_at_least or 0.0) - (self.worse_by_at_most or 0.0)
        if direction > 0:
            return Limits(gain, math.inf)
        return Limits(-math.inf, 0.0 - gain)  # not -gain, which could be -0

    @property
    def title(self) -> str:
        """The gate's identity: its name, or else its settings in words."""
        if self.name:
            return self.name
        limits = {">=": self.min, "<=": self.max}
        limits |= {"worse by at most": self.worse_by_at_most, "better by at least": self.better_by_at_least}
        parts = [
            self.metric,
            f"vs {self.baseline}" if self.baseline else "",
            f"vs {self.versus_in_words}" if self.versus else "",
            " and ".join(f"{words} {limit:.12g}" for words, limit in limits.items() if limit is not None),
            f"by {', '.join(self.by)}" if self.by else "",
            f"where {', '.join(f'{k} = {cell_text(v)}' for k, v in self.where.items())}" if self.where else "",
            f"over {self.window}" if self.window else "",
        ]
        settings = [
            "relative" if self.relative else "",
            self.judge if self.judge != "estimate" else "",
            f"confidence {self.confidence:g}" if self.confidence != 0.95 else "",
            f"min_rows {self.min_rows}" if self.min_rows > 30 else "",
            "warn" if self.severity == "warn" else "",
        ]
        aside = ", ".join(filter(None, settings))
        return " ".join(filter(None, [*parts, f"({aside})" if aside else ""]))
