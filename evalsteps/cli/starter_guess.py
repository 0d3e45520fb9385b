"""Guesses for `evalsteps init`: the task, and each column's role, from names and values."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from evalsteps.cli.starter_columns import Column
from evalsteps.support.bad_data import bad_data
from evalsteps.support.spellings import LabelRule
from evalsteps.support.words import listing

MOST_SLICES = 3
MOST_SLICE_VALUES = 12
# Words in a column's name. A single letter counts only as the whole name.
_LABEL = (
    r"^y$|\b(label|target|truth|true|actual|obs|observed|outcome|class|churn(ed)?|fraud|default(ed)?|left|exited)\b"
)
_SCORE = r"^[ps]$|\b(score|prob|proba|probability|propensity|risk|likelihood)\b"
_PREDICTION = r"^(p|yhat)$|\b(pred|prediction|predicted|hat|estimate|forecast|fitted|decision)\b"
_OLDER = r"\b(champion|old|previous|last|baseline|prod|current)\b"
_COSTS = {
    "tp": r"\b(tp|true positives?)\b",
    "fp": r"\b(fp|false positives?)\b",
    "fn": r"\b(fn|false negatives?)\b",
    "tn": r"\b(tn|true negatives?)\b",
}
_VALUE = r"\b(clv|ltv|value|revenue|fees?|charges?|mrr|arr|margin)\b"
_ID = r"\b(id|uuid|key|customer|user|account)\b"
_YES = ("1", "true", "t", "yes", "y", "positive", "pos", "churn", "churned", "left", "fraud", "default", "bad", "spam")
_NO = ("0", "false", "no")


@dataclass(frozen=True)
class Guess:
    """The settings of a config. Those after `label` name columns or classes."""

    task: str
    label: Column | None
    prediction: str | None = None
    score: str | None = None
    scores: Mapping[str, str] = field(default_factory=dict)  # by class
    ranks_only: bool = False  # the score is no probability
    positive: str | None = None
    champion: str | None = None  # its score
    costs: Mapping[str, str] = field(default_factory=dict)  # by cell
    value: str | None = None  # what a customer may be worth
    id: str | None = None
    slices: tuple[str, ...] = ()
    label_coverage: float = 1.0


def guess_roles(columns: list[Column]) -> Guess:
    prediction = _best(
        [each for each in columns if each.is_named(_PREDICTION) and not each.is_probability],
        _is_current,
    )
    candidates = [each for each in columns if _may_be_label(each)]
    has_binary_label = any(each.is_named(_LABEL) and len(each.values) == 2 for each in candidates)
    predicts_amount = prediction is not None and prediction.is_continuous and not has_binary_label
    if prediction is not None and predicts_amount:
        label = _amount_label(candidates, prediction)
    else:
        label = _class_label(candidates, prediction)
    rest = [each for each in columns if each is not label]
    guess = None if label is None else _task_and_outputs(label, rest, prediction, predicts_amount)
    if guess is None and not (label and label.is_named(_LABEL)) and (unlabelled := guess_without_label(columns)):
        return unlabelled
    if guess is None:
        names = listing((each.name for each in columns), 30)
        raise bad_data(f"found no label with a score or a prediction among {names}", code="nothing_to_evaluate")
    return _with_id_and_slices(_with_champion_and_money(guess, rest) if guess.task == "binary" else guess, rest)


def _with_champion_and_money(guess: Guess, rest: list[Column]) -> Guess:
    is_taken = (guess.score, guess.prediction)
    amounts = [each for each in rest if each.numbers is not None and each.name not in is_taken]
    complete = [each for each in amounts if not each.text.null_count()]
    # A bare "last" or "current" is as likely a feature, such as last_month_usage.
    older = [each for each in complete if each.is_probability and each.is_named(_OLDER)]
    champion = _best(each for each in older if _is_output(each) or each.is_named(r"\b(champion|model)\b"))
    costs = {}
    for cell, pattern in _COSTS.items():
        if column := _best(each for each in complete if each.is_named(pattern) and each.is_named(r"\b(c|costs?)\b")):
            costs[cell] = column.name
    value = _best(each for each in complete if each.is_named(_VALUE))
    return replace(
        guess,
        champion=champion.name if champion and guess.score and not guess.ranks_only else None,
        costs=costs,
        value=value.name if value else None,
    )


def is_label_in_doubt(guess: Guess) -> bool:
    """It was taken for its values alone, and may be any feature."""
    return guess.label is not None and not guess.label.is_named(_LABEL)


def guess_without_label(columns: list[Column]) -> Guess | None:
    """With no label to hold them against, outputs are known by their names alone. None if there is no such name."""
    outputs = [each for each in columns if _is_output(each)]
    prediction = _best(
        [each for each in outputs if each.is_named(_PREDICTION) and not each.is_probability], _is_current
    )
    scored = [each for each in outputs if each.is_probability or (each.is_named(_SCORE) and each.is_continuous)]
    score = _best(scored, lambda each: each.is_probability, _is_current)
    if prediction and prediction.is_continuous:
        guess = Guess("regression", None, prediction.name)
    elif prediction and _is_binary(prediction):
        guess = _binary(prediction, outputs, prediction.name, {}) or Guess("binary", None, prediction.name)
    elif prediction and prediction.values:
        guess = Guess("multiclass", None, prediction.name)
    elif score:
        guess = Guess("binary", None, score=score.name, ranks_only=not score.is_probability)
    else:
        return None
    return _with_id_and_slices(replace(guess, label=None), columns)


def _with_id_and_slices(guess: Guess, rest: list[Column]) -> Guess:
    # A class's name is left alone too: in the config it would stand both as a key of scores and as a column.
    taken = {
        guess.prediction,
        guess.score,
        guess.champion,
        *guess.costs.values(),
        *guess.scores,
        *guess.scores.values(),
    }
    free = [each for each in rest if each.name not in taken]
    return replace(guess, id=_id(free), slices=_slices(free))


def _best(columns: Iterable[Column], *preferences: Callable[[Column], bool]) -> Column | None:
    """Each preference breaks the ties of the one before. The leftmost column wins the last tie."""
    return max(columns, key=lambda column: [prefers(column) for prefers in preferences], default=None)


def _is_output(column: Column) -> bool:
    return column.is_named(_PREDICTION) or column.is_named(_SCORE)


def _is_current(column: Column) -> bool:
    return not column.is_named(_OLDER)


def _may_be_label(column: Column) -> bool:
    is_id = column.is_named(_ID) and not column.values
    return not is_id and not _is_output(column)


def _share_a_value(column: Column, prediction: Column | None) -> bool:
    return prediction is not None and not set(prediction.values).isdisjoint(column.values)


def _class_label(candidates: list[Column], prediction: Column | None) -> Column | None:
    return _best(
        [each for each in candidates if each.values or each.is_named(_LABEL)],
        lambda each: each.is_named(_LABEL),
        lambda each: _share_a_value(each, prediction),
        lambda each: len(each.values) == 2,
    )


def _amount_label(candidates: list[Column], prediction: Column) -> Column | None:
    def distance(column: Column) -> float:
        if prediction.numbers is None or column.numbers is None:
            return math.inf
        return float((column.numbers - prediction.numbers).abs().fill_null(0).sum())

    nearest = min(map(distance, candidates), default=math.inf)
    return _best(
        [each for each in candidates if each.numbers is not None],
        lambda each: each.is_named(_LABEL),
        lambda each: _share_a_value(each, prediction),
        lambda each: distance(each) <= nearest,
    )


def _task_and_outputs(
    label: Column, rest: list[Column], prediction: Column | None, predicts_amount: bool
) -> Guess | None:
    """None if no column looks like a model's output for this label."""
    if predicts_amount or label.is_continuous:
        prediction = prediction or _best(each for each in rest if each.numbers is not None and _is_output(each))
        return Guess("regression", label, prediction.name) if prediction else None
    predicted_class = None
    if prediction and prediction.values and not prediction.is_continuous:
        predicted_class = prediction.name
    by_class = _probabilities_by_class(label, rest)
    if _is_binary(label):
        return _binary(label, rest, predicted_class, by_class)
    scores = {}
    if len(by_class) == len(label.values) > 1:
        scores = {value: column.name for value, column in by_class.items()}
    return Guess("multiclass", label, predicted_class, scores=scores) if predicted_class or scores else None


