"""report.html: one file that needs no network, of bounded size whatever the data."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import jinja2
from markupsafe import Markup

from evalsteps.reports import content, figures, slices
from evalsteps.reports.charts import short
from evalsteps.reports.content import TextTable, mark, supported
from evalsteps.result import Result
from evalsteps.result.untyped import Row, breaches, overall
from evalsteps.support.words import figure

MOST_GATES, GATES_DRAWN, ENTRIES_DRAWN, MESSAGES, MOST_METRICS = 100, 30, 10, 4, 150
_CELL_NAMES = {
    "tp": "treated, positive",
    "fp": "treated, negative",
    "fn": "not treated, positive",
    "tn": "not treated, negative",
}
_CAMPAIGN_CELLS = {
    "tp": "would leave, treated",
    "fp": "would stay, treated",
    "fn": "would leave, missed",
    "tn": "would stay, left alone",
}


@dataclass(frozen=True)
class GateCard:
    name: str
    mark: str
    messages: list[str]
    svg: Markup | None


def html(result: Result) -> str:
    document, money = result.document, result.document.get("money", {})
    is_judged = result.status not in ("invalid", "error")
    known = document.get("definitions", {})
    rest = [name for name in known if name not in content.main_metrics(result)][:MOST_METRICS]
    reasons = {name: f" No value: {row['reason']}." for name, row in overall(result).items() if row["reason"]}
    return _template().render(
        result=result,
        document=document,
        headline=content.HEADLINES[result.status],
        tally=content.tally_of_gates(result),
        causes=[*map(_gist, document["problems"]), *(gate["message"] for gate in breaches(result))],
        has_breached_slice=any(gate["slice"] for gate in breaches(result)),
        paragraph=content.money_paragraph(result),
        tiles=list(_tiles(result)),
        gates=list(_gate_cards(result)),
        gate_count=len({gate["name"] for gate in document["gates"]}),
        ways=content.money_table(result, with_limit=True),
        cells=_cell_table(result),
        money=money,
        money_figures=list(figures.money_figures(result)) if is_judged else [],
        model_figures=list(figures.model_figures(result)) if is_judged else [],
        time_figures=list(figures.time_figures(result, next(iter(slices.telling_metrics(result)), None))),
        main_metrics=content.metric_table(result, content.main_metrics(result)),
        other_metrics=content.metric_table(result, rest) if rest else None,
        meanings={name: each["meaning"] + reasons.get(name, "") for name, each in known.items()},
        slices=list(slices.sliced(result)),
        config=json.dumps(document["config"], indent=1, ensure_ascii=False)[:30_000].split("\n")
        if "config" in document
        else [],
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("evalsteps.reports", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else short(str(value), 1_500),
    )
    environment.filters |= {"figure": figure, "gist": _gist}
    return environment.get_template("report.html")


def _gist(problem: Row) -> str:
    """The message without its examples, which the page lists."""
    return re.sub(r" \((?:[^()]* )?row \d.*\)", "", problem["message"]) if problem["examples"] else problem["message"]


def _tiles(result: Result) -> Iterator[tuple[str, str, str]]:
    own, currency = overall(result), content.currency_of(result)
    titles = {
        "measured_savings_amount": "Measured saving",
        "savings_amount": "Projected saving",
        "spend": "Projected spend",
    }
    names = [name for name in [*titles, *content.main_metrics(result)] if own.get(name, {}).get("value") is not None]
    for name in names[:3]:
        row, unit = own[name], result.document["definitions"][name]["unit"]
        yield (
            titles.get(name, name),
            supported(row["value"], unit, row["low"], row["high"], currency),
            content.interval(row, unit),
        )


def _gate_cards(result: Result) -> Iterator[GateCard]:
    gates: dict[str, list[Row]] = {}
    for gate in content.gates_in_order(result):
        gates.setdefault(gate["name"], []).append(gate)
    for at, (name, entries) in enumerate(list(gates.items())[:MOST_GATES]):
        entries = sorted(entries, key=lambda each: (content.MARKS.index(mark(each)), content.margin(each)))
        marks = [mark(each) for each in entries]
        shown = entries[: max(1, min(MESSAGES, marks.count("fail") + marks.count("warn")))]
        messages = [short(each["message"], 700) for each in shown]
        if len(entries) > 1:
            counts = ", ".join(f"{marks.count(each):,} {each}" for each in dict.fromkeys(marks))
            messages.append(f"Of {len(entries):,} slices: {counts}.")
        yield GateCard(
            name, marks[0], messages, figures.gate_chart(result, entries[:ENTRIES_DRAWN]) if at < GATES_DRAWN else None
        )


def _cell_table(result: Result) -> TextTable | None:
    cells = result.document.get("money", {}).get("cells")
    if not cells or not sum(cells[0][cell]["customers"] or 0 for cell in _CELL_NAMES):
        return None
    rows = []
    for cell, name in (_CAMPAIGN_CELLS if "campaign" in result.document["config"] else _CELL_NAMES).items():
        customers, cost = cells[0][cell]["customers"], cells[0][cell]["cost"]
        each = supported(cost / customers, "money") if customers and cost is not None else ""
        rows.append([f"{name} ({cell})", f"{customers or 0:,.0f}", each, supported(cost, "money")])
    currency = content.currency_of(result)
    return TextTable([f"projected{f', in {currency}' if currency else ''}", "customers", "cost each", "cost"], rows)
