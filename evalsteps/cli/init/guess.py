"""Guesses for `evalsteps init`: the task, and each column's role, from names and values."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from evalsteps.cli.init.columns import Column
from evalsteps.cli.init.fit import LabelFit, fit_of
from evalsteps.support.spellings import LabelRule

MOST_SLICES = 3
MOST_SLICE_VALUES = 12
# Words in a column's name. A single letter counts only as the whole name.
_LABEL = (
    r"^y$|\b(label|target|truth|true|actual|obs|observed|outcome|class|churn(ed)?|fraud|default(ed)?|left|exited|gt)\b"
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
    fit: LabelFit = field(default_factory=LabelFit)
    other_labels: tuple[str, ...] = ()  # columns that the outputs fit less well

    @property
    def has_outputs(self) -> bool:
        return bool(self.prediction or self.score or self.scores)


def guess_roles(columns: list[Column]) -> Guess:
    prediction = _best(
        [each for each in columns if each.is_named(_PREDICTION) and not each.is_probability],
        _is_current,
    )
    candidates = [each for each in columns if _may_be_label(each)]
    guesses = [guess for label in candidates if (guess := _guess_for(label, columns, prediction))]
    guesses = sorted(filter(_is_believable, guesses), key=_plausibility, reverse=True)
    if not guesses:
        named = _best(each for each in candidates if each.is_named(_LABEL))
        unlabelled = _without_label(columns)
        return unlabelled or _with_id_and_slices(Guess(_task_of(named), named), _but(named, columns))
    others = tuple(each.label.name for each in guesses[1:] if each.label and each.task == guesses[0].task)
    guess = replace(guesses[0], other_labels=others)
    rest = _but(guess.label, columns)
    return _with_id_and_slices(_with_champion_and_money(guess, rest) if guess.task == "binary" else guess, rest)


def _but(label: Column | None, columns: list[Column]) -> list[Column]:
    return [each for each in columns if each is not label]


def _has_labels_name(guess: Guess) -> bool:
    return guess.label is not None and guess.label.is_named(_LABEL)


def _is_believable(guess: Guess) -> bool:
    """A column with a label's name is believed whatever the fit: it may be the model that is bad."""
    if _has_labels_name(guess):
        return True
    if guess.task == "regression":
        return guess.fit.skill > 0
    return not guess.fit.is_plainly_unrelated


def _plausibility(guess: Guess) -> tuple[bool, bool, bool, float]:
    is_named, fit = _has_labels_name(guess), guess.fit
    return is_named and fit.is_related and fit.skill > 0, fit.is_calibrated, is_named, fit.skill


def _task_of(label: Column | None) -> str:
    if label is None or _is_binary(label):
        return "binary"
    return "regression" if label.is_continuous else "multiclass"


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


def _without_label(columns: list[Column]) -> Guess | None:
    """With no label to hold them against, outputs are known by their names alone. None if there is no such name."""
    outputs = [each for each in columns if _is_output(each)]
    prediction = _best(
        [each for each in outputs if each.is_named(_PREDICTION) and not each.is_probability], _is_current
    )
    scored = [each for each in outputs if each.is_probability or _is_ranking(each)]
    score = _best(scored, lambda each: each.is_probability, _is_current)
    if prediction and prediction.is_continuous:
        guess = Guess("regression", None, prediction.name)
    elif prediction and _is_binary(prediction):
        guess = _binary(prediction, outputs, prediction) or Guess("binary", None, prediction.name)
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


def _best(columns: Iterable[Column], *preferences: Callable[[Column], float]) -> Column | None:
    """Each preference breaks the ties of the one before. The leftmost column wins the last tie."""
    return max(columns, key=lambda column: [prefers(column) for prefers in preferences], default=None)


def _is_output(column: Column) -> bool:
    return column.is_named(_PREDICTION) or column.is_named(_SCORE)


def _is_current(column: Column) -> bool:
    return not column.is_named(_OLDER)


def _may_be_label(column: Column) -> bool:
    is_id = column.is_named(_ID) and not column.values
    return not is_id and not _is_output(column) and (bool(column.values) or column.numbers is not None)


def _is_ranking(column: Column) -> bool:
    """Whether the column is a score on another scale than a probability's, such as a decile or a logit."""
    return column.is_named(_SCORE) and column.numbers is not None and len(column.values) not in (1, 2)


def _guess_for(label: Column, columns: list[Column], prediction: Column | None) -> Guess | None:
    """None if no column looks like a model's output for this label."""
    rest = _but(label, columns)
    if _is_binary(label):
        return _binary(label, rest, prediction)
    if label.is_continuous or (prediction and prediction.is_continuous):
        return _regression(label, rest, prediction)
    return _multiclass(label, rest, prediction) if label.values else None


def _regression(label: Column, rest: list[Column], prediction: Column | None) -> Guess | None:
    output = prediction or _best(each for each in rest if each.numbers is not None and _is_output(each))
    if output is None or output.numbers is None or label.numbers is None:
        return None
    return Guess("regression", label, output.name, fit=fit_of([(label.numbers, output.numbers)], on_one_scale=True))


