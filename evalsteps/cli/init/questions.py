"""What a reading of a file leaves open. Each question is a way in which a bad model could pass on a wrong reading."""

from collections.abc import Iterator, Sequence

from evalsteps.cli.init import names
from evalsteps.cli.init.columns import Column, Sheet
from evalsteps.cli.init.fit import FEWEST_ROWS, separation, sum_to_one
from evalsteps.cli.init.guess import Guess
from evalsteps.support.words import listing

_TOO_SHARP, _PERFECT = 0.95, 0.999  # AUCs
_OFTEN_EXACT = 0.3  # a share of the rows


def with_questions(guess: Guess, sheet: Sheet) -> Guess:
    by_name = {each.name: each for each in sheet.columns}
    questions = [*_on_unused_outputs(guess, sheet)]
    if guess.label:
        questions += [*_on_the_fit(guess, guess.label, by_name), *_on_the_outputs_name(guess, guess.label, by_name)]
    for question in questions:
        guess = guess.asking(question)
    return guess


def _others(guess: Guess, columns: Sequence[Column]) -> list[Column]:
    """The columns that have no role, and are not the other class's probability."""
    score = next((each for each in columns if each.name == guess.score), None)
    used = {guess.prediction, guess.score, guess.champion, *guess.scores.values(), *guess.rivals}
    unused = [each for each in columns if each is not guess.label and each.name not in used]
    return [each for each in unused if not (score and sum_to_one((score, each))) and not each.is_named(names.OLDER)]


def _on_unused_outputs(guess: Guess, sheet: Sheet) -> Iterator[str]:
    """A broken output must not be passed over for a feature that looks healthier."""
    unused = [each for each in _others(guess, [*sheet.columns, *sheet.empty]) if each.is_named(names.ONLY_AN_OUTPUT)]
    if guess.task == "multiclass":  # a confidence is of no use there
        unused = [each for each in unused if not each.is_probability]
    if unused and guess.has_outputs:
        yield (
            f"{listing(each.name for each in unused)} is named like a model's output, and is not used: it is broken, "
            "or does not agree with the others. If it is the model's, name it under [model]"
        )


def _on_the_fit(guess: Guess, label: Column, by_name: dict[str, Column]) -> Iterator[str]:
    if guess.score and guess.flagged is None and guess.fit.rows >= FEWEST_ROWS:
        sharpness = separation(label, by_name[guess.score])
        if sharpness > (_PERFECT if guess.fit.is_calibrated else _TOO_SHARP):
            yield f"{listing([label.name])} follows from the score in nearly every row. Is it the model's own answer?"
    if guess.task == "regression" and guess.prediction and not guess.is_own_answer:
        is_exact = (label.amounts == by_name[guess.prediction].amounts) & (label.amounts != 0)
        if not label.has_fractions and is_exact.sum() > _OFTEN_EXACT * len(is_exact):
            yield f'are the numbers in {listing([label.name])} classes? Then set task = "multiclass"'


def _on_the_outputs_name(guess: Guess, label: Column, by_name: dict[str, Column]) -> Iterator[str]:
    """A name with a word of its own, as in credit_score or manual_estimate, may be a feature's."""
    name = guess.prediction or guess.score
    if name is None or guess.rivals or guess.open_questions or (guess.prediction and (guess.score or guess.scores)):
        return
    output = by_name[name]
    if output.has_only_words_of(label):
        return
    if guess.prediction:
        yield f"is {listing([name])} what the model said, or a feature? Set prediction under [model]"
    elif others := [each.name for each in _others(guess, list(by_name.values())) if each.is_probability]:
        yield f"is the model's score {listing([name])}, or {listing(others, 4)}? Set score under [model]"
