"""An audit leads with what is breached, drawn over time: since when, and where."""

from evalsteps.reports.drawing.charts import Chart
from evalsteps.reports.drawing.labels import few_words, short
from evalsteps.reports.drawing.tables import Tile
from evalsteps.reports.leads import breach, release
from evalsteps.reports.sections import over_time
from evalsteps.reports.sections.verdict import tally
from evalsteps.result import BaseResult
from evalsteps.result.causes_text import has_cause, name_of
from evalsteps.result.rows import PERIOD, Verdict
from evalsteps.result.whereabouts import whereabouts
from evalsteps.support.words import figure, slice_name

SECTIONS = dict.fromkeys(("gates", "causes", "time", "drift", "notes"), True)
SECTIONS |= dict.fromkeys(("money", "model", "slices", "plan", "trial", "candidates"), False)


def sentence(result: BaseResult) -> str:
    worst = breach.leading_breach(result)
    if worst is None:
        return release.sentence(result)
    text = f"{tally(result)}: {breach.in_words(worst, result.currency)}"
    if since := _since(result, worst):
        text += f"{'' if worst.since else ','} since {since.value}"
    if drifted := whereabouts(worst, result.metric_rows).worst:
        text += f", worst for {few_words(slice_name(drifted.slice), 7)}"
    elif result.explanation and result.segments and has_cause(result):
        text += f"; {few_words(name_of(result.explanation), 3)} is worst where {few_words(result.segments[0].rule, 7)}"
    return f"{text}."


def tiles(result: BaseResult) -> list[Tile]:
    worst = breach.leading_breach(result)
    if worst is None:
        return release.tiles(result)
    first, *others = release.tiles(result)
    return [first, *filter(None, [_since(result, worst), _where(result, worst)]), *others][: release.MOST_TILES]


def chart(result: BaseResult) -> Chart | None:
    worst = breach.leading_breach(result)
    drawn = over_time.chart_of_gate(result, worst) if worst else next(over_time.time_charts(result), None)
    return drawn or release.chart(result)


def _since(result: BaseResult, verdict: Verdict) -> Tile | None:
    """The period in which the breach began, or else the first of the runs in a row that have it."""
    found = whereabouts(verdict, result.metric_rows)
    first_run = over_time.first_breached_run(result, verdict)
    if (period := verdict.since or found.since) and not (found.may_be_earlier and first_run):
        return Tile("Since", f"{period} or earlier" if found.may_be_earlier else period, "the period in which it began")
    return Tile("Since", first_run, "the first run with this breach") if first_run else None


def _where(result: BaseResult, verdict: Verdict) -> Tile | None:
    if own := {column: value for column, value in verdict.slice.items() if column != PERIOD}:
        others = sum(each.name == verdict.name for each in result.breaches) - 1
        return Tile("Where", short(slice_name(own), 60), f"and {others:,} more" if others else "")
    if drifted := whereabouts(verdict, result.metric_rows).worst:
        return Tile("Where", short(slice_name(drifted.slice), 60), f"{figure(drifted.value, digits=2)} there")
    if result.explanation and result.segments and has_cause(result):
        segment = result.segments[0]
        aside = f"by {name_of(result.explanation)}; {figure(segment.share, 'share')} of the rows"
        return Tile("Where", short(segment.rule, 60), aside)
    return None
