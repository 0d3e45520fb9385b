"""A first config for a file: guesses from names and values, tried on the file before they are printed."""

import math
import tomllib
from dataclasses import dataclass, replace

from evalsteps.cli.init.columns import look_at
from evalsteps.cli.init.guess import Guess, guess_roles
from evalsteps.cli.init.toml import gate_text, gate_text_without_label, settings_text, to_do_text
from evalsteps.pipeline.steps import evaluate
from evalsteps.public_result import Result
from evalsteps.schemas import Problem
from evalsteps.support.errors import ConfigError
from evalsteps.support.words import listing

_TRIES = 6  # the first guess, and one more for each thing that can be amended


@dataclass(frozen=True)
class Starter:
    text: str
    to_do: list[str]  # why it does not run as it is


def starter_config(data: str) -> Starter:
    columns, rows = look_at(data)
    guess = guess_roles(columns)
    if not guess.has_outputs:
        names = listing((each.name for each in columns), 30)
        return _unfinished(data, guess, [f"name the model's score or prediction under [model]. The columns: {names}"])
    try:
        guess, result = _tried(data, guess, rows)
    except ConfigError as error:
        return _unfinished(data, guess, [str(error)])
    if result.status == "invalid":
        return _unfinished(data, guess, [problem.message for problem in result.problems])
    figures = result.overall()
    gate = gate_text(guess.task, figures) if guess.label else gate_text_without_label(figures)
    return Starter(settings_text(data, guess) + gate, [])


def _unfinished(data: str, guess: Guess, to_do: list[str]) -> Starter:
    gate = gate_text(guess.task, {}) if guess.label else ""
    return Starter(to_do_text(to_do) + settings_text(data, guess) + gate, to_do)


def _tried(data: str, guess: Guess, rows: int) -> tuple[Guess, Result]:
    for _ in range(_TRIES):
        result = evaluate(tomllib.loads(settings_text(data, guess)))
        before = guess
        for problem in result.problems:
            guess = _amended(guess, problem, rows)
        if guess is before:
            break
    return guess, result


def _amended(guess: Guess, problem: Problem, rows: int) -> Guess:
    """The rows that were not looked at may prove a guess wrong."""
    if guess.id and problem.column == guess.id:
        return replace(guess, id=None)
    if guess.champion and problem.column == guess.champion:
        return replace(guess, champion=None)
    if problem.column in (*guess.costs.values(), *(f"costs.{cell}" for cell in guess.costs)):
        return replace(guess, costs={})
    if problem.column in guess.slices:
        return replace(guess, slices=tuple(each for each in guess.slices if each != problem.column))
    if problem.code == "too_few_labels":
        labelled = 1 - problem.count / rows
        return replace(guess, label_coverage=math.floor(100 * labelled) / 100)
    if problem.code == "not_a_probability" and problem.column == guess.score:
        return replace(guess, ranks_only=True)
    return guess
