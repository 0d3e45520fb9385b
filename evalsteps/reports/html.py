"""report.html: one file that needs no network, of bounded size whatever the data."""

from evalsteps.reports.leads import campaign, lead_for, release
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
from evalsteps.result.remarks import caveats_of

LONGEST_CONFIG = 30_000


def html(result: BaseResult) -> str:
    lead, drifted = lead_for(result), drift.section(result)
    chart = lead.chart(result)
    has_breached_slice = any(breach.slice for breach in result.breaches)
    sections = dict(lead.SECTIONS)
    sections["slices"] |= has_breached_slice and lead is not campaign
    sections["drift"] |= bool(drifted and drifted.worst.rows) and lead is not campaign
    sections["trial"] |= lead is release  # a choice among candidates on a trial
    caveats = caveats_of(result.gates)
    notes = [note for note in result.notes if not any(note.message in caveat for caveat in caveats)]
    return template("report.html").render(
        result=result,
        is_campaign=lead is campaign,
        sections=sorted(sections.items(), key=lambda section: not section[1]),
        windows=verdict.windows(result),
        headline=verdict.headline(result),
        tone=verdict.tone(result),
        sentence=lead.sentence(result),
        tiles=lead.tiles(result),
        lead_chart=chart,
        leading_cause=leading_cause(result),
        explained=causes.section(result),
        on_money=money_text.sentences(result),
        request_tables=[] if result.trial else request.request_tables(result),
        grid=None if result.trial else request.grid_table(result),
        trial_tables=trial.tables(result),
        trial_charts=list(trial.trial_charts(result)),
        gates=gates.cards(result, drawn=chart),
        caveats=caveats,
        notes=sorted(notes, key=lambda note: not note.is_doubt),
        choice=leaderboard.choice(result),
        leaderboard=leaderboard.table(result),
        gate_count=len(result.verdicts_by_gate()),
        comparison=money.comparison_table(result, with_limit=True),
        outcomes=money.outcome_table(result),
        money_charts=[each for each in money.money_charts(result) if each != chart],
        drift=drifted,
        time_charts=[each for each in over_time.time_charts(result) if each != chart],
        main_metrics=model.main_table(result),
        other_metrics=model.other_table(result),
        meanings=model.meanings(result),
        model_charts=list(model.model_charts(result)),
        groupings=list(slices.groupings(result)),
        has_breached_slice=has_breached_slice,
        config_lines=_config_lines(result.settings.as_text()),
    )


def _config_lines(text: str) -> list[str]:
    return text[:LONGEST_CONFIG].split("\n") if text else []
