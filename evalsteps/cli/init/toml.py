"""The text that `evalsteps init` prints: the guesses as TOML, each with its reason."""

import json
import keyword
import os
from collections.abc import Iterator, Mapping, Sequence

from evalsteps.cli.init.guess import Guess
from evalsteps.result.rows import MetricRow
from evalsteps.support.words import listing, one_line

_FEWEST_ROWS_FOR_A_GATE = 30


def settings_text(data: str, guess: Guess) -> str:
    lines = [*_task_lines(guess), *_data_lines(data, guess), *_model_lines(guess)]
    return "\n".join(lines) + "\n"


def to_do_text(causes: Sequence[str]) -> str:
    return "".join(f"# TODO: {one_line(cause)}\n" for cause in causes)


def gate_text(task: str, figures: Mapping[str, MetricRow]) -> str:
    if task == "regression":
        metric = "rmse"
    elif "roc_auc" in figures:
        metric = "roc_auc"
    else:
        metric = "balanced_accuracy"
    lines = ["[[gates]]", f'metric = "{metric}"', 'versus = "naive"', "better_by_at_least = 0.01", "relative = true"]
    # A config that fails as it is printed would look like a fault of the guesses.
    figure = figures.get(metric)
    if figure and (figure.value is None or figure.rows < _FEWEST_ROWS_FOR_A_GATE):
        lines = [f"# {line}" for line in lines]
    heading = "\n# A first gate: the model must do 1% better than having no model. Raise it to what you need."
    return "\n".join([heading, *lines]) + "\n"


def gate_text_without_label(figures: Mapping[str, MetricRow]) -> str:
    rate = figures.get("positive_rate")
    if rate and rate.value and rate.rows >= _FEWEST_ROWS_FOR_A_GATE:
        heading = "the share of rows that are flagged must not halve or double"
        lines = ['metric = "positive_rate"', f"min = {rate.value / 2:.2g}", f"max = {min(2 * rate.value, 1):.2g}"]
    else:
        heading = "the number of rows must not halve"
        lines = ['metric = "rows"', f"min = {max(figures['rows'].rows // 2, 1)}"]
    return "\n".join([f"\n# A first gate: {heading}. Set the limits that you need.", "[[gates]]", *lines]) + "\n"


def _task_lines(guess: Guess) -> Iterator[str]:
    yield "# Check each guess, then run: evalsteps check THIS_FILE"
    if guess.label is None and not guess.has_outputs:
        yield '# task = "binary"               # TODO: or "multiclass", or "regression"'
        return
    if guess.label is None:
        yield _guessed("task", _quoted(guess.task), f"from what {guess.prediction or guess.score} holds")
        return
    holds = "numbers" if guess.task == "regression" else listing(guess.label.values, 5, width=20)
    yield _guessed("task", _quoted(guess.task), f"{guess.label.name} holds {holds}")


def _data_lines(data: str, guess: Guess) -> Iterator[str]:
    path = data if "://" in data else os.path.abspath(os.path.expanduser(data))
    yield "\n[data]"
    yield f"path = {_quoted(path)}  # or a path from this file's folder"
    if guess.label:
        others = f"; or else {listing(guess.other_labels, 3)}" if guess.other_labels else ""
        yield _guessed("label", _quoted(guess.label.name), f"what really happened{others}")
    else:
        yield '# label = "COLUMN"              # none was found, so the figures are those that need no label'
    if guess.positive:
        yield _guessed("positive", _quoted(guess.positive), "the class that the model is to find")
    if guess.id:
        yield _guessed("id", _quoted(guess.id), "differs in every row")
    if guess.slices:
        names = ", ".join(map(_quoted, guess.slices))
        yield _guessed("slices", f"[{names}]", "groups to report one by one")
    if guess.label_coverage < 1:
        yield _guessed("min_label_coverage", f"{guess.label_coverage:g}", "some rows have no label, and are left out")


def _model_lines(guess: Guess) -> Iterator[str]:
    yield "\n[model]"
    if not guess.has_outputs:
        yield '# score = "COLUMN"              # TODO: the probability of the positive class,'
        yield '# prediction = "COLUMN"         # TODO: or the class or the amount that the model gave'
    if guess.score:
        yield _guessed("score", _quoted(guess.score), "higher for the positive class")
    if guess.ranks_only:
        yield _guessed("score_kind", '"rank"', "the scores are not between 0 and 1")
    if guess.prediction:
        yield _guessed("prediction", _quoted(guess.prediction), "what the model said")
    if guess.scores:
        pairs = ", ".join(f"{_quoted(value)} = {_quoted(column)}" for value, column in guess.scores.items())
        yield _guessed("scores", f"{{ {pairs} }}", "each class's probability")
    if guess.task == "binary" and not guess.prediction:
        yield "# threshold = 0.5               # from this score on, a row is positive"
    if guess.champion:
        yield "\n[champion]"
        yield _guessed("score", _quoted(guess.champion), "the model that is in use now")
    if guess.task == "binary" and guess.label:
        yield from _money_lines(guess)


def _money_lines(guess: Guess) -> Iterator[str]:
    if guess.costs:
        yield "\n[costs]"
        for cell, column in guess.costs.items():
            yield _guessed(cell, _formula_of(column), "each row's own cost of that outcome")
    else:
        yield '\n# What each decision costs, as a number or a formula such as "0.2 * fee":'
        yield "# [costs]\n# fp = 1                        # a false alarm\n# fn = 5                        # a miss"
    yield "\n# Or, instead of [costs], a retention offer:\n# [campaign]"
    terms = (
        (f"value = {_formula_of(guess.value) if guess.value else 200}", "lost if the customer leaves"),
        ("offer = 10", "paid when the offer is taken"),
        ("contact = 1", "paid for everyone who is targeted"),
        ("acceptance = 0.3", "the share of leavers who take it and stay"),
    )
    yield from (f"# {setting:<30}# {meaning}" for setting, meaning in terms)


def _formula_of(column: str) -> str:
    is_plain = column.isascii() and column.isidentifier() and not keyword.iskeyword(column)
    return _quoted(column if is_plain else f"col({column!r})")


def _guessed(key: str, value: str, why: str) -> str:
    setting = f"{key} = {value}"
    return f"{setting:<32}  # guess: {one_line(why)}"


def _quoted(text: str) -> str:
    # A JSON string is a TOML string, except that TOML also wants DEL escaped.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
