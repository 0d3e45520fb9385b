"""A first config for a file: guesses from what its columns hold, tried on the file before they are printed."""

import math
import tomllib
from dataclasses import dataclass, replace

from evalsteps.cli.init.columns import Sheet, sheets_of
from evalsteps.cli.init.gates import gates_text
from evalsteps.cli.init.guess import Guess
from evalsteps.cli.init.label import best_reading
from evalsteps.cli.init.other_roles import with_other_roles
from evalsteps.cli.init.questions import with_questions
from evalsteps.cli.init.toml import settings_text, to_do_text
from evalsteps.pipeline.steps import evaluate
from evalsteps.public_result import Result
from evalsteps.schemas import Problem
from evalsteps.support.errors import ConfigError
from evalsteps.support.words import listing

_TRIES = 8  # the first guess, and one more for each thing that can be amended


@dataclass(frozen=True)
class Starter:
    text: str
    to_do: list[str]  # why it does not run as it is


def starter_config(data: str) -> Starter:
    sheet, guess = _sheet_with_the_table(data)
    guess = with_questions(with_other_roles(guess, sheet.columns), sheet)
    if not guess.has_outputs:
        names = listing((each.name for each in sheet.columns), 30)
        return _starter(data, guess.asking(f"name the model's score or prediction under [model]. The columns: {names}"))
    try:
        guess, result = _tried(data, guess, sheet.rows)
    except ConfigError as error:
        return _starter(data, guess.asking(str(error)))
    for problem in result.problems:
        guess = guess.asking(problem.message)
    return _starter(data, guess, result)


def _sheet_with_the_table(data: str) -> tuple[Sheet, Guess]:
    """Any file but a workbook is one sheet."""
    readings = [(sheet, replace(best_reading(sheet), sheet=sheet.number)) for sheet in sheets_of(data)]
    readings.sort(key=lambda each: (each[1].has_outputs, bool(each[1].label), each[0].rows), reverse=True)
    (sheet, guess), *others = readings
    if rivals := [str(each.number) for each, other in others if other.has_outputs]:
        guess = guess.asking(f"is the table on sheet {sheet.number}, or on {', '.join(rivals)}? Set sheet under [data]")
    return sheet, guess


def _starter(data: str, guess: Guess, result: Result | None = None) -> Starter:
    gates = gates_text(guess, result.overall() if result is not None else {})
    return Starter(to_do_text(guess.open_questions) + settings_text(data, guess) + gates, list(guess.open_questions))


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
        is_repeated = problem.code != "missing_value"
        return replace(guess, id=None, cluster=guess.id if is_repeated else guess.cluster)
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
