"""A result as a notebook shows it: the verdict, the gates and the main metrics."""

from evalsteps.reports.sections import gates, leaderboard, model, verdict
from evalsteps.reports.templates import template
from evalsteps.result import BaseResult

MOST_ITEMS = 10


def notebook(result: BaseResult) -> str:
    lines = [("fail", problem.message) for problem in result.problems]
    lines += [(each.mark, each.message) for each in gates.by_mark(result.gates)]
    return template("notebook.html").render(
        result=result,
        headline=verdict.headline(result),
        tally=verdict.tally_sentence(result),
        lines=lines,
        choice=leaderboard.choice(result),
        tables=[leaderboard.table(result), model.main_table(result)],
        most=MOST_ITEMS,
    )
