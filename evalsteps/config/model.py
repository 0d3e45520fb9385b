"""A model's settings: its columns, and how they become decisions."""

import math
from collections.abc import Iterable, Mapping, Set
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, PlainValidator, PrivateAttr, WithJsonSchema, model_validator

from evalsteps.config.fields import Cell, Section, Share, Text, cell_text
from evalsteps.config.plain import plain
from evalsteps.support.words import figure

CHEAPEST = "cheapest"
_RATES = ("recall", "precision", "fpr")
_TARGETS = 'a number, "cheapest", or one of { recall = 0.8 }, { precision = 0.5 } and { fpr = 0.01 }'


class Target(NamedTuple):
    """What a threshold is to reach on the reference."""

    kind: str  # "recall", "precision", "fpr" or "cheapest"
    level: float = math.nan

    def __str__(self) -> str:
        if self.kind == CHEAPEST:
            return "the least cost"
        return f"{'an' if self.kind == 'fpr' else 'a'} {self.kind} of {figure(self.level, digits=12)}"


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e308


def _threshold(value: Any) -> float | str | dict[str, float]:
    if _is_number(value):
        return float(value)
    if value == CHEAPEST:
        return CHEAPEST
    if not (isinstance(value, Mapping) and len(value) == 1 and set(value) <= set(_RATES)):
        raise ValueError(f"must be {_TARGETS}" + ("; write a number without quotes" if isinstance(value, str) else ""))
    ((kind, level),) = value.items()
    least, most = ("at least 0", "below 1") if kind == "fpr" else ("above 0", "at most 1")
    if not (_is_number(level) and 0 <= level <= 1 and level != (kind == "fpr")):
        raise ValueError(f"{kind} must be a number {least} and {most}; write 80% as 0.8")
    return {kind: float(level)}


def _quantiles(value: Any) -> Any:
    """TOML reads `0.1 = "low"`, without quotes around the key, as a table named 0."""
    if not isinstance(value, Mapping):
        return value
    unquoted = value["0"] if isinstance(value.get("0"), Mapping) else {}
    stated = [(key, column) for key, column in value.items() if column is not unquoted]
    stated += [(f"0.{digits}", column) for digits, column in unquoted.items()]
    found = {}
    for key, column in stated:
        if not (key.isascii() and key.replace(".", "", 1).isdigit() and 0 < round(float(key), 12) < 1):
            raise ValueError(f'{key!r} is no quantile between 0 and 1; write 90% as "0.9"')
        found[f"{float(key):.12f}".rstrip("0")] = column  # np.linspace gives 0.30000000000000004
    if len(found) < len(stated):
        raise ValueError("names a quantile twice")
    return dict(sorted(found.items(), key=lambda pair: float(pair[0])))


_Stated = float | Literal["cheapest"] | dict[Literal["recall", "precision", "fpr"], Share]
Threshold = Annotated[float | str | dict[str, float], PlainValidator(_threshold, json_schema_input_type=_Stated)]
_COLUMN = {"type": "string", "minLength": 1}
_COLUMNS = {"type": "object", "additionalProperties": _COLUMN}
Scores = Annotated[dict[Text, Text], WithJsonSchema({"anyOf": [_COLUMN, _COLUMNS]})]
Quantiles = Annotated[
    dict[Text, Text],
    BeforeValidator(_quantiles),
    WithJsonSchema({"type": "object", "additionalProperties": {"anyOf": [_COLUMN, _COLUMNS]}}),
]


