"""What the reports say, apart from how each one shows it. All of it is plain text, still to be escaped."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evalsteps.result import Result
from evalsteps.result.untyped import BREACHES, Row, overall
from evalsteps.support.words import counted, figure, slice_name

HEADLINES = {
    "pass": "Passed",
    "warn": "Passed with warnings",
    "fail": "Failed",
    "invalid": "Invalid data",
    "error": "Could not run",
}
MAIN_METRICS = (
    *("roc_auc", "average_precision", "precision", "recall", "f1", "accuracy", "balanced_accuracy"),
    *("f1_macro", "roc_auc_macro", "mcc", "log_loss", "r2", "rmse", "mae", "mape", "median_error", "mad"),
)
_POLICY_NAMES = {"expected_cost": "advice", "recommended": "advice", "perfect": "limit"}
MARKS = ("fail", "warn", "pass", "skipped")
SIDES = ("model", "champion", "difference", "naive")


@dataclass(frozen=True)
class TextTable:
    """The first column names the row; the others hold figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def currency_of(result: Result) -> str:
    return str(result.document.get("money", {}).get("currency", ""))


def supported(
    value: float | None, unit: str, low: float | None = None, high: float | None = None, currency: str = ""
) -> str:
    """With no more digits than the interval supports: to the second digit of its half-width."""
    if value is None or unit == "count" or low is None or high is None or not high > low:
        if unit == "money" and value is not None and abs(value) >= 500:
            return f"{value:,.0f} {currency}".rstrip()
        return figure(round(value, 2) if value and unit == "count" else value, unit, currency)
    factor = 100 if unit == "share" else 1
    digits = 1 - math.floor(math.log10(factor * (high - low) / 2))
    if digits > 9 or abs(value) >= 1e15:
        return figure(value, unit, currency)
    text = f"{round(factor * value, digits) + 0.0:,.{max(digits, 0)}f}"
    return text + {"share": "%", "money": f" {currency}".rstrip()}.get(unit, "")


def interval(row: Row, unit: str, currency: str = "") -> str:
    low, high = row.get("low"), row.get("high")
    if low is None or high is None:
        return ""
    ends = (round(low), round(high)) if unit == "count" and high - low > 2 else (low, high)
    return f"{supported(ends[0], unit, low, high)} to {supported(ends[1], unit, low, high, currency)}"


def with_interval(row: Row, unit: str, currency: str = "", key: str = "value") -> str:
    if row[key] is None:
        return "no value"
    ends = interval(row, unit)
    return supported(row[key], unit, row.get("low"), row.get("high"), currency) + (f" ({ends})" if ends else "")


def mark(gate: Row) -> str:
    """pass, skipped, or for a breach the severity: fail or warn."""
    return str(gate["severity"] if gate["status"] in BREACHES else gate["status"])


def gates_in_order(result: Result) -> list[Row]:
    return sorted(result.document["gates"], key=lambda gate: MARKS.index(mark(gate)))


def margin(gate: Row) -> float:
    """How far the value is within its limits."""
    ends = [(side, gate[end]) for side, end in ((1, "min"), (-1, "max")) if None not in (gate["value"], gate[end])]
    return float(min((side * (gate["value"] - limit) for side, limit in ends), default=math.inf))


def tally_of_gates(result: Result) -> str:
    """Such as "1 of 3 gates breached, on 7,043 rows"."""
    if result.status in ("invalid", "error"):
        problems = result.document["problems"]
        return (
            f"{counted(len(problems), 'problem')} in the data, so no gate was judged"
            if problems
            else "no gate was judged"
        )
    gates, rows = result.document["gates"], counted(overall(result)["rows"]["value"], "row")
    names = {status: {gate["name"] for gate in gates if gate["status"] in status} for status in (BREACHES, ("pass",))}
    total, breached = len({gate["name"] for gate in gates}), len(names[BREACHES])
    if breached:
        return f"{breached} of {counted(total, 'gate')} breached, on {rows}"
    held = len(names["pass",])
    return (
        f"{held} of {counted(total, 'gate')} passed{f', {total - held} skipped' * (held < total)}, on {rows}"
        if total
        else f"no gates, {rows}"
    )


