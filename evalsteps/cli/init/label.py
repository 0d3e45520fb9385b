"""Which column is the label. Each candidate gives a reading of the file, and where two readings fit, the user is asked.

A wrong label is how a bad model passes: its own answer fits it perfectly, and so does a feature that it leans on.
"""

from collections.abc import Sequence
from dataclasses import replace

from evalsteps.cli.init import names
from evalsteps.cli.init.columns import Column, Sheet, words_in
from evalsteps.cli.init.guess import Guess
from evalsteps.cli.init.outputs import is_binary, is_output, reading_for, reading_without_label, says_yes_or_no
from evalsteps.support.words import listing

_AN_ECHO = 0.8  # a correlation


def best_reading(sheet: Sheet) -> Guess:
    columns = sheet.columns
    candidates = [each for each in columns if _may_be_label(each)]
    readings = [guess for label in candidates if (guess := reading_for(label, _but(label, columns)))]
    fitting = sorted(filter(_is_believable, readings), key=_plausibility, reverse=True)
    if not fitting:
        return _without_label([*columns, *sheet.empty], candidates, readings)
    best = fitting[0]
    others = [each for each in readings if each is not best and not _has_same_label(each, best)]
    if _is_settled(best, others):
        return best
    others.sort(key=lambda each: (_is_named(each), _plausibility(each)), reverse=True)
    others = [each for each in others if _is_named(each) or each.task == best.task]
    choices = f"or {listing(map(_label_of, others), 4)}" if others else "or a feature that the model leans on"
    return best.asking(f"is the label {listing([_label_of(best)])}, {choices}? Set label under [data]")


def _is_settled(best: Guess, others: Sequence[Guess]) -> bool:
    """A good fit alone settles nothing: a useless model may be calibrated to a feature that it leans on."""
    others = [each for each in others if not each.is_own_answer]
    named, fit = [each for each in others if _is_named(each)], best.fit
    if _is_surely_named(best) and not any(map(_is_surely_named, others)):
        return fit.is_calibrated or not any(each.fit.is_calibrated for each in others if not _may_be_echoed(each))
    if any(_is_surely_named(each) or each.fit.is_calibrated for each in others):
        return False
    if fit.is_calibrated:
        return not any(each.task == best.task for each in others)
    is_harmless = _is_named(best) and not named and not fit.is_related  # its gates will fail
    return is_harmless or _alone_has_the_predicted_classes(best, others)


def _may_be_echoed(guess: Guess) -> bool:
    """A forecast often repeats last period's value, and a score may repeat a flag."""
    return guess.task == "regression" or guess.fit.correlation > _AN_ECHO


def _alone_has_the_predicted_classes(best: Guess, others: Sequence[Guess]) -> bool:
    """Any flag has the classes 0 and 1, or yes and no, but hardly a feature has "cat" and "dog"."""
    assert best.label
    has_own_words = best.label.numbers is None and not says_yes_or_no(best.label)
    return has_own_words and bool(best.prediction) and not any(each.prediction for each in others)


def _without_label(columns: list[Column], candidates: list[Column], readings: Sequence[Guess]) -> Guess:
    named = [each for each in candidates if each.is_named(names.LABEL)]
    guess = reading_without_label([each for each in columns if each.text.count()])
    if guess is None and not readings:
        return Guess(_task_of(named[0] if named else None), named[0] if named else None)
    # A column that follows from a probability for each class still says what the classes are.
    of_classes = next((replace(each, label=None) for each in readings if each.is_own_answer and each.scores), None)
    guess = of_classes or guess or Guess(readings[0].task, None)
    if answers := [_label_of(each) for each in readings if each.is_own_answer]:
        guess = guess.asking(
            f"{listing(answers)} follows from the model's outputs in every row. Is it the model's own answer?"
        )
    # A column that the outputs do not fit is a feature, or else the label of a useless model.
    unfit = [_label_of(each) for each in readings if each.task == guess.task]
    rest = [each.name for each in columns if not (is_output(each) or _is_id_or_date(each))]
    if possible := list(dict.fromkeys([*(each.name for each in named), *unfit, *rest])):
        return guess.asking(f"no label was found. If it is among {listing(possible, 6)}, set label under [data]")
    return guess


def _is_id_or_date(column: Column) -> bool:
    return (column.is_unique and not column.has_fractions) or column.days is not None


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
    return guess.label is not None and (guess.label.is_named(names.LABEL) or _is_surely_named(guess))


def _is_surely_named(guess: Guess) -> bool:
    """By a name that only labels have, or by the output's: `price` beside `predicted_price`."""
    assert guess.label
    outputs = {
        frozenset(words_in(name).split()) - set(names.OUTPUT_WORDS) for name in (guess.prediction, guess.score) if name
    }
    return guess.label.is_named(names.ONLY_A_LABEL) or frozenset(guess.label.words.split()) in outputs


def _is_believable(guess: Guess) -> bool:
    """A column with a label's name is believed whatever the fit: it may be the model that is bad."""
    if guess.is_own_answer:
        return False
    if _is_named(guess):
        return True
    return guess.fit.skill > 0 if guess.task == "regression" else not guess.fit.is_plainly_unrelated


def _plausibility(guess: Guess) -> tuple[bool, bool, bool, float]:
    return _is_surely_named(guess), guess.fit.is_calibrated, _is_named(guess), guess.fit.skill


def _task_of(label: Column | None) -> str:
    if label is None or is_binary(label):
        return "binary"
    return "regression" if label.is_continuous else "multiclass"


def _may_be_label(column: Column) -> bool:
    is_id = column.is_named(names.ID) and not column.values
    return not is_id and not is_output(column) and (bool(column.values) or column.numbers is not None)
