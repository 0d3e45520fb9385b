"""The slices of a result, worst first. A slice may lack any metric: drift is of other rows than the rest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from evalsteps.reports.drawing import charts
from evalsteps.reports.drawing.charts import Chart, Range
from evalsteps.reports.drawing.labels import short, slice_label
from evalsteps.reports.drawing.numbers import rounded, with_interval, without_interval
from evalsteps.reports.drawing.tables import Cell, TextTable
from evalsteps.result import BaseResult, leading
from evalsteps.result.money import CostsByOutcome
from evalsteps.result.rows import MetricRow, Slice
from evalsteps.support.words import figure

IN_VIEW = 12
MOST_ROWS = 1_500  # over all groupings
MOST_GROUPINGS = 20
MOST_CHARTS = 4
METRICS_SHOWN = 2
FEW_ROWS = 30
Columns = tuple[str, ...]


@dataclass(frozen=True)
class SliceTable:
    """The slices by one column, or by one combination of columns."""

    title: str
    chart: Chart | None
    worst: TextTable
    rest: TextTable
    left_out: int


@dataclass
class _SliceFigures:
    label: str
    is_breached: bool
    costs: CostsByOutcome | None
    model: dict[str, MetricRow] = field(default_factory=dict)
    champion: dict[str, MetricRow] = field(default_factory=dict)


def telling_metrics(result: BaseResult) -> list[str]:
    """The metrics that best tell a good slice or period from a bad one."""
    # After a trial, what was saved as it ran comes first, since that is the headline. Then the first arm's effect.
    effects = [name for name in result.overall() if name.startswith(f"{leading.EFFECT}[")]
    names = [leading.REALISED_SAVINGS_AMOUNT, *effects[:1], *leading.IN_SLICES]
    if result.settings.campaign and not result.settings.is_over_time:  # its amounts are against doing nothing
        names = [leading.NET_GAIN if name == leading.SAVINGS_SHARE else name for name in names]
    of_labels = [name for name in names if result.value_of(name) is not None]
    return of_labels or [name for name in leading.WITHOUT_LABELS if result.value_of(name) is not None][:1]


def groupings(result: BaseResult) -> Iterator[SliceTable]:
    smallest_first = sorted(_slices_by_columns(result).items(), key=lambda item: len(item[1]))
    room = MOST_ROWS
    for at, (columns, slices) in enumerate(smallest_first[:MOST_GROUPINGS]):
        metrics = _metrics_to_show(result, columns, slices)
        if not metrics:
            continue
        main = metrics[0]
        direction = result.definitions[main].direction
        slices.sort(key=lambda each: _worst_first(each, main, direction))
        table = _table(result, columns, slices[: max(IN_VIEW, room)], metrics)
        rest = TextTable(table.header, table.rows[IN_VIEW:])
        room -= len(rest.rows)
        yield SliceTable(
            title=f"By {' and '.join(columns)}",
            chart=_chart(result, slices, main) if at < MOST_CHARTS else None,
            worst=TextTable(table.header, table.rows[:IN_VIEW]),
            rest=rest,
            left_out=len(slices) - len(table.rows),
        )


def _key(values: Slice) -> frozenset[tuple[str, str | None]]:
    """A gate may name a slice's columns in another order."""
    return frozenset(values.items())


def _slices_by_columns(result: BaseResult) -> dict[Columns, list[_SliceFigures]]:
    breached = {_key(verdict.slice) for verdict in result.breaches}
    costs = {_key(each.slice): each for each in result.money.cells or ()}
    found: dict[Columns, dict[object, _SliceFigures]] = {}
    for row in result.metric_rows:
        if not row.slice or row.model not in ("model", "champion"):
            continue
        slices = found.setdefault(tuple(row.slice), {})
        key = _key(row.slice)
        if key not in slices:
            slices[key] = _SliceFigures(slice_label(row.slice), key in breached, costs.get(key))
        figures = slices[key].model if row.model == "model" else slices[key].champion
        figures[row.metric] = row
    return {columns: list(slices.values()) for columns, slices in found.items()}


