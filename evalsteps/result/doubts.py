"""A doubt: what a run has learnt against its own evidence. No gate passes on a figure that a doubt touches.

A figure rests on *grounds*, such as the labels or an assumed acceptance, and a doubt is about some of those grounds.
Any step may put a doubt among its notes. gates/doubts.py matches the two.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from evalsteps.result.origin import Note
from evalsteps.result.rows import Slice

DoubtCode = Literal[
    "acceptance_refuted",
    "acceptance_unstated",
    "double_counted_gain",
    "empty_part",
    "empty_periods",
    "estimate_refuted",
    "filter_differs",
    "filter_near_miss",
    "no_recent_rows",
    "not_random",
    "offers_undelivered",
    "query_cuts_a_day",
    "redemption_unused",
    "reference_partly_labelled",
    "rival_outside_trial",
    "rule_matches_nothing",
    "seen_in_training",
    "selective_labels",
    "sizes_differ",
    "slice_spelling",
    "threshold_unreachable",
    "tuned_on_judged_rows",
    "unpriced_class",
    "value_matches_nothing",
    "value_near_miss",
]
# mature: the data's rows whose labels have had time to arrive. recent: those of the window that ends with the as-of
# day, labelled or not. all: the data's rows of any date. reference: the reference data.
RowSource = Literal["mature", "recent", "all", "reference"]
OF_DATA: frozenset[RowSource] = frozenset({"mature", "recent", "all"})

Ground = tuple[str | int | None, ...]  # a kind, and for some kinds which one
ROWS: Ground = ("rows",)  # that they are the right ones, and all there
LABELS: Ground = ("labels",)  # likewise
LABELLED_AT_RANDOM: Ground = ("labelled at random",)
OUTCOMES: Ground = ("outcomes",)  # that a trial's arms and outcomes are recorded alike for all of its rows
CONTROLS: Ground = ("controls",)  # that the control rows stand for the treated
CALIBRATION: Ground = ("calibration",)  # that a score means what it did in the reference
UNSEEN: Ground = ("unseen",)  # that the model was not fitted on them
PRICES: Ground = ("prices",)
ACCEPTANCE: Ground = ("acceptance",)  # that an offer works as the config assumes
BASELINES: Ground = ("baselines",)  # all of them, of which the best counts
RIVALS: Ground = ("rivals",)  # that a trial measures every baseline as it does the model


def labelled_among(model: str, decision: int) -> Ground:
    """The assumption that among the rows with one decision, the labelled ones are like the others."""
    return "labelled among", model, decision


def decisions(model: str) -> Ground:
    """The assumption that this model's threshold is what was asked for, and was found on other rows."""
    return "decisions", model


def estimate(metric: str) -> Ground:
    return "estimate", metric


def baseline(name: str) -> Ground:
    return "baseline", name


def rival(name: str) -> Ground:
    """The assumption that a trial measures this policy as it does the model."""
    return "rival", name


def slicing(column: str) -> Ground:
    return "slicing", column


def text_in(column: str, text: str) -> Ground:
    """The assumption that an own metric's test of a column for this text finds the rows that were meant."""
    return "text", column, text


def _any_slice(values: Slice) -> bool:
    return True


@dataclass(frozen=True, kw_only=True)
class Doubt(Note):
    """A note that withholds passes. Its message gives the cause and the way out."""

    about: frozenset[Ground] = frozenset({ROWS})
    sources: frozenset[RowSource] = OF_DATA
    touches: Callable[[Slice], bool] = field(default=_any_slice, repr=False)
    rests_on: Ground | None = None  # it is void where another doubt about its rows is about this


def doubt(
    code: DoubtCode, message: str, about: Iterable[Ground] = (ROWS,), touches: Callable[[Slice], bool] = _any_slice
) -> Doubt:
    """A doubt on the data's rows. See `found_in` for others."""
    return Doubt(code, message, about=frozenset(about), touches=touches)


def without_void(notes: Sequence[Note]) -> list[Note]:
    raised = [note for note in notes if isinstance(note, Doubt)]
    void = [
        each
        for each in raised
        if any(each.rests_on in other.about and each.sources & other.sources for other in raised)
    ]
    return [note for note in notes if note not in void]


def as_notes(notes: Iterable[Note]) -> tuple[Note, ...]:
    """The notes as a result keeps them, each once."""
    plain = (Note(note.code, note.message, True, note.summary) if isinstance(note, Doubt) else note for note in notes)
    return tuple(dict.fromkeys(plain))


def found_in(source: RowSource, notes: Iterable[Note]) -> list[Note]:
    """The notes, with each doubt confined to those rows. A message about the reference says so."""
    prefix = "reference: " if source == "reference" else ""
    found = [
        replace(note, message=prefix + note.message, summary=note.summary and prefix + note.summary) for note in notes
    ]
    return [replace(note, sources=frozenset({source})) if isinstance(note, Doubt) else note for note in found]
