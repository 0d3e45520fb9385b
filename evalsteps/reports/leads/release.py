"""A release leads with its gates, and with the leaderboard if it has one."""

from evalsteps.reports.drawing.charts import Chart
from evalsteps.reports.drawing.labels import few_words
from evalsteps.reports.drawing.numbers import as_tile
from evalsteps.reports.drawing.tables import Tile
from evalsteps.reports.leads import breach
from evalsteps.reports.sections import gates, leaderboard, money, money_text
from evalsteps.reports.sections.estimates import estimates_in
from evalsteps.reports.sections.model import main_metrics
from evalsteps.reports.sections.verdict import tally
from evalsteps.result import BaseResult, leading
from evalsteps.result.origin import ESTIMATE_SUSPECT
from evalsteps.support.words import counted

SECTIONS = dict.fromkeys(("candidates", "gates", "causes", "money", "model", "notes"), True)
SECTIONS |= dict.fromkeys(("slices", "drift", "time", "plan", "trial"), False)
MOST_TILES = 3


def sentence(result: BaseResult) -> str:
    worst, counts = breach.leading_breach(result), tally(result)
    cause = breach.in_words(worst, result.currency) if worst else ""
    if result.candidates:
        name = few_words(next(each.name for each in result.candidates if each.chosen), 4)
        among = counted(len(result.candidates), "candidate")
        if result.passed:
            return f"Of {among}, “{name}” is chosen: {counts}."
        return f"None of {among} passed; for the best, “{name}”, {cause}."
    counts = counts[0].upper() + counts[1:]
    if worst:
        return f"{counts}: {cause}."
    if any(verdict.doubts for verdict in result.gates):
        return f"{counts}, despite a doubt that the config accepts."
    saving = money_text.projected_saving(result)
    return f"{counts}; {saving}." if saving else f"{counts}."


def tiles(result: BaseResult) -> list[Tile]:
    """The leading breach, the money, and the figures that gates judge."""
    worst = breach.leading_breach(result)
    gated = [verdict.metric for verdict in result.gates if verdict.column is None and verdict.unit != "count"]
    names = dict.fromkeys([leading.SAVINGS_AMOUNT, *gated, *main_metrics(result)])
    if any(note.code == ESTIMATE_SUSPECT for note in result.notes):  # it must not stand there as good news
        names = {name: None for name in names if name not in estimates_in(result).values()}
    found = [breach.tile(worst, result.currency)] if worst else []
    for name in names:
        is_shown = worst is not None and worst.metric == name and not worst.versus
        if result.value_of(name) is not None and not is_shown:
            title = leading.IN_TILES.get(name, name)
            found.append(as_tile(title, result.overall()[name], result.definitions[name].unit, result.currency))
    return found[:MOST_TILES]


def chart(result: BaseResult) -> Chart | None:
    worst = breach.leading_breach(result)
    names = [worst.name] if worst else list(result.verdicts_by_gate())
    of_gate = next(filter(None, (gates.chart_of(result, name) for name in names)), None)
    return leaderboard.chart(result) or of_gate or (None if worst else money.comparison_chart(result))
