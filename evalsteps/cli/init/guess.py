"""What `evalsteps init` has made of a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from evalsteps.cli.init.columns import Column
from evalsteps.cli.init.fit import LabelFit


@dataclass(frozen=True)
class Guess:
    """The settings of a config. Those after `label` name columns or classes."""

    task: str
    label: Column | None
    prediction: str | None = None
    score: str | None = None
    scores: Mapping[str, str] = field(default_factory=dict)  # by class
    ranks_only: bool = False  # the score is no probability
    flagged: str | None = None  # where the score is the confidence in the prediction: that column's positive value
    positive: str | None = None
    champion: str | None = None  # its score
    rivals: tuple[str, ...] = ()  # further columns that may each be a model's score, or else its prediction
    costs: Mapping[str, str] = field(default_factory=dict)  # by cell
    value: str | None = None  # what a customer may be worth
    id: str | None = None
    cluster: str | None = None
    time: Column | None = None
    arm: tuple[str, str] | None = None  # the column of a trial's arms, and the control's value
    slices: tuple[str, ...] = ()
    sheet: int | None = None
    label_coverage: float = 1.0
    fit: LabelFit = field(default_factory=LabelFit)
    is_own_answer: bool = False  # the label follows from the outputs in every row
    open_questions: tuple[str, ...] = ()  # where another reading fits too

    @property
    def has_outputs(self) -> bool:
        return bool(self.prediction or self.score or self.scores)

    def asking(self, question: str) -> "Guess":
        return replace(self, open_questions=(*self.open_questions, question))
