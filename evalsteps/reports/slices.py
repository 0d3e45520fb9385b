"""The slices of a result, worst first."""

from collections.abc import Iterator
from dataclasses import dataclass

from evalsteps.reports import charts
from evalsteps.reports.content import TextTable, currency_of, supported, with_interval
from evalsteps.reports.figures import Figure, money_axis, slice_label
from evalsteps.result import Result
from evalsteps.result.untyped import BREACHES, Row, overall
from evalsteps.support.words import figure

IN_VIEW, MOST_ROWS, MOST_GROUPINGS, MOST_CHARTS = 12, 1_500, 20, 4
FEW_ROWS = 30
_TELLING = ("savings", "roc_auc", "balanced_accuracy", "rmse", "recall", "accuracy", "mae")
Slice = tuple[tuple[str, str | None], ...]


@dataclass(frozen=True)
class Sliced:
    title: str
    figure: Figure | None
    worst: TextTable
    rest: TextTable
    left_out: int


def telling_metrics(result: Result) -> list[str]:
    own = overall(result)
    return [name for name in _TELLING if own.get(name, {}).get("value") is not None]


def sliced(result: Result) -> Iterator[Sliced]:
    groupings: dict[tuple[str, ...], dict[Slice, dict[tuple[str, str], Row]]] = {}
    for row in result.document["metrics"]:
        if row["slice"] and row["model"] in ("model", "champion"):
            figures = groupings.setdefault(tuple(row["slice"]), {}).setdefault(tuple(row["slice"].items()), {})
            figures[row["metric"], row["model"]] = row
    room = MOST_ROWS
    for at, (columns, slices) in enumerate(sorted(groupings.items(), key=lambda each: len(each[1]))[:MOST_GROUPINGS]):
        found = _one_grouping(result, columns, slices, max(IN_VIEW, room), at < MOST_CHARTS)
        room -= len(found.rest.rows)
        yield found


def _one_grouping(
    result: Result, columns: tuple[str, ...], slices: dict[Slice, dict[tuple[str, str], Row]], room: int, drawn: bool
) -> Sliced:
    document, currency = result.document, currency_of(result)
    gates = sorted(
        (each for each in document["gates"] if set(each["slice"]) == set(columns)),
        key=lambda each: each["status"] not in BREACHES,
    )
    names = [
        name
        for name in dict.fromkeys([*(gate["metric"] for gate in gates), *telling_metrics(result), "label_coverage"])
        if document["definitions"].get(name, {}).get("direction")
    ][:2]
    main, about = names[0], document["definitions"][names[0]]
    breached = {frozenset(gate["slice"].items()) for gate in gates if gate["status"] in BREACHES}

    def badness(key: Slice) -> tuple[bool, bool, float]:
        row = slices[key][main, "model"]
        return (
            frozenset(key) not in breached,
            row["value"] is None or row["rows"] < FEW_ROWS,
            about["direction"] * (row["value"] or 0),
        )

    order = sorted(slices, key=badness)
    has_champion = (main, "champion") in slices[order[0]]
    cells = {tuple(each["slice"].items()): each for each in document.get("money", {}).get("cells", ())}
    header = [" and ".join(columns), "rows", f"{main} (95% interval)", *["champion"] * has_champion, *names[1:]]
    header += ["cost of false alarms", "cost of misses"] * bool(cells)
    rows = []
    for key in order[:room]:
        figures = slices[key]
        others = [
            figures[each] for each in [(main, "champion")] * has_champion + [(name, "model") for name in names[1:]]
        ]
        rows.append(
            [
                charts.short(slice_label(dict(key)), 60) + " ✕" * (frozenset(key) in breached),
                f"{figures['rows', 'model']['value']:,.0f}",
                with_interval(figures[main, "model"], about["unit"], currency),
                *(
                    supported(row["value"], document["definitions"][row["metric"]]["unit"], row["low"], row["high"])
                    for row in others
                ),
                *(supported(cells[key][cell]["cost"], "money") for cell in ("fp", "fn") if cells),
            ]
        )
    shown = [
        (key, slices[key][main, "model"]) for key in order[:IN_VIEW] if slices[key][main, "model"]["value"] is not None
    ]
    chart = None
    if drawn and len(shown) > 1:
        ranges = [
            charts.Range(
                slice_label(dict(key)),
                row["value"],
                row["low"],
                row["high"],
                other=slices[key].get((main, "champion"), {}).get("value"),
            )
            for key, row in shown
        ]
        total = overall(result)[main]["value"]
        marks = (
            {total: f"all rows: {figure(total, about['unit'], digits=3)}"}
            if total is not None and about["unit"] not in ("money", "count")
            else {}
        )
        caption = "Dots and 95% intervals are the model's." + " Diamonds are the champion." * has_champion
        title = f"The worst {len(shown)} of {len(order):,}" if len(order) > IN_VIEW else ""
        chart = Figure(title, charts.ranges(ranges, money_axis(result, main, about["unit"]), marks), caption)
    return Sliced(
        f"By {' and '.join(columns)}",
        chart,
        TextTable(header, rows[:IN_VIEW]),
        TextTable(header, rows[IN_VIEW:]),
        len(order) - len(rows),
    )
