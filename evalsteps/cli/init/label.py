"""Which column is the label. Each candidate gives a reading of the file, and where two readings fit, the user is asked.

A wrong label is how a bad model passes: its own answer fits it perfectly, and so does a feature that it leans on.
"""

from collections.abc import Sequence

from evalsteps.cli.init import names
from evalsteps.cli.init.columns import Column
from evalsteps.cli.init.guess import Guess
from evalsteps.cli.init.outputs import is_binary, is_output, reading_for, reading_without_label, says_yes_or_no
from evalsteps.support.words import listing


def best_reading(columns: list[Column]) -> Guess:
    candidates = [each for each in columns if _may_be_label(each)]
    readings = [guess for label in candidates if (guess := reading_for(label, _but(label, columns)))]
    fitting = sorted(filter(_is_believable, readings), key=_plausibility, reverse=True)
    if not fitting:
        return _without_label(columns, candidates, readings)
    best = fitting[0]
    others = [each for each in readings if each is not best and not _has_same_label(each, best)]
    if _is_settled(best, others):
        return best
    others.sort(key=lambda each: (_is_named(each), _plausibility(each)), reverse=True)
    others = [each for each in others if _is_named(each) or each.task == best.task]
    choices = f"or {listing(map(_label_of, others), 4)}" if others else "or a feature that the model leans on"
    return best.asking(f"is the label {listing([_label_of(best)])}, {choices}? Set label under [data]")


def _is_settled(best: Guess, others: Sequence[Guess]) -> bool:
    """Outputs are calibrated to their label, and to no feature. Failing that, it takes the only name of a label."""
    others = [each for each in others if not each.is_own_answer]
    named = [each for each in others if _is_named(each)]
    if best.fit.is_calibrated and _is_named(best):
        return not any(each.fit.is_calibrated for each in named)
    if named or any(each.fit.is_calibrated for each in others):
        return False
    return best.fit.is_calibrated or _is_named(best) or _alone_has_the_predicted_classes(best, others)


def _alone_has_the_predicted_classes(best: Guess, others: Sequence[Guess]) -> bool:
    """Any flag has the classes 0 and 1, or yes and no, but hardly a feature has "cat" and "dog"."""
    assert best.label
    has_own_words = best.label.numbers is None and not says_yes_or_no(best.label)
    return has_own_words and bool(best.prediction) and not any(each.prediction for each in others)


def _without_label(columns: list[Column], candidates: list[Column], readings: Sequence[Guess]) -> Guess:
    named = [each for each in candidates if each.is_named(names.LABEL)]
    guess = reading_without_label(columns)
    if guess is None and not readings:
        return Guess(_task_of(named[0] if named else None), named[0] if named else None)
    guess = guess or Guess(readings[0].task, None)
    # A column that the outputs do not fit is the label of a useless model, or a feature.
    unfit = [_label_of(each) for each in readings if each.task == guess.task and not each.is_own_answer]
    if answers := [_label_of(each) for each in readings if each.is_own_answer]:
        others = f", and may the label be {listing(unfit, 4)}" if unfit else ""
        return guess.asking(
            f"{listing(answers)} follows from the model's outputs in every row. Is it the model's own answer{others}? "
            "If it is the label, set label under [data]"
        )
    if possible := list(dict.fromkeys([*(each.name for each in named), *unfit])):
        return guess.asking(
            f"the model's outputs fit no column. If the label is among {listing(possible, 4)}, set label under [data]"
        )
    return guess


def _but(label: Column, columns: list[Column]) -> list[Column]:
    return [each for each in columns if each is not label]


def _label_of(guess: Guess) -> str:
    assert guess.label
    return guess.label.name


def _has_same_label(guess: Guess, other: Guess) -> bool:
    """Such as Churn and churn_flag, which say the same in other words."""
    assert guess.label and other.label
    pairs = guess.label.text.to_frame("a").with_columns(b=other.label.text).n_unique()
    return bool(guess.label.values) and pairs == guess.label.text.n_unique() == other.label.text.n_unique()


def _is_named(guess: Guess) -> bool:
    return guess.label is not None and guess.label.is_named(names.LABEL)


def _is_believable(guess: Guess) -> bool:
    """A column with a label's name is believed whatever the fit: it may be the model that is bad."""
    if guess.is_own_answer:
        return False
    if _is_named(guess):
        return True
    return guess.fit.skill > 0 if guess.task == "regression" else not guess.fit.is_plainly_unrelated


def _plausibility(guess: Guess) -> tuple[bool, bool, bool, float]:
    is_named, fit = _is_named(guess), guess.fit
    return is_named and fit.is_related and fit.skill > 0, fit.is_calibrated, is_named, fit.skill


def _task_of(label: Column | None) -> str:
    if label is None or is_binary(label):
        return "binary"
    return "regression" if label.is_continuous else "multiclass"


def _may_be_label(column: Column) -> bool:
    is_id = column.is_named(names.ID) and not column.values
    return not is_id and not is_output(column) and (bool(column.values) or column.numbers is not None)
