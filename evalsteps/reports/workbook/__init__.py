"""report.xlsx: a campaign for finance, whose totals are formulas over its assumptions."""

import datetime
import io
from collections.abc import Callable, Sequence

from xlsxwriter import Workbook

from evalsteps.reports.drawing.labels import slice_label
from evalsteps.reports.sections import against_plan, request, terms, trial, verdict
from evalsteps.reports.sections.against_plan import Comparison, is_wave
from evalsteps.reports.workbook.assumptions import PLAN_HEADER, SHEET, Assumptions
from evalsteps.reports.workbook.sheet import STYLES, Sheet, Value, return_on
from evalsteps.result import BaseResult, leading
from evalsteps.result.money import Plan
from evalsteps.result.rows import Slice
from evalsteps.support.words import slice_name

_ACTUAL_HEADER = ("treated", "reached", "controls", "cash out", "customers kept", "net gain", "low", "high", "return")


def workbook(result: BaseResult) -> bytes:
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"created": datetime.datetime.fromisoformat(result.created).replace(tzinfo=None)})
        formats = {name: book.add_format(style) for name, style in STYLES.items()}
        _write(result, book, lambda name: Sheet(book.add_worksheet(name), formats, first_width=40))
    return content.getvalue()


def _write(result: BaseResult, book: Workbook, new_sheet: Callable[[str], Sheet]) -> None:
    actuals = list(against_plan.comparisons(result))
    plans = [each.part.plan for each in actuals if each.part.plan] if actuals else list(result.money.plans or ())
    sheet = new_sheet(SHEET)
    sheet.section(f"{result.name}: {verdict.headline(result).lower()}, as of {result.as_of}")
    currency = [f"Amounts are in {result.currency}, against doing nothing."] if result.currency else []
    for sentence in [*result.causes_without_cells[:5], *trial.waiting(result), *terms.basis(result), *currency]:
        sheet.add(sentence)
    assumptions = Assumptions(plans[0]) if plans and not plans[0].slice else None
    if assumptions:
        assumptions.write(sheet, book)
        sheet.section("The plan", ["", *PLAN_HEADER])
        sheet.add("all customers", *assumptions.cells_of(plans[0]))
    whole_row = sheet.row
    gain = result.money.outlook.net_gain if result.money.outlook else result.overall().get(leading.NET_GAIN)
    if assumptions and gain and not actuals:
        for title, end in (("95% interval as planned: low", gain.low), ("high", gain.high)):
            sheet.add(title, *[None] * PLAN_HEADER.index("net gain"), Value(end))
    sheet.section("The terms, as the config states them")
    for name, stated in terms.as_stated(result):
        sheet.add(name, Value(stated, "number") if isinstance(stated, float | int) else stated)
    if actuals:
        _against_plan(new_sheet("Plan against actual"), actuals[0], whole_row if assumptions else None)
    for title, are_waves in (("Waves", True), ("Slices", False)):
        own_plans = [each for each in plans if each.slice and is_wave(result, each.slice) == are_waves]
        own = [each for each in actuals if each.part.slice and is_wave(result, each.part.slice) == are_waves]
        if own_plans or own:
            sheet = new_sheet(title)
            if own:
                _actual_parts(sheet, own, are_waves)
            if own_plans and assumptions:
                _planned_parts(sheet, own_plans, assumptions, are_waves)
    if assumptions:
        _scenarios(new_sheet("Scenarios"), result, plans[0], assumptions, whole_row)


def _against_plan(sheet: Sheet, whole: Comparison, plan_row: int | None) -> None:
    sheet.section("Plan against actual", ["", "plan", "actual", "difference", "95% interval: low", "high"])
    for item, column in zip(whole.items, "BECFG", strict=True):
        plan = Value(item.planned, item.unit, f"={SHEET}!{column}{plan_row}" if plan_row else None)
        actual, difference = Value(item.actual.value, item.unit), None
        if item is whole.roi:
            actual = return_on(whole.net_gain.actual.value, whole.cash_out.actual.value, "C6", "C4")
        if item.planned is not None and actual.number is not None:
            difference = Value(actual.number - item.planned, item.unit, "=C{row}-B{row}")
        sheet.add(
            item.title,
            plan,
            actual,
            difference,
            *(Value(end, item.unit) for end in (item.actual.low, item.actual.high)),
        )


