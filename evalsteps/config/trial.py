"""The section [trial]: a randomised campaign that has run."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from evalsteps.config.fields import Cell, Formula, Names, Section, Text, cell_text
from evalsteps.support.spellings import canonical


class Trial(Section):
    arm: Text
    """The column with each row's arm."""
    control: Cell
    """The arm that got nothing."""
    treatment: Cell | None = None
    """The arm that policies are judged on, by default the only other one."""
    strata: Names = ()
    """The columns within which the arms' shares were the same."""
    propensity: Text | None = None
    """Instead of strata: the column with each row's chance of its own arm."""
    outcome: Formula | None = None
    """A formula for what a customer brought in."""
    adjust: Annotated[Names, Field(max_length=20)] | None = None
    """Columns of numbers that were known before the trial. They narrow the intervals."""
    delivered: Text | None = None
    """The column that says whom the offer reached."""
    offer: Text | None = None
    """Among several offers: the column with the one that each row was listed for."""

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        arms = [canonical(cell_text(each)) for each in (self.control, self.treatment) if each is not None]
        if "" in arms:
            raise ValueError("an arm needs a name; an empty cell means that the row is not in the trial")
        if len(set(arms)) < len(arms):
            raise ValueError("control and treatment are the same arm")
        if self.strata and self.propensity:
            raise ValueError("strata and propensity both say how the arms' shares differed; keep one")
        if self.arm in self.strata:
            raise ValueError(f"strata: {self.arm!r} is the arm itself")
        return self
