"""How a step says that the data cannot be judged."""

from collections.abc import Iterator
from contextlib import contextmanager

from evalsteps.schemas.problems import Problem


class BadData(Exception):
    """Ends a step early. The pipeline turns it into a result with the status `invalid`."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return " ".join(problem.without_cells for problem in self.problems[:3])


def bad_data(
    message: str, column: str | None = None, *, code: str = "unreadable", summary: str | None = None
) -> BadData:
    """One problem that is not about single rows. A message that quotes a cell needs a `summary` that does not."""
    return BadData(Problem(column, 1, (), message, code, summary))


@contextmanager
def blaming(source: str) -> Iterator[None]:
    """Puts the name of a source in front of the problems that are found in it."""
    try:
        yield
    except BadData as error:
        raise BadData(*(problem.within(source) for problem in error.problems)) from None