def _metrics_to_show(result: BaseResult, columns: Columns, slices: Sequence[_SliceFigures]) -> list[str]:
    """The breached metrics, then other gated ones. Only a metric with a direction can say which slice is worst.

    Without labels there may be none, and the slices are then listed from the lowest figure up.
    """
    verdicts = [verdict for verdict in result.gates if set(verdict.slice) == set(columns)]
    verdicts.sort(key=lambda verdict: not verdict.is_breach)
    preferred = [*(verdict.metric for verdict in verdicts), *telling_metrics(result), leading.LABEL_COVERAGE]
    present = {name for each in slices for name in each.model}
    rankable = [name for name, definition in result.definitions.items() if definition.direction and name in present]
    chosen = [name for name in dict.fromkeys(preferred) if name in rankable]
    if leading.LABEL_COVERAGE not in present:
        chosen = [name for name in dict.fromkeys(preferred) if name in present]
    return (chosen or rankable)[:METRICS_SHOWN]


def _worst_first(figures: _SliceFigures, metric: str, direction: int) -> tuple[bool, bool, float]:
    """Breaches come first, and slices with too little evidence last."""
    row = figures.model.get(metric)
    if row is None or row.value is None:
        return not figures.is_breached, True, 0
    return not figures.is_breached, row.rows < FEW_ROWS, (direction or 1) * row.value


def _table(result: BaseResult, columns: Columns, slices: Sequence[_SliceFigures], metrics: Sequence[str]) -> TextTable:
    main, *others = metrics
    units = {name: result.definitions[name].unit for name in metrics}
    has_champion = any(main in each.champion for each in slices)
    has_costs = bool(result.money.cells)

    header = [" and ".join(columns), "rows", f"{main} (95% interval)"]
    if has_champion:
        header.append("champion")
    header += others
    if has_costs:
        header += ["cost of false alarms", "cost of misses"]

    rows = []
    for each in slices:
        label = short(each.label, 60)
        row = [Cell(f"{label} ✕" if each.is_breached else label), _row_count(each.model.get(leading.ROWS))]
        row.append(with_interval(each.model[main], units[main], result.currency) if main in each.model else Cell())
        if has_champion:
            row.append(_plain_cell(each.champion, main, units[main]))
        row += [_plain_cell(each.model, name, units[name]) for name in others]
        if has_costs:
            row += _cost_cells(each.costs)
        rows.append(row)
    return TextTable(header, rows)


def _row_count(row: MetricRow | None) -> Cell:
    return Cell() if row is None or row.value is None else Cell(f"{row.value:,.0f}")


def _plain_cell(figures: Mapping[str, MetricRow], metric: str, unit: str) -> Cell:
    return Cell(without_interval(figures[metric], unit)) if metric in figures else Cell()


def _cost_cells(costs: CostsByOutcome | None) -> list[Cell]:
    if costs is None:
        return [Cell(), Cell()]
    return [Cell(rounded(costs.fp.cost, "money")), Cell(rounded(costs.fn.cost, "money"))]


def _chart(result: BaseResult, slices: Sequence[_SliceFigures], metric: str) -> Chart | None:
    ranges = []
    for each in slices[:IN_VIEW]:
        row = each.model.get(metric)
        champion = each.champion.get(metric)
        if row is not None and row.value is not None:
            ranges.append(Range(each.label, row.value, row.low, row.high, other=champion.value if champion else None))
    if len(ranges) < 2:
        return None
    unit = result.definitions[metric].unit
    overall = result.value_of(metric)
    marks = {}
    if overall is not None and unit not in ("money", "count"):  # a total is no yardstick for its parts
        marks[overall] = f"all rows: {figure(overall, unit, digits=3)}"
    caption = "Dots and 95% intervals are the model's."
    if any(metric in each.champion for each in slices):
        caption += " Diamonds are the champion."
    end = "worst" if result.definitions[metric].direction else "lowest"
    title = f"The {end} {len(ranges)} of {len(slices):,}" if len(slices) > IN_VIEW else ""
    return Chart(title, charts.ranges(ranges, charts.axis_in(unit, metric, result.currency), marks), caption)
