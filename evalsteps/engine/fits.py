"""A fit: an earlier pass over the rows that returns a small value, such as a cut-off or a column's bins."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from evalsteps.table import Population

if TYPE_CHECKING:
    from evalsteps.engine.passes import Passes

Value = TypeVar("Value")


class Fit(ABC, Generic[Value]):
    """A pass that comes before the main fold and returns a small value.

    Declare one as a frozen dataclass. The engine runs it once, however many sides and analyses name an equal one.
    """

    @property
    def population(self) -> Population | None:
        """The rows that it is fitted on, if they are others than those that it is used on."""
        return None

    @abstractmethod
    def run(self, passes: "Passes") -> Value: ...


@dataclass(frozen=True)
class Fitted:
    """The values of the fits that a fold needs. They travel to the workers."""

    values: Mapping[Fit[Any], Any]

    def __getitem__(self, fit: Fit[Value]) -> Value:
        value: Value = self.values[fit]
        return value
