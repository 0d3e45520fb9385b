"""The gates that `evalsteps init` writes. A model without skill must not pass them, whatever its luck."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

from evalsteps.cli.init.guess import Guess
from evalsteps.result.rows import MetricRow

_FEWEST_ROWS_FOR_A_RATE = 30
_LEAST_AGE = 7  # days
_BEATS_NO_MODEL = ('versus = "naive"', "better_by_at_least = 0.01", "relative = true", 'judge = "pessimistic"')


def gates_text(guess: Guess, figures: Mapping[str, MetricRow]) -> str:
    """`figures` are of a trial run, and are empty if that could not be done."""
    gates = [*(_on_skill(guess) if guess.label else _without_label(figures)), *_on_freshness(guess)]
    return "".join(f"\n# {why}\n[[gates]]\n" + "".join(f"{line}\n" for line in lines) for why, lines in gates)


def _on_skill(guess: Guess) -> Iterator[tuple[str, list[str]]]:
    surely = "surely 1% better than having no model. Raise it to what you need."
    if guess.task == "regression":
        yield f"The errors must be {surely}", ['metric = "rmse"', *_BEATS_NO_MODEL]
        return
    if guess.score:
        yield f"The ranking must be {surely}", ['metric = "roc_auc"', *_BEATS_NO_MODEL]
    if guess.scores:
        yield f"The ranking must be {surely}", ['metric = "roc_auc_macro"', *_BEATS_NO_MODEL]
    if guess.prediction or not guess.score:
        yield f"The decisions must be {surely}", ['metric = "balanced_accuracy"', *_BEATS_NO_MODEL]


def _without_label(figures: Mapping[str, MetricRow]) -> Iterator[tuple[str, list[str]]]:
    rate, blind = figures.get("positive_rate"), "Without a label, no gate can tell whether the model is good."
    if rate and rate.value and rate.rows >= _FEWEST_ROWS_FOR_A_RATE:
        limits = [f"min = {rate.value / 2:.2g}", f"max = {min(2 * rate.value, 1):.2g}"]
        yield f"{blind} The flagged share must not halve or double.", ['metric = "positive_rate"', *limits]
    elif "rows" in figures:
        yield f"{blind} The rows must not halve.", ['metric = "rows"', f"min = {max(figures['rows'].rows // 2, 1)}"]


def _on_freshness(guess: Guess) -> Iterator[tuple[str, list[str]]]:
    if guess.time:
        days = guess.time.days or []
        pauses = sorted((later - earlier).days for earlier, later in pairwise(days))
        most = max(_LEAST_AGE, 2 * pauses[len(pauses) // 2] if pauses else 0)
        newest = f", now of {days[-1]}," if days else ""
        why = f"The newest row{newest} must be fresh. For a fixed test set, delete this gate."
        yield why, ['metric = "age_days"', f"max = {most}"]
