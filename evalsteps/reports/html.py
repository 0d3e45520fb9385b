"""report.html: one file that needs no network, of bounded size whatever the data."""

from evalsteps.reports.sections import (
    causes,
    drift,
    gates,
    leaderboard,
    model,
    money,
    money_text,
    over_time,
    request,
    slices,
    trial,
    verdict,
)
from evalsteps.reports.templates import template
from evalsteps.result import BaseResult
from evalsteps.result.causes_text import leading_cause

LONGEST_CONFIG = 30_000


def html(result: BaseResult) -> str:
    return template("report.html").render(
        result=result,
        windows=verdict.windows(result),
        headline=verdict.headline(result),
        tally=verdict.tally_sentence(result),
        causes=[] if result.error else result.causes_without_cells,  # the page lists the examples further down
        leading_cause=leading_cause(result),
        explained=causes.section(result),
        paragraph=" ".join(money_text.sentences(result)),
        tiles=verdict.tiles(result),
        request_tables=[] if result.trial else request.request_tables(result),
        grid=None if result.trial else request.grid_table(result),
        trial_tables=trial.tables(result),
        trial_charts=list(trial.trial_charts(result)),
        gates=gates.cards(result),
        choice=leaderboard.choice(result),
        leaderboard=leaderboard.table(result),
        gate_count=len(result.verdicts_by_gate()),
        comparison=money.comparison_table(result, with_limit=True),
        outcomes=money.outcome_table(result),
        money_charts=list(money.money_charts(result)),
        drift=drift.section(result),
        time_charts=list(over_time.time_charts(result)),
        main_metrics=model.main_table(result),
        other_metrics=model.other_table(result),
        meanings=model.meanings(result),
        model_charts=list(model.model_charts(result)),
        groupings=list(slices.groupings(result)),
        has_breached_slice=any(breach.slice for breach in result.breaches),
        config_lines=_config_lines(result.settings.as_text()),
    )


def _config_lines(text: str) -> list[str]:
    return text[:LONGEST_CONFIG].split("\n") if text else []