def metric_table(result: Result, names: Sequence[str]) -> TextTable:
    sides = {side: rows for side in SIDES if (rows := overall(result, side))}
    known = result.document.get("definitions", {})
    shown = [name for name in names if name in sides.get("model", {})]
    table = [
        [name, *(_cell(rows.get(name), known[name]["unit"], side, result) for side, rows in sides.items())]
        for name in shown
    ]
    return TextTable(["metric", *(f"{side} (95% interval)" if side == "model" else side for side in sides)], table)


def main_metrics(result: Result) -> list[str]:
    own = overall(result)
    gated = [gate["metric"] for gate in result.document["gates"] if "basis" not in gate]
    return list(dict.fromkeys([*[name for name in MAIN_METRICS if name in own][:7], *gated]))[:10]


def _cell(row: Row | None, unit: str, side: str, result: Result) -> str:
    if row is None:
        return ""
    if side in ("naive", "champion") and row["value"] is not None:
        return supported(row["value"], unit, row["low"], row["high"], currency_of(result))
    noise = "" if row.get("noise") is None else f" (noise: up to {figure(row['noise'], digits=2)})"
    return with_interval(row, unit, currency_of(result)) + noise


def ways(result: Result) -> Iterator[tuple[str, str, Row]]:
    """Policies and baselines, each with its name, its kind and its cost."""
    document = result.document
    policies = document.get("money", {}).get("policies")
    for policy in sorted(policies or (), key=lambda each: each["name"] == "perfect"):
        kind = _POLICY_NAMES.get(policy["name"], policy["name"])
        name = {"recommended": "tuned", "perfect": "perfect", "expected_cost": "per customer"}.get(policy["name"], kind)
        yield f"{name}: {policy['policy']}", kind, policy
    for side in () if policies else SIDES[:2]:
        if (own := overall(result, side)) and own.get("cost", {}).get("value") is not None:
            saved = own["savings_amount"]
            yield (
                side,
                side,
                saved
                | {"cost": own["cost"]["value"], "savings_amount": saved["value"], "savings": own["savings"]["value"]},
            )
    baselines = sorted(
        (row for row in document["baselines"] if not row["slice"] and row["cost"] is not None),
        key=lambda row: row["cost"],
    )
    for row in baselines[:8]:
        cheapest = baselines[0]["cost"]
        name = row["name"] + (" (cheapest baseline)" if row["naive"] else "")
        yield (
            name,
            "baseline",
            {"cost": row["cost"], "savings_amount": None if row["naive"] else cheapest - row["cost"]},
        )


def money_table(result: Result, with_limit: bool = False) -> TextTable:
    currency, rows = currency_of(result), []
    for name, kind, way in ways(result):
        if kind != "limit" or with_limit:
            saved = "" if way["savings_amount"] is None else with_interval(way, "money", key="savings_amount")
            share = "" if way.get("savings") is None else figure(way["savings"], "share")
            treated = "" if way.get("treated") is None else f"{way['treated']:,.0f}"
            rows.append([name, treated, supported(way["cost"], "money"), saved, share])
    header = [f"projected{f', in {currency}' if currency else ''}", "treated", "cost", "saves (95% interval)", "share"]
    kept = [at for at in range(len(header)) if any(row[at] for row in rows)]
    return TextTable([header[at] for at in kept], [[row[at] for at in kept] for row in rows])


