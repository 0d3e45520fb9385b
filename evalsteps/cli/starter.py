"""A first config for a file: guesses from names and values, tried on the file before they are printed."""

import math
import tomllib
from dataclasses import replace

from evalsteps.cli.starter_columns import look_at
from evalsteps.cli.starter_guess import Guess, guess_roles
from evalsteps.cli.starter_toml import gate_text, settings_text
from evalsteps.pipeline.steps import evaluate
from evalsteps.schemas import Problem
from evalsteps.support.bad_data import BadData

_TRIES = 4  # the first guess, and one more for each thing that can be amended


def starter_config(data: str) -> str:
    columns, rows = look_at(data)
    guess = guess_roles(columns)
    for _ in range(_TRIES):
        settings = settings_text(data, guess)
        result = evaluate(tomllib.loads(settings))
        if result.status != "invalid":
            return settings + gate_text(guess.task, result.overall())
        for problem in result.problems:
            guess = _amended(guess, problem, rows)
    raise BadData(*result.problems)


def _amended(guess: Guess, problem: Problem, rows: int) -> Guess:
    """The rows that were not looked at may prove a guess wrong."""
    if problem.column == guess.id:
        return replace(guess, id=None)
    if problem.code == "too_few_labels":
        labelled = 1 - problem.count / rows
        return replace(guess, label_coverage=math.floor(100 * labelled) / 100)
    if problem.code == "not_a_probability" and problem.column == guess.score:
        return replace(guess, ranks_only=True)
    return guess
