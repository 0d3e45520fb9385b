"""A result as a notebook shows it: the verdict, the gates and the main metrics."""

from evalsteps.reports.leads import lead_for
from evalsteps.reports.sections import gates, leaderboard, model, verdict
from evalsteps.reports.templates import template
from evalsteps.result import BaseResult
from evalsteps.result.remarks import in_full

MOST_ITEMS = 10


def notebook(result: BaseResult) -> str:
    lines = [("fail", problem.message) for problem in result.problems]
    verdicts = gates.by_mark(result.gates)
    lines += [(each.mark, text) for each, text in zip(verdicts, in_full(verdicts), strict=True)]
    return template("notebook.html").render(
        result=result,
        headline=verdict.headline(result),
        tone=verdict.tone(result),
        sentence=lead_for(result).sentence(result),
        lines=lines,
        choice=leaderboard.choice(result),
        tables=[leaderboard.table(result), model.main_table(result)],
        most=MOST_ITEMS,
    )