def money_paragraph(result: Result) -> str:
    """For a reader who will read nothing else."""
    own, money, config = overall(result), result.document.get("money", {}), result.document.get("config", {})
    saved, currency = own.get("savings_amount"), currency_of(result)
    sentences = []
    if saved and saved["value"] is not None:
        naive = next(row for row in result.document["baselines"] if row["naive"] and not row["slice"])
        against = {"treat_all": "treating everyone", "treat_none": "treating no one"}.get(
            naive["name"], f"“{naive['name']}”"
        )
        share = own["savings"]["value"]
        policy = next(iter(money.get("policies", ())), None)
        everyone = counted(own["rows"]["value"], "customer" if policy else "row")
        sentences += [
            f"The model treats {policy['treated']:,.0f} of {_population(result, everyone)}."
            if policy
            else f"The model decides on {everyone}.",
            f"It is projected to {'save' if saved['value'] >= 0 else 'lose'} {_give_or_take(saved, currency)}, "
            f"against {against}, the cheapest way to do without it."
            + ("" if share is None else f" That is {figure(abs(share), 'share')} of the cost."),
        ]
        if saved["low"] is not None and saved["low"] < 0 < saved["high"]:
            sentences.append("It is too close to tell from no difference.")
        if saved["rows"] < own["rows"]["value"] and not config.get("campaign", {}).get("treated"):
            sentences.append(f"The amounts cover the {saved['rows']:,} whose outcome is known.")
        sentences.append(_assumptions(config, currency))
        if (even := money.get("break_even_acceptance")) is not None:
            sentences.append(
                f"It breaks even against doing nothing if {figure(even, 'share')} of would-be leavers accept."
                if even <= 1
                else "It would not break even against doing nothing even if every would-be leaver accepted."
            )
    if (measured := own.get("measured_savings_amount")) and measured["value"] is not None:
        verb = "saved" if measured["value"] >= 0 else "lost"
        sentences.append(
            f"Measured against its control group, the campaign {verb} {_give_or_take(measured, currency)}."
        )
    return " ".join(sentences)


def _population(result: Result, rows: str) -> str:
    return (
        f"the customers that {rows.replace('customer', 'weighted row')} stand for"
        if result.document["config"]["data"].get("weight")
        else rows
    )


def _give_or_take(row: Row, currency: str) -> str:
    amount = supported(abs(row["value"]), "money", row["low"], row["high"], currency)
    if row["low"] is None:
        return amount
    reach = max(row["high"] - row["value"], row["value"] - row["low"])
    return f"{amount}, give or take {supported(reach, 'money', row['low'], row['high'])}"


def _assumptions(config: Row, currency: str) -> str:
    def shown(amount: float | str) -> str:
        return (
            f"“{amount.replace(' * ', ' × ')}”" if isinstance(amount, str) else f"{figure(amount)} {currency}".rstrip()
        )

    if campaign := config.get("campaign"):
        value, offer, contact = (shown(campaign[key]) for key in ("value", "offer", "contact"))
        leavers, loyal = (
            shown(share) if isinstance(share, str) else f"{100 * share:g}%"
            for share in (campaign["acceptance"], campaign["redemption"])
        )
        budget = f", within a budget of {shown(campaign['budget'])}" if "budget" in campaign else ""
        return (
            f"This assumes that a leaver costs {value}{f', a contact {contact}' * bool(campaign['contact'])} and the "
            f"offer {offer}, and that {leavers} of would-be leavers and {loyal} of loyal customers take it{budget}."
        )
    cells = {"fn": "a miss", "fp": "a false alarm", "tp": "a hit", "tn": "a correct pass"}
    costs = [
        f"{words} costs {shown(config['costs'][cell])}" for cell, words in cells.items() if cell in config["costs"]
    ]
    return (
        f"This assumes that {', '.join(costs[:-1])}{' and ' * (len(costs) > 1)}{costs[-1]}."
        if costs
        else "This assumes the configured cost matrix."
    )


def gate_label(gate: Row) -> str:
    return str(gate["name"] + (f" [{slice_name(gate['slice'])}]" if gate["slice"] else ""))