def _actual_parts(sheet: Sheet, parts: Sequence[Comparison], are_waves: bool) -> None:
    sheet.section("Actual, as the trial measured it", ["", *_ACTUAL_HEADER])
    rows = []
    for each in parts:
        part, gain, cash = each.part, each.net_gain.actual, each.cash_out.actual.value
        rows.append([Value(number, "count") for number in (part.treated, part.reached, part.controls)])
        rows[-1] += [Value(cash), Value(each.kept.actual.value, "count"), Value(gain.value)]
        caveat = "too few controls to rely on" if part.controls < against_plan.FEW_CONTROLS else None
        roi = return_on(gain.value, cash, "G{row}", "E{row}")
        sheet.add(_name_of(part.slice, are_waves), *rows[-1], Value(gain.low), Value(gain.high), roi, caveat)
    if are_waves:
        totals = _totals(sheet, rows)
        sheet.add("all waves", *totals, None, None, return_on(totals[5].number, totals[3].number, "G{row}", "E{row}"))


def _planned_parts(sheet: Sheet, plans: Sequence[Plan], assumptions: Assumptions, are_waves: bool) -> None:
    sheet.section("The plan", ["", *PLAN_HEADER])
    rows = [assumptions.cells_of(plan) for plan in plans]
    for plan, cells in zip(plans, rows, strict=True):
        sheet.add(_name_of(plan.slice, are_waves), *cells)
    if are_waves:
        totals = _totals(sheet, [cells[:5] for cells in rows])
        sheet.add("all waves", *totals, return_on(totals[4].number, totals[3].number, "F{row}", "E{row}"))


def _name_of(values: Slice, is_of_wave: bool) -> str:
    return slice_label(values) if is_of_wave else slice_name(values)


def _totals(sheet: Sheet, rows: Sequence[Sequence[Value]]) -> list[Value]:
    """The sums of the rows just written, from column B on. A column that lacks a value has no sum."""
    totals = []
    for letter, cells in zip("BCDEFG", zip(*rows, strict=True), strict=False):
        numbers = [cell.number for cell in cells if cell.number is not None]
        formula = f"=SUM({letter}{sheet.row - len(rows) + 1}:{letter}{sheet.row})"
        totals.append(Value(sum(numbers), cells[0].style, formula) if len(numbers) == len(cells) else Value(None))
    return totals


def _scenarios(sheet: Sheet, result: BaseResult, whole: Plan, assumptions: Assumptions, whole_row: int) -> None:
    if scenarios := request.scenarios(result):
        header = ["", "treated", "reserved", "customers kept", "value kept", "cash out", "net gain", "return"]
        basis = ", projected anew from the control group's leavers" if result.trial else ""
        sheet.section(f"Scenarios, each with its own choice of customers{basis}", header)
        for each in scenarios:
            counts = Value(each.treated, "count"), Value(each.spend), Value(each.customers_kept, "count")
            gain = Value(each.net_gain, formula="=E{row}-F{row}")
            amounts = Value(each.net_gain + each.cash_out), Value(each.cash_out), gain
            sheet.add(each.name, *counts, *amounts, return_on(each.net_gain, each.cash_out, "G{row}", "F{row}"))
    if rates := request.grid_acceptances(whole):
        sheet.section("Net gain for the plan's customers, by the size of the offer and the acceptance")
        sheet.add("offer as a share of the planned one", *(Value(rate, "share to try") for rate in rates))
        top = sheet.row
        for size in request.GRID_OFFERS:
            gains = [
                Value(gain, formula=assumptions.net_gain_at(whole_row, "$A{row}", f"{letter}${top}"))
                for letter, gain in zip("BCDEFG", request.grid_row(whole, size), strict=False)
            ]
            sheet.add(Value(size, "share to try"), *gains)
