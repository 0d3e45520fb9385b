"""After a campaign: its plan against what happened, for all of it and for each wave."""

from collections.abc import Iterator
from typing import NamedTuple

from evalsteps.reports.drawing.labels import slice_label
from evalsteps.reports.drawing.numbers import rounded, with_interval
from evalsteps.reports.drawing.tables import Cell, TextTable
from evalsteps.result import BaseResult, leading
from evalsteps.result.rows import MODEL, Figure, Slice, Unit
from evalsteps.result.trial import TrialPart
from evalsteps.support.words import counted

FEW_CONTROLS = 30
_REALISED = (
    leading.REALISED_CASH_OUT,
    leading.REALISED_CUSTOMERS_KEPT,
    leading.REALISED_SAVINGS_AMOUNT,
    leading.REALISED_ROI,
)


class Item(NamedTuple):
    title: str
    unit: Unit
    planned: float | None
    actual: Figure


class Comparison(NamedTuple):
    part: TrialPart
    treated: Item
    cash_out: Item
    kept: Item
    net_gain: Item
    roi: Item

    @property
    def items(self) -> tuple[Item, ...]:
        return self[1:]


def comparisons(result: BaseResult) -> Iterator[Comparison]:
    """For all rows first, and then for each slice. There are none unless a campaign was measured."""
    trial = result.trial
    if trial is None or trial.refusal or leading.REALISED_CASH_OUT not in result.overall():
        return
    rows = (row for row in result.metric_rows if row.model == MODEL and row.metric in _REALISED)
    figures = {(row.metric, frozenset(row.slice.items())): row.figure for row in rows}
    for part in trial.parts:
        cash, kept, gain, roi = (
            figures.get((name, frozenset(part.slice.items())), Figure(value=None)) for name in _REALISED
        )
        plan = part.plan
        yield Comparison(
            part,
            Item("customers reached", "count", part.treated, Figure(value=part.reached)),
            Item("cash out", "money", plan.cash_out if plan else None, cash),
            Item("customers kept", "count", plan.customers_kept if plan else None, kept),
            Item("net gain", "money", plan.net_gain if plan else None, gain),
            Item("return", "share", plan.net_gain / plan.cash_out if plan and plan.cash_out else None, roi),
        )


def is_wave(result: BaseResult, values: Slice) -> bool:
    campaign = result.settings.campaign
    return campaign is not None and list(values) == [campaign.wave]


def over_budget(result: BaseResult) -> list[str]:
    """A sentence where more cash went out than the budget allowed."""
    campaign = result.settings.campaign
    if campaign is None or (budget := campaign.budget) is None:
        return []
    columns = [campaign.wave] if campaign.wave else []
    parts = [each.cash_out.actual.value or 0 for each in comparisons(result) if list(each.part.slice) == columns]
    if not (over := [cash - budget for cash in parts if round(cash, 2) > budget]):
        return []
    where = f", in {counted(len(over), 'wave')} of {len(parts)}" if campaign.wave else ""
    return [f"It paid {rounded(sum(over), 'money', currency=result.currency)} more than its budget{where}."]


def tables(result: BaseResult) -> list[tuple[str, TextTable]]:
    if not (found_parts := list(comparisons(result))):
        return []
    whole, *parts = found_parts
    corner = f"amounts in {result.currency}" if result.currency else "the campaign"
    rows = [
        [Cell(item.title), Cell(planned(item)), with_interval(item.actual, item.unit)]
        for item in whole.items
        if item.actual.value is not None
    ]
    found = [
        ("Plan against actual", TextTable([corner, "plan", "actual (95% interval)"], rows).without_empty_columns())
    ]
    if waves := [each for each in parts if is_wave(result, each.part.slice)]:
        header = ["wave", "treated", "controls", "cash out", "planned gain", "net gain (95% interval)"]
        found.append(("Waves", TextTable(header, [*map(_wave_row, waves), _wave_row(whole)]).without_empty_columns()))
    return found


def planned(item: Item) -> str:
    if item.planned is None:
        return ""
    if item.unit == "count":
        return f"{item.planned:,.0f}"
    return rounded(item.planned, item.unit, item.actual.low, item.actual.high)  # to the digits of the actual


def _wave_row(wave: Comparison) -> list[Cell]:
    part = wave.part
    return [
        Cell(slice_label(part.slice) if part.slice else "all"),
        Cell(f"{part.treated:,.0f}"),
        Cell(f"{part.controls:,}", ("too few to rely on",) if part.controls < FEW_CONTROLS else ()),
        with_interval(wave.cash_out.actual, "money"),
        Cell(planned(wave.net_gain)),
        with_interval(wave.net_gain.actual, "money"),
    ]
