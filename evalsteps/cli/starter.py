"""A first config for a file: guesses from names and values, tried on the file before they are printed."""

import json
import math
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from evalsteps.config.sections import Source
from evalsteps.load import Request, load
from evalsteps.load.numbers import MISSING_WORDS, gather_clues, parse_numbers, parse_text, settle_mark
from evalsteps.pipeline.steps import evaluate
from evalsteps.result.untyped import Row, overall
from evalsteps.schemas import Problem
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.spill import Spill
from evalsteps.support.words import listing, one_line
from evalsteps.support.workers import Threads
from evalsteps.validate.classes import plain
from evalsteps.validate.columns import LazyBatch, stacked

LOOKED_AT = 100_000
MOST_CLASSES, MOST_SLICE_VALUES = 30, 12
_LABEL = (
    r"^y$|\b(label|target|truth|true|actual|obs|observed|outcome|class|churn(ed)?|fraud|default(ed)?|left|exited)\b"
)
_SCORE = r"^[ps]$|\b(score|prob|proba|probability|propensity|risk|likelihood)\b"
_PREDICTION = r"^(p|yhat)$|\b(pred|prediction|predicted|hat|estimate|forecast|fitted|decision)\b"
_OLDER = r"\b(champion|old|previous|last|baseline|prod|current)\b"
_ID = r"\b(id|uuid|key|customer|user|account)\b"
_YES = ("1", "true", "t", "yes", "y", "positive", "pos", "churn", "churned", "left", "fraud", "default", "bad", "spam")


@dataclass(frozen=True)
class Column:
    name: str
    text: pl.Series  # null where there is no value
    numbers: pl.Series | None
    values: tuple[str, ...]  # the distinct ones, commonest first, if they are few

    def is_named(self, pattern: str) -> bool:
        return bool(re.search(pattern, re.sub(r"[_.\-]|(?<=[a-z])(?=[A-Z])", " ", self.name).lower()))

    @property
    def is_chance(self) -> bool:
        within = self.numbers is not None and self.numbers.is_between(0, 1).all()
        return within and not set(map(plain, self.values or "?")) <= {"0", "1", "true", "false"}

    @property
    def is_measure(self) -> bool:
        return self.numbers is not None and (not self.values or bool((self.numbers != self.numbers.floor()).any()))


@dataclass(frozen=True)
class Guess:
    task: str
    label: Column
    outputs: dict[str, str]  # keys of [model], with their values as TOML
    positive: str | None = None
    id: str | None = None
    slices: tuple[str, ...] = ()
    coverage: float = 1.0


def starter_config(data: str) -> str:
    columns, rows = _look_at(data)
    guess = _guess(columns)
    for _ in range(4):
        text = "\n".join(_lines(data, guess)) + "\n"
        result = evaluate(tomllib.loads(text))
        if result.status != "invalid":
            return text + "\n".join(_gate(guess.task, overall(result))) + "\n"
        for problem in result.document["problems"]:
            guess = _amended(guess, problem["column"], problem["message"], 1 - problem["count"] / rows)
    raise BadData(
        *(Problem(each["column"], each["count"], (), each["message"]) for each in result.document["problems"])
    )


def _amended(guess: Guess, column: str | None, message: str, share_fine: float) -> Guess:
    """The rows that were not looked at may prove a guess wrong."""
    if column == guess.id:
        return replace(guess, id=None)
    if "min_label_coverage" in message:
        return replace(guess, coverage=math.floor(100 * share_fine) / 100)
    return replace(guess, outputs=guess.outputs | {"score_kind": '"rank"'}) if "score_kind" in message else guess


def _look_at(data: str) -> tuple[list[Column], int]:
    with Spill() as spill:
        dataset = load(Request(Source(), "data", {}, spill, Threads(), everything=True), Path(), data)
        everywhere = [{*row_group.columns, *row_group.constants} for row_group in dataset.row_groups]
        names = [name for name in dataset.header if all(name in each for each in everywhere)]
        stride, parts = dataset.rows // LOOKED_AT + 1, []
        for row_group in dataset.row_groups:
            parts.append(
                {name: cells.gather_every(stride) for name, cells in LazyBatch((row_group,)).read(names).items()}
            )
    whole = {name: stacked([part[name] for part in parts]) for name in names}
    usable = {
        name: cells
        for name, cells in whole.items()
        if not (cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration))
    }
    return [column for name, cells in usable.items() if (column := _describe(name, cells)).text.count()], dataset.rows


