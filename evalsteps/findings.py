"""What is learned about the data on the way to a verdict: problems stop the run, notes do not."""

from dataclasses import dataclass

from evalsteps.schemas import Problem


@dataclass(frozen=True)
class Note:
    code: str
    message: str


class BadData(Exception):
    """Ends a step early. The pipeline turns it into a result with the status `invalid`."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems


def bad_data(message: str, column: str | None = None) -> BadData:
    return BadData(Problem(column, 1, (), message))
