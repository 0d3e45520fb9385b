"""A first config for a file: guesses from names and values, tried on the file before they are printed."""

import math
import tomllib
from dataclasses import replace

from evalsteps.cli.starter_columns import look_at
from evalsteps.cli.starter_guess import Guess, guess_roles, guess_without_label, is_label_in_doubt
from evalsteps.cli.starter_toml import gate_text, gate_text_without_label, settings_text
from evalsteps.pipeline.steps import evaluate
from evalsteps.result import Result
from evalsteps.schemas import Problem
from evalsteps.support.bad_data import BadData

_TRIES = 6  # the first guess, and one more for each thing that can be amended


def starter_config(data: str) -> str:
    columns, rows = look_at(data)
    guess, result = _tried(data, guess_roles(columns), rows)
    if is_label_in_doubt(guess) and _is_unrelated(result) and (unlabelled := guess_without_label(columns)):
        guess, result = _tried(data, unlabelled, rows)
    if result.status == "invalid":
        raise BadData(*result.problems)
    figures = result.overall()
    gate = gate_text(guess.task, figures) if guess.label else gate_text_without_label(figures)
    return settings_text(data, guess) + gate


def _tried(data: str, guess: Guess, rows: int) -> tuple[Guess, Result]:
    for _ in range(_TRIES):
        result = evaluate(tomllib.loads(settings_text(data, guess)))
        if result.status != "invalid":
            break
        for problem in result.problems:
            guess = _amended(guess, problem, rows)
    return guess, result


def _is_unrelated(result: Result) -> bool:
    """Whether the outputs plainly have nothing to do with the column that was taken for the label."""
    if result.status == "invalid":
        return any(_are_other_classes(result, problem) for problem in result.problems)
    figures = result.overall()
    if "r2" in figures:
        return figures["r2"].high is not None and figures["r2"].high < -1
    skill = figures.get("roc_auc") or figures.get("balanced_accuracy")
    return bool(skill and skill.low and skill.high and 0.4 < skill.low < 0.5 < skill.high < 0.6)


def _are_other_classes(result: Result, problem: Problem) -> bool:
    """No prediction at all is one of the labels' classes."""
    every_row = problem.count == sum(each.rows for each in result.inputs)
    return problem.code == "unclear_classes" or (problem.code == "unknown_class" and every_row)


def _amended(guess: Guess, problem: Problem, rows: int) -> Guess:
    """The rows that were not looked at may prove a guess wrong."""
    if problem.column == guess.id:
        return replace(guess, id=None)
    if guess.champion and problem.column == guess.champion:
        return replace(guess, champion=None)
    if problem.column in (*guess.costs.values(), *(f"costs.{cell}" for cell in guess.costs)):
        return replace(guess, costs={})
    if problem.code == "too_few_labels":
        labelled = 1 - problem.count / rows
        return replace(guess, label_coverage=math.floor(100 * labelled) / 100)
    if problem.code == "not_a_probability" and problem.column == guess.score:
        return replace(guess, ranks_only=True)
    return guess
