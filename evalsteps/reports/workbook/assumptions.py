"""The assumptions of a plan as named cells, and the formulas of any part of the plan over them.

Each part is its planned amount × how far the assumptions that it rests on have been changed. So the formulas give the
run's own figures, also where a term differs from customer to customer.
"""

from typing import Any, NamedTuple

from evalsteps.reports.workbook.sheet import Sheet, Value, return_on
from evalsteps.result.money import Plan

SHEET = "Plan"
PLAN_HEADER = (
    *("treated", "customers kept", "value kept", "cash out", "net gain", "return"),
    *(f"as planned: {part}" for part in ("kept", "their value", "their offers", "offers to the loyal", "contacts")),
)


class _Assumption(NamedTuple):
    title: str
    style: str
    planned: float


class Assumptions:
    def __init__(self, whole: Plan) -> None:
        def mean(amount: float, among: float) -> float:
            return amount / among if among else 0.0

        kept, treated = whole.customers_kept, whole.leavers + whole.stayers
        self._by_name = {
            "acceptance": _Assumption("Would-be leavers who take the offer", "share", mean(kept, whole.leavers)),
            "redemption": _Assumption(
                "Loyal customers who take it", "share", mean(whole.offers_to_stayers, whole.offers_open_to_stayers)
            ),
            "customer_value": _Assumption(
                "Value of a kept customer, on average", "number", mean(whole.value_kept, kept)
            ),
            "offer_size": _Assumption("The offer, as a share of the planned one", "share", 1.0),
            "contact": _Assumption("Cost of a contact, on average", "number", mean(whole.contacts, treated)),
        }

    def write(self, sheet: Sheet, book: Any) -> None:
        sheet.section("Assumptions", ["Change the shaded cells", "to try", "as planned"])
        for name, each in self._by_name.items():
            sheet.add(each.title, Value(each.planned, f"{each.style} to try"), Value(each.planned, each.style))
            book.define_name(name, f"={SHEET}!$B${sheet.row}")
            book.define_name(f"planned_{name}", f"={SHEET}!$C${sheet.row}")
        sheet.add("The same customers are treated whatever is tried. To choose them anew, add [[scenarios]].")

    def cells_of(self, plan: Plan) -> list[Value]:
        """The cells under PLAN_HEADER, from column B on."""
        accepted, valued = self._change("acceptance"), self._change("customer_value")
        # Where nothing was planned, the amount is that for each unit of the assumption.
        to_the_loyal = plan.offers_to_stayers if self._is_planned("redemption") else plan.offers_open_to_stayers
        contacts = plan.contacts if self._is_planned("contact") else plan.leavers + plan.stayers
        offers = f"(J{{row}}*{accepted}+K{{row}}*{self._change('redemption')})*offer_size"
        return [
            Value(plan.treated, "count"),
            Value(plan.customers_kept, "count", f"=H{{row}}*{accepted}"),
            Value(plan.value_kept, formula=f"=I{{row}}*{accepted}*{valued}"),
            Value(plan.cash_out, formula=f"={offers}+L{{row}}*{self._change('contact')}"),
            Value(plan.net_gain, formula="=D{row}-E{row}"),
            return_on(plan.net_gain, plan.cash_out, "F{row}", "E{row}"),
            Value(plan.customers_kept, "count"),
            *map(Value, (plan.value_kept, plan.offers_to_leavers, to_the_loyal, contacts)),
        ]

    def net_gain_at(self, whole_row: int, offer: str, acceptance: str) -> str:
        """The formula of the whole plan's net gain, given the cells with another size of offer and acceptance."""
        value, to_the_kept, to_the_loyal, contacts = (f"{SHEET}!${column}${whole_row}" for column in "IJKL")
        kept = f"{acceptance}/planned_acceptance*({value}*{self._change('customer_value')}-{offer}*{to_the_kept})"
        return f"={kept}-{offer}*{to_the_loyal}*{self._change('redemption')}-{contacts}*{self._change('contact')}"

    def _is_planned(self, name: str) -> bool:
        return self._by_name[name].planned != 0

    def _change(self, name: str) -> str:
        return f"{name}/planned_{name}" if self._is_planned(name) else name
