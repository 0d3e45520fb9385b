"""The text that `evalsteps init` prints: the guesses as TOML, each with its reason."""

import json
import keyword
import os
from collections.abc import Iterator, Sequence

from evalsteps.cli.init.guess import Guess
from evalsteps.config.mistakes import TODO
from evalsteps.support.words import listing, one_line

_CHANCE = "chance_of_positive"  # the column that is derived from a confidence


def settings_text(data: str, guess: Guess) -> str:
    lines = [*_task_lines(guess), *_data_lines(data, guess), *_model_lines(guess), *_offers(guess)]
    return "\n".join(lines) + "\n"


def to_do_text(questions: Sequence[str]) -> str:
    if not questions:
        return ""
    listed = "".join(f"    {_quoted(one_line(question))},\n" for question in questions)
    return (
        f"# evalsteps check refuses this config until you settle these, and delete the list.\n{TODO} = [\n{listed}]\n"
    )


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
    if guess.sheet:
        yield _guessed("sheet", str(guess.sheet), "the one that has the table, by number or by name")
    if guess.label:
        yield _guessed("label", _quoted(guess.label.name), "what really happened")
    else:
        yield '# label = "COLUMN"              # none was found, so the figures are those that need no label'
    if guess.positive:
        yield _guessed("positive", _quoted(guess.positive), "the class that the model is to find")
    if guess.id:
        yield _guessed("id", _quoted(guess.id), "differs in every row")
    if guess.cluster:
        yield _guessed("cluster", _quoted(guess.cluster), "repeats, so its rows are not independent")
    if guess.time:
        yield _guessed("time", _quoted(guess.time.name), "when each row was scored")
    if guess.slices:
        names = ", ".join(map(_quoted, guess.slices))
        yield _guessed("slices", f"[{names}]", "groups to report one by one")
    if guess.label_coverage < 1:
        yield _guessed("min_label_coverage", f"{guess.label_coverage:g}", "some rows have no label, and are left out")


def _model_lines(guess: Guess) -> Iterator[str]:
    if guess.flagged is not None:
        score, decided = _column_in_formula(str(guess.score)), _column_in_formula(str(guess.prediction))
        formula = f"{score} if {decided} == {guess.flagged!r} else 1 - {score}"
        yield "\n[columns]"
        yield _guessed(_CHANCE, _quoted(formula), f"{guess.score} is the confidence in the decided class")
    yield "\n[model]"
    if not guess.has_outputs:
        yield '# score = "COLUMN"              # TODO: the probability of the positive class,'
        yield '# prediction = "COLUMN"         # TODO: or the class or the amount that the model gave'
    if guess.score:
        yield _guessed(
            "score", _quoted(guess.score if guess.flagged is None else _CHANCE), "higher for the positive class"
        )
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


def _offers(guess: Guess) -> Iterator[str]:
    """Sections that the file would allow, as comments."""
    if guess.rivals:
        key, own = ("prediction", guess.prediction) if guess.prediction else ("score", guess.score)
        metric = "rmse" if guess.task == "regression" else "balanced_accuracy" if guess.prediction else "roc_auc"
        yield f'\n# If these are several models, use this instead of [model], with choose_by = "{metric}" at the top:'
        for name in (str(own), *guess.rivals):
            yield f"# [candidates.{_quoted(one_line(name))}]\n# {key} = {_quoted(name)}"
    if guess.arm:
        column, control = map(_quoted, guess.arm)
        yield "\n# If these are the arms of a randomised campaign, its labels mislead without this:"
        yield f"# [trial]\n# arm = {column}\n# control = {control}"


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
    return _quoted(_column_in_formula(column))


def _column_in_formula(column: str) -> str:
    is_plain = column.isascii() and column.isidentifier() and not keyword.iskeyword(column)
    return column if is_plain else f"col({column!r})"


def _guessed(key: str, value: str, why: str) -> str:
    setting = f"{key} = {value}"
    return f"{setting:<32}  # guess: {one_line(why)}"


def _quoted(text: str) -> str:
    # A JSON string is a TOML string, except that TOML also wants DEL escaped.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
