"""The section [trial]: a randomised campaign that has run."""

from typing import Self

from pydantic import model_validator

from evalsteps.config.fields import Cell, Formula, Names, Section, Text, cell_text
from evalsteps.support.spellings import canonical


class Trial(Section):
    arm: Text
    control: Cell
    treatment: Cell | None = None
    strata: Names = ()
    propensity: Text | None = None
    outcome: Formula | None = None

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