class Model(Section):
    """A model's outputs, and how they become decisions."""

    score: Text | None = None
    """The column with the probability of the positive class."""
    score_kind: Literal["probability", "rank", "uplift"] = "probability"
    """A rank may be any finite number. An uplift is the expected effect of the offer."""
    threshold: Threshold | None = None
    """A score at or above it is positive. By default 0.5. Or a target: "cheapest", { recall = 0.8 }."""
    version: Text | None = None
    """The column that says which version of the model scored each row. Each is judged by itself."""
    top: Share | None = None
    """Instead of a threshold: treat this share of all rows."""
    policy: Literal["expected_cost"] | None = None
    """Instead of a threshold: treat a row where that is cheaper in expectation."""
    prediction: Text | None = None
    """A column of decisions or classes. In a regression, the predicted number."""
    scores: Scores | None = None
    """Multiclass: the column with each class's probability, or one matrix with `classes`."""
    classes: tuple[Cell, ...] | None = None
    """The classes of a matrix of scores, in the order of its columns."""
    quantiles: Quantiles | None = None
    """Regression: the column with each quantile's forecast, { "0.1" = "low", "0.9" = "high" }."""

    _section: str | None = PrivateAttr(default=None)

    @model_validator(mode="before")
    @classmethod
    def _in_full(cls, settings: Any) -> Any:
        """A matrix becomes a column for each class, and the median stands in for a missing prediction."""
        if not isinstance(settings, Mapping):
            return settings
        settings = plain(settings)
        matrix, classes = settings.get("scores"), settings.get("classes")
        if isinstance(matrix, str):
            if isinstance(classes, str | Mapping | Set) or not isinstance(classes, Iterable):
                raise ValueError("a matrix of scores needs classes, a list of its columns' classes in their order")
            classes = settings["classes"] = plain(list(classes))
            settings["scores"] = {cell_text(name): f"{matrix}[{at}]" for at, name in enumerate(classes)}
        quantiles = settings.get("quantiles")
        if isinstance(quantiles, Mapping) and settings.get("prediction") is None:
            settings["prediction"] = _quantiles(quantiles).get("0.5")
        return settings

    @model_validator(mode="after")
    def _one_way_to_decide(self) -> Self:
        chosen = [key for key in ("threshold", "top", "policy", "prediction") if getattr(self, key) is not None]
        if len(chosen) > 1:
            raise ValueError(f"{' and '.join(chosen)} both say how to decide; keep one")
        if self.scores is not None and set(chosen) - {"prediction"}:
            raise ValueError(f"{chosen[0]} is for a binary task; among several classes the highest score is predicted")
        if self.score is None and (self.score_kind != "probability" or set(chosen) - {"prediction"}):
            raise ValueError(f"{'score_kind' if self.score_kind != 'probability' else chosen[0]} needs a score")
        if self.score_kind == "probability" and isinstance(self.threshold, float) and not 0 <= self.threshold <= 1:
            raise ValueError(
                f"threshold is {self.threshold:g}, but probabilities lie between 0 and 1; for other scores set "
                'score_kind = "rank"'
            )
        if self.policy and self.score_kind == "rank":
            raise ValueError('expected_cost needs probabilities, and score_kind is "rank"')
        if self.target and self.score_kind == "uplift":
            raise ValueError("labels cannot show which threshold suits an uplift score; give a number")
        return self

    @model_validator(mode="after")
    def _has_columns_of_its_own(self) -> Self:
        if self.scores is not None and len(set(self.scores.values())) < max(2, len(self.scores)):
            raise ValueError("scores needs two or more classes, each with a column of its own")
        if self.classes is not None and list(map(cell_text, self.classes)) != list(self.scores or ()):
            raise ValueError("classes goes with a matrix of scores, and names each of its classes once")
        if self.quantiles is not None and len(set(self.quantiles.values())) < max(1, len(self.quantiles)):
            raise ValueError("quantiles needs a column of its own for each quantile")
        return self

    def under(self, section: str) -> Self:
        """A copy that goes by this section of the config, whichever name it is measured under."""
        copy = self.model_copy()
        copy._section = section
        return copy

    def section(self, name: str) -> str:
        """Where the config has the model that is measured under this name. A candidate is measured as "model"."""
        return self._section or name

    @property
    def columns(self) -> list[str]:
        named = (self.score, self.prediction, *(self.scores or {}).values(), *(self.quantiles or {}).values())
        return [name for name in named if name]

    @property
    def band(self) -> tuple[str, str] | None:
        """The outer quantiles, where there are two."""
        shares = list(self.quantiles or ())
        return (shares[0], shares[-1]) if len(shares) > 1 else None

    @property
    def scores_alone(self) -> Self:
        """The model without its way of deciding."""
        return self.model_copy(update=dict.fromkeys(("threshold", "top", "policy", "prediction", "version")))

    @property
    def target(self) -> Target | None:
        if isinstance(self.threshold, dict):
            return Target(*next(iter(self.threshold.items())))
        return Target(CHEAPEST) if self.threshold == CHEAPEST else None

    @property
    def cut(self) -> float | None:
        """The threshold that decides, if one does. It is NaN while a target's has yet to be found."""
        if self.score is None or (self.prediction, self.top, self.policy) != (None, None, None):
            return None
        if self.threshold is None:
            return None if self.score_kind == "uplift" else 0.5
        return self.threshold if isinstance(self.threshold, float) else math.nan