def _is_binary(label: Column) -> bool:
    if len(label.values) == 1:
        return LabelRule().key(label.values[0]) in (*_YES, *_NO)
    return len(label.values) == 2


def _probabilities_by_class(label: Column, columns: list[Column]) -> dict[str, Column]:
    """Those whose name ends in a class, as p_cat does."""
    probabilities = [each for each in columns if each.is_probability]
    by_class = {}
    for value in label.values:
        last_word = re.compile(rf"(^|[\W_]){re.escape(value.casefold())}$")
        if column := _best(each for each in probabilities if last_word.search(each.name.casefold())):
            by_class[value] = column
    return by_class


def _binary(label: Column, rest: list[Column], prediction: str | None, by_class: Mapping[str, Column]) -> Guess | None:
    # A word for yes, or else a class that has a column of probabilities, or else the rarer class.
    likely_positives = [value for value in label.values if LabelRule().key(value) in _YES]
    positive = [*likely_positives, *by_class, label.values[-1]][0]
    score = by_class.get(positive) or _best(
        [each for each in rest if each.is_probability or (each.is_named(_SCORE) and each.is_continuous)],
        _is_output,
        lambda each: each.is_probability,
        _is_current,
    )
    guess = Guess("binary", label, prediction, positive=None if label.is_flag else positive)
    # Beside a prediction, a column from 0 to 1 may be any feature, so its name has to say that it is a score.
    if score and (not prediction or score.is_named(_SCORE) or by_class):
        return replace(guess, score=score.name, ranks_only=not score.is_probability)
    return guess if prediction else None


def _id(columns: list[Column]) -> str | None:
    candidates = [each for each in columns if each.is_unique and (each.is_named(_ID) or each.numbers is None)]
    best = _best(candidates, lambda each: each.is_named(_ID))
    return best.name if best else None


def _slices(columns: list[Column]) -> tuple[str, ...]:
    def has_groups(column: Column) -> bool:
        return 2 <= len(column.values) <= min(MOST_SLICE_VALUES, len(column.text) // 2)

    candidates = [each for each in columns if has_groups(each) and not _is_output(each) and not each.is_continuous]
    text_first = sorted(candidates, key=lambda each: each.numbers is not None)
    return tuple(each.name for each in text_first[:MOST_SLICES])