def _describe(name: str, cells: pl.Series) -> Column:
    text = parse_text(cells)
    text = text.set(text.str.to_lowercase().is_in(MISSING_WORDS).fill_null(False), None)
    try:
        mark = settle_mark(name, gather_clues(text, 0), None, False, "data")[0]
    except BadData:
        mark = "."
    numbers, unreadable = parse_numbers(text, mark)
    commonest = (
        text.drop_nulls().alias("value").value_counts().sort("count", "value", descending=[True, False])["value"]
    )
    values = {plain(each): each for each in reversed(commonest.head(4 * MOST_CLASSES).to_list())}
    few = sorted(values.values(), key=commonest.index_of) if len(values) <= MOST_CLASSES else []  # type: ignore[arg-type]
    return Column(name, text, numbers if unreadable is None else None, tuple(few))


def _best(columns: Iterable[Column], *preferences: Callable[[Column], object]) -> Column | None:
    return max(columns, key=lambda column: [bool(prefers(column)) for prefers in preferences], default=None)


def _guess(columns: list[Column]) -> Guess:
    outputs = [each for each in columns if each.is_named(_PREDICTION) or each.is_named(_SCORE)]
    others = [each for each in columns if each not in outputs and not (each.is_named(_ID) and not each.values)]
    prediction = _best(
        (c for c in outputs if c.is_named(_PREDICTION) and not c.is_chance), lambda c: not c.is_named(_OLDER)
    )
    is_numeric = (
        prediction is not None
        and prediction.is_measure
        and not any(c.is_named(_LABEL) and len(c.values) == 2 for c in others)
    )
    label = _best(
        (each for each in others if (each.numbers is not None if is_numeric else each.values or each.is_named(_LABEL))),
        lambda each: each.is_named(_LABEL),
        lambda each: prediction and set(prediction.values) & set(each.values),
        lambda each: _follows(each, prediction, others) if is_numeric else len(each.values) == 2,
    )
    guess = label and _outputs_for(label, [each for each in columns if each is not label], prediction, is_numeric)
    if not guess:
        raise bad_data(f"found no label with a score or a prediction among {listing((c.name for c in columns), 30)}")
    free = [
        each
        for each in columns
        if each is not label and not any(_quoted(each.name) in v for v in guess.outputs.values())
    ]
    unique = [each for each in free if each.text.n_unique() == len(each.text) == each.text.count()]
    id = _best((each for each in unique if each.is_named(_ID) or each.numbers is None), lambda each: each.is_named(_ID))
    groups = [
        each
        for each in free
        if 2 <= len(each.values) <= min(MOST_SLICE_VALUES, len(each.text) // 2) and each not in outputs
    ]
    slices = sorted((each for each in groups if not each.is_measure), key=lambda each: each.numbers is not None)[:3]
    return replace(guess, id=id.name if id else None, slices=tuple(each.name for each in slices))


def _follows(column: Column, prediction: Column | None, rivals: list[Column]) -> bool:
    def distance(each: Column) -> float:
        if prediction is None or prediction.numbers is None or each.numbers is None:
            return math.inf
        return float((each.numbers - prediction.numbers).abs().fill_null(0).sum())

    return distance(column) <= min(map(distance, rivals))


def _outputs_for(label: Column, rest: list[Column], prediction: Column | None, is_numeric: bool) -> Guess | None:
    if is_numeric or label.is_measure:
        prediction = prediction or _best(
            c for c in rest if c.numbers is not None and (c.is_named(_PREDICTION) or c.is_named(_SCORE))
        )
        return Guess("regression", label, {"prediction": _quoted(prediction.name)}) if prediction else None
    chances = [each for each in rest if each.is_chance]
    by_class = {
        value: found
        for value in label.values
        if (
            found := _best(
                c for c in chances if re.search(rf"(^|[\W_]){re.escape(value.casefold())}$", c.name.casefold())
            )
        )
    }
    said = (
        {"prediction": _quoted(prediction.name)}
        if prediction and prediction.values and not prediction.is_measure
        else {}
    )
    if len(label.values) != 2 and not (
        len(label.values) == 1 and plain(label.values[0]) in (*_YES, "0", "false", "no")
    ):
        table = ", ".join(f"{_quoted(value)} = {_quoted(column.name)}" for value, column in by_class.items())
        said |= {"scores": f"{{ {table} }}"} if len(by_class) == len(label.values) > 1 else {}
        return Guess("multiclass", label, said) if said else None
    positive = next((value for value in label.values if plain(value) in _YES), next(iter(by_class), label.values[-1]))
    scores = [
        each
        for each in rest
        if each.is_chance or (each.numbers is not None and each.is_named(_SCORE) and each.is_measure)
    ]
    score = by_class.get(positive) or _best(
        scores,
        lambda c: c.is_named(_SCORE) or c.is_named(_PREDICTION),
        lambda c: c.is_chance,
        lambda c: not c.is_named(_OLDER),
    )
    if score and (not said or score.is_named(_SCORE) or by_class):
        said = {"score": _quoted(score.name)} | ({} if score.is_chance else {"score_kind": '"rank"'}) | said
    is_plain = set(map(plain, label.values)) <= {"0", "1", "true", "false"}
    return Guess("binary", label, said, None if is_plain else positive) if said else None


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _lines(data: str, guess: Guess) -> Iterator[str]:
    def guessed(key: str, value: str, why: str) -> str:
        return f"{f'{key} = {value}':<32}  # guess: {one_line(why)}"

    path = data if "://" in data else os.path.abspath(os.path.expanduser(data))
    holds = f"holds {listing(guess.label.values, 5, width=20)}" if guess.task != "regression" else "holds numbers"
    yield "# Check each guess, then run: evalsteps check THIS_FILE"
    yield guessed("task", _quoted(guess.task), f"{guess.label.name} {holds}")
    yield "\n[data]"
    yield f"path = {_quoted(path)}  # or a path from this file's folder"
    yield guessed("label", _quoted(guess.label.name), "what really happened")
    if guess.positive:
        yield guessed("positive", _quoted(guess.positive), "the class that the model is to find")
    if guess.id:
        yield guessed("id", _quoted(guess.id), "differs in every row")
    if guess.slices:
        yield guessed("slices", f"[{', '.join(map(_quoted, guess.slices))}]", "groups to report one by one")
    if guess.coverage < 1:
        yield guessed("min_label_coverage", f"{guess.coverage:g}", "some rows have no label, and are left out")
    yield "\n[model]"
    reasons = {
        "score": "higher for the positive class",
        "score_kind": "the scores are not between 0 and 1",
        "scores": "each class's probability",
        "prediction": "what the model said",
    }
    yield from (guessed(key, value, reasons[key]) for key, value in guess.outputs.items())
    if guess.task == "binary":
        yield from ["# threshold = 0.5               # from this score on, a row is positive"] * (
            "prediction" not in guess.outputs
        )
        yield '\n# What each decision costs, as a number or a formula such as "0.2 * fee":'
        yield "# [costs]\n# fp = 1                        # a false alarm\n# fn = 5                        # a miss"


def _gate(task: str, figures: dict[str, Row]) -> Iterator[str]:
    metric = "rmse" if task == "regression" else "roc_auc" if "roc_auc" in figures else "balanced_accuracy"
    # A config that fails as it is printed would look like a fault of the guesses.
    is_safe = figures[metric]["value"] is not None and figures[metric]["rows"] >= 30
    yield "\n# A first gate: the model must do 1% better than having no model. Raise it to what you need."
    lines = ["[[gates]]", f'metric = "{metric}"', 'versus = "naive"', "better_by_at_least = 0.01", "relative = true"]
    yield from (line if is_safe else f"# {line}" for line in lines)
