"""The section [drift]: which columns are watched."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from evalsteps.config.fields import Names, Section


def _columns(value: Any) -> Any:
    if isinstance(value, str) and value == "all":
        return value
    if not isinstance(value, list | tuple) or not value or not all(isinstance(name, str) and name for name in value):
        raise ValueError('must be "all", or a list of columns such as ["age", "region"]')
    if len(set(value)) < len(value):
        raise ValueError("names a column twice")
    if "*" in value:
        raise ValueError('for every column, write columns = "all"')
    return tuple(value)


class DriftSettings(Section):
    columns: Annotated[Literal["all"] | tuple[str, ...], BeforeValidator(_columns)] = "all"
    """The columns to watch. All: the reference's, but for id, time, label and weight."""
    ignore: Names = ()
    """Columns to leave out."""
    categorical: Names = ()
    """Columns whose numbers or dates are codes."""

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.listed and set(self.listed) <= set(self.ignore):
            raise ValueError("ignore leaves none of columns")
        return self

    @property
    def listed(self) -> tuple[str, ...]:
        """The columns that are listed by name; none for "all"."""
        return () if self.columns == "all" else self.columns