def _multiclass(label: Column, rest: list[Column], prediction: Column | None) -> Guess | None:
    prediction = _if_of_its_classes(prediction, label)
    by_class = _probabilities_by_class(label, rest)
    if len(by_class) < len(label.values):
        by_class = _probabilities_in_order(label, rest)
    if by_class:
        fit = _fit_of_probabilities(label, by_class)
    elif prediction:
        fit = fit_of([(label.equals(each), prediction.equals(each)) for each in label.values], on_one_scale=False)
    else:
        return None
    scores = {value: column.name for value, column in by_class.items()}
    return Guess("multiclass", label, prediction.name if prediction else None, scores=scores, fit=fit)


def _if_of_its_classes(prediction: Column | None, label: Column) -> Column | None:
    """A prediction that has none of the label's classes is of something else, or in another spelling."""
    if prediction is None or prediction.is_continuous:
        return None
    both_say_yes_or_no = _says_yes_or_no(prediction) and _says_yes_or_no(label)
    shared = set(map(LabelRule().key, prediction.values)) & set(map(LabelRule().key, label.values))
    return prediction if shared or both_say_yes_or_no else None


def _says_yes_or_no(column: Column) -> bool:
    return len(column.values) <= 2 and any(LabelRule().key(value) in _NO for value in column.values)


def _fit_of_probabilities(label: Column, by_class: Mapping[str, Column]) -> LabelFit:
    pairs = [(label.equals(value), column.amounts) for value, column in by_class.items()]
    return fit_of(pairs, on_one_scale=True)


def _is_binary(label: Column) -> bool:
    if len(label.values) == 1:
        return LabelRule().key(label.values[0]) in (*_YES, *_NO)
    return len(label.values) == 2


def _probabilities_by_class(label: Column, columns: list[Column]) -> dict[str, Column]:
    """The columns whose names end in a class, as p_cat does."""
    probabilities = [each for each in columns if each.is_probability]
    by_class = {}
    for value in label.values:
        last_word = re.compile(rf"(^|[\W_]){re.escape(value.casefold())}$")
        if column := _best(each for each in probabilities if last_word.search(each.name.casefold())):
            by_class[value] = column
    return by_class


def _probabilities_in_order(label: Column, columns: list[Column]) -> dict[str, Column]:
    """Neighbours that sum to 1, one for each class. Libraries write them in the order of the sorted classes."""
    classes = sorted(label.values, key=lambda value: (len(value) if value.isdigit() else 0, value))
    probabilities = [each for each in columns if each.is_probability]
    for start in range(len(probabilities) - len(classes) + 1):
        group = probabilities[start : start + len(classes)]
        total = pl.DataFrame([each.amounts.alias(each.name) for each in group]).sum_horizontal()
        if total.is_between(0.98, 1.02).all():
            orders = [group, sorted(group, key=lambda each: each.name)]
            choices = [dict(zip(classes, order, strict=True)) for order in orders]
            return max(choices, key=lambda by_class: _fit_of_probabilities(label, by_class).skill)
    return {}


def _binary(label: Column, rest: list[Column], prediction: Column | None) -> Guess | None:
    by_class = _probabilities_by_class(label, rest) or _probabilities_in_order(label, rest)
    # A word for yes, or else a class that has a column of probabilities, or else the rarer class.
    likely_positives = [value for value in label.values if LabelRule().key(value) in _YES]
    positive = [*likely_positives, *by_class, label.values[-1]][0]
    decision = _if_of_its_classes(prediction, label)
    score = by_class.get(positive) or _best(
        [each for each in rest if each.is_probability or _is_ranking(each) or (each is prediction and not decision)],
        lambda each: each.numbers is not None,
        _is_output,
        lambda each: each.is_probability,
        _is_current,
        lambda each: abs(_fit_of_score(label, positive, each).correlation),
    )
    guess = Guess("binary", label, decision.name if decision else None)
    # Beside a prediction, a column from 0 to 1 may be any feature, so its name has to say that it is a score.
    if score and score.numbers is not None and (not decision or score.is_named(_SCORE) or by_class):
        fit = _fit_of_score(label, positive, score)
        # Where the words do not say which class is the positive one, the scores do.
        if fit.is_related and fit.correlation < 0 and not by_class and not _says_yes_or_no(label):
            positive = next(value for value in label.values if value != positive)
            fit = _fit_of_score(label, positive, score)
        guess = replace(guess, score=score.name, ranks_only=not score.is_probability, fit=fit)
    elif decision:
        flagged = next((value for value in decision.values if LabelRule().key(value) in _YES), positive)
        guess = replace(guess, fit=fit_of([(label.equals(positive), decision.equals(flagged))], on_one_scale=False))
    return replace(guess, positive=None if label.is_flag else positive) if guess.has_outputs else None


def _fit_of_score(label: Column, positive: str, score: Column) -> LabelFit:
    return fit_of([(label.equals(positive), score.amounts)], on_one_scale=score.is_probability)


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
