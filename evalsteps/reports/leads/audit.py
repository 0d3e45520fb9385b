"""An audit leads with what is breached, drawn over time: since when, and where."""

from evalsteps.reports.drawing.charts import Chart
from evalsteps.reports.drawing.labels import short
from evalsteps.reports.drawing.tables import Tile
from evalsteps.reports.leads import breach, release
from evalsteps.reports.sections import over_time
from evalsteps.reports.sections.verdict import tally
from evalsteps.result import BaseResult, leading
from evalsteps.result.causes import Segment
from evalsteps.result.causes_text import name_of
from evalsteps.result.rows import PERIOD, Verdict
from evalsteps.result.whereabouts import whereabouts_in
from evalsteps.support.words import figure, slice_name

SECTIONS = dict.fromkeys(("gates", "causes", "time", "drift", "notes"), True)
SECTIONS |= dict.fromkeys(("money", "model", "slices", "plan", "trial", "candidates"), False)
_MOST_WORDS = 40


def sentence(result: BaseResult) -> str:
    worst = breach.leading_breach(result)
    if worst is None:
        return release.sentence(result)
    text, clauses = f"{tally(result)}: {breach.in_words(worst, result.currency)}", []
    if since := _since(result, worst):
        clauses.append(f"{'' if worst.since else ','} since {since.value}")
    if place := whereabouts_in(result, worst).worst:
        clauses.append(f", worst for {slice_name(place.slice)}")
    elif result.explanation and (segment := _segment(result, worst)):
        clauses.append(f"; {name_of(result.explanation)} is worst where {segment.rule}")
    for clause in clauses:  # the tiles have what does not fit
        text += clause if len((text + clause).split()) <= _MOST_WORDS else ""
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
    if verdict.since:
        return Tile("Since", verdict.since, "the period in which it began")
    found, first_run = whereabouts_in(result, verdict), over_time.first_breached_run(result, verdict)
    if found.since and not (found.may_be_earlier and first_run and first_run < found.since):
        days = found.since + " or earlier" * found.may_be_earlier + (f", until {found.until}" if found.until else "")
        return Tile("Since", days, "by the periods' figures")
    return Tile("Since", first_run, "the first run with this breach") if first_run else None


def _where(result: BaseResult, verdict: Verdict) -> Tile | None:
    if own := {column: value for column, value in verdict.slice.items() if column != PERIOD}:
        others = sum(each.name == verdict.name for each in result.breaches) - 1
        return Tile("Where", short(slice_name(own), 60), f"and {others:,} more" if others else "")
    if place := whereabouts_in(result, verdict).worst:
        shown = figure(place.value, result.definitions[place.metric].unit, digits=3)
        return Tile("Where", short(slice_name(place.slice), 60), f"{shown} there")
    if result.explanation and (segment := _segment(result, verdict)):
        aside = f"by {name_of(result.explanation)}; {figure(segment.share, 'share')} of the rows"
        return Tile("Where", short(segment.rule, 60), aside)
    return None


def _segment(result: BaseResult, verdict: Verdict) -> Segment | None:
    """Where the model is worst. That says nothing of a breach about the feed or a column."""
    is_of_the_data = verdict.metric.partition("[")[0] in (*leading.OF_THE_FEED, *leading.OF_COLUMNS)
    return result.segments[0] if result.segments and verdict.status == "fail" and not is_of_the_data else None
