"""Three kinds of chart, drawn by Vega as inline SVG with no network.

Users' text only ever enters as a value, never as a field name or an expression. Margins are set here and the font's
size by the page: text of size 0 is not measured, and measuring would take most of the time.
"""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from evalsteps.reports.drawing.labels import short

# Okabe and Ito's colours, which people with any common colour blindness tell apart. Dashes and shapes back them up.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
SKY = "#56B4E9"
GREY = "#7A8490"
INK = "#1C2530"
PALETTE = (BLUE, ORANGE, GREEN, "#CC79A7", SKY, RED)
ZERO_TO_ONE = (0.0, 1.0)
# In pixels.
WIDTH = 350
HEIGHT = 180
ROW_HEIGHT = 21
LETTER = 6
DIGIT = 7
_FORMATS = {"share": "~%", "money": ",~f", "count": ",~f", "number": ",~g"}
_THEME = {
    "aria": False,
    "text": {"fontSize": 0, "fill": INK},
    "axis": {
        **dict.fromkeys(("labelColor", "titleColor"), "#4A5563"),
        **dict.fromkeys(("domainColor", "tickColor"), "#C5CCD4"),
        **dict.fromkeys(("labelFontSize", "titleFontSize", "labelLimit"), 0),
        "gridColor": "#ECEFF2",
        "titleFontWeight": "normal",
    },
    "axisX": {"labelPadding": 12, "titleY": 34},
    "axisY": {"labelPadding": 4, "labelOffset": 4},
}
Spec = dict[str, Any]


@dataclass(frozen=True)
class Chart:
    title: str
    svg: Markup
    caption: str = ""


@dataclass(frozen=True)
class Axis:
    title: str
    unit: str = "number"
    domain: Sequence[float] | None = None
    zero: bool = False
    labels: Sequence[str] | None = None  # for positions 0, 1, 2...


@dataclass(frozen=True)
class Line:
    name: str
    x: Sequence[float | None]
    y: Sequence[float | None]
    color: str = BLUE
    dashed: bool = False
    points: bool = False
    steps: bool = False
    low: Sequence[float | None] | None = None
    high: Sequence[float | None] | None = None


@dataclass(frozen=True)
class Range:
    name: str
    value: float | None
    low: float | None = None
    high: float | None = None
    color: str = BLUE
    other: float | None = None  # the champion's value


def axis_in(unit: str, title: str, currency: str) -> Axis:
    """An axis of money names its currency."""
    return Axis(f"{title} ({currency})" if unit == "money" and currency else title, unit)


def lines(
    series: Sequence[Line], x: Axis, y: Axis, marks: Mapping[float, str] | None = None, zero: bool = False
) -> Markup:
    """`marks` are upright rules, each with a word. `zero` draws the line between gain and loss."""
    marks = marks or {}
    drawn = []
    heights = []
    if zero:
        drawn.append(_mark("rule", [{"y": 0}], "y", stroke=GREY, x=0, x2=_signal("width")))
        heights.append(0.0)
    for line in series:
        drawn += _line_marks(line)
        heights += _known([*line.y, *(line.low or ()), *(line.high or ())])
    drawn += _worded_rules(marks)
    widths = [*_known([at for line in series for at in line.x]), *marks]
    left = 10 + DIGIT * _label_length(y, heights)
    scales = [_scale("x", x, widths), _scale("y", y, heights)]
    # Above the axis, where its ticks cannot reach it, however wide the reader's font is.
    above = {"titleAngle": 0, "titleAlign": "left", "titleX": -left, "titleY": -9}
    axes = [_axis("x", x, widths), _axis("y", y, heights) | above]
    return _legend(series) + _draw(scales, axes, drawn, HEIGHT, left, {"ticks": x.labels or ()})


def _line_marks(line: Line) -> list[Spec]:
    """Its intervals, the line itself, and its points."""
    blank = [None] * len(line.x)
    points = zip(line.x, line.y, line.low or blank, line.high or blank, strict=True)
    rows = [{"x": x, "y": y, "low": low, "high": high} for x, y, low, high in points]
    reach = {"y": _on("y", "low"), "y2": _on("y", "high"), "strokeWidth": 5, "opacity": 0.25}
    style = {
        "strokeDash": [5, 3] if line.dashed else [],
        "interpolate": "step-after" if line.steps else "linear",
        "defined": _signal("isValid(datum.y)"),  # a missing value leaves a gap
        "strokeWidth": 2,
        "strokeJoin": "round",
    }
    drawn = [
        _mark("rule", _having(rows, "low"), "x", stroke=line.color, **reach),
        _mark("line", rows, "xy", stroke=line.color, **style),
    ]
    if line.points:
        drawn.append(_mark("symbol", _having(rows, "y"), "xy", fill=line.color, size=28))
    return drawn


def _worded_rules(marks: Mapping[float, str]) -> list[Spec]:
    """The words take turns at three heights, so that neighbours do not overlap."""
    notes = [
        {"x": at, "text": text, "rise": 6 + 12 * (number % 3), "is_first": number == 0}
        for number, (at, text) in enumerate(sorted(marks.items()))
    ]
    near_right_edge = "scale('x', datum.x) > width * 0.7"
    first_with_room = "datum.is_first && scale('x', datum.x) > 62"
    on_left = f"{near_right_edge} || {first_with_room}"
    beside = {"align": _signal(f"{on_left} ? 'right' : 'left'"), "dx": _signal(f"{on_left} ? -4 : 4")}
    return _rules(notes, y=_signal("height - datum.rise"), **beside)


def ranges(rows: Sequence[Range], x: Axis, limits: Mapping[float, str] | None = None, bars: bool = False) -> Markup:
    """A row each: the value as a dot or a bar, its interval as a line, and limits as upright rules."""
    values = [
        {"y": at, "x": row.value, "low": row.low, "high": row.high, "color": row.color, "other": row.other}
        for at, row in enumerate(rows)
    ]
    ends = _known([end for row in rows for end in (row.value, row.low, row.high, row.other)])
    ends += limits or ()
    if bars:
        ends.append(0)
    margin = _margin(min(ends), max(ends), share=0.08)
    x = Axis(x.title, x.unit, [min(ends) - margin, max(ends) + margin])
    color = {"field": "color"}
    reach = {"x": _on("x", "low"), "x2": _on("x", "high")}
    if bars:
        bar = {"x2": {"scale": "x", "value": 0}, "yc": _on("y", "y"), "height": 13}
        drawn = [
            _mark("rect", _having(values, "x"), "x", fill=color, **bar),
            _mark("rule", _having(values, "low"), "y", stroke=INK, strokeWidth=1.5, **reach),
        ]
    else:
        drawn = [
            _mark("rule", _having(values, "low"), "y", stroke=color, strokeWidth=6, opacity=0.35, **reach),
            _mark("symbol", _having(values, "x"), "xy", fill=color, size=70),
        ]
    diamond = {"shape": "diamond", "size": 60, "stroke": ORANGE, "strokeWidth": 2}
    drawn.append(_mark("symbol", _having(values, "other"), "y", x=_on("x", "other"), **diamond))
    drawn += _rules([{"x": at, "text": text} for at, text in (limits or {}).items()], y=-5, align="center")
    names = [short(row.name, 25) for row in rows]
    scales = [
        _scale("x", x, ends),
        {"name": "y", "type": "point", "domain": list(range(len(rows))), "range": "height", "padding": 0.5},
    ]
    longest = max(len(name) for name in names)
    axes = [_axis("x", x, ends, ticks=3 if longest > 12 else 5), _named_axis("y")]
    return _draw(scales, axes, drawn, ROW_HEIGHT * len(rows), 16 + LETTER * longest, {"names": names})


def heat(names: Sequence[str], counts: Sequence[Sequence[float]]) -> Markup:
    """A confusion matrix, shaded by each cell's share of its actual class."""
    largest = max(max(row) for row in counts)
    has_room_for_counts = len(names) * len(f"{largest:,.0f}") <= 36
    cells = []
    for actual, row in enumerate(counts):
        total = sum(row) or 1
        for predicted, count in enumerate(row):
            text = f"{count:,.0f}" if has_room_for_counts else ""
            cells.append({"y": actual, "x": predicted, "share": count / total, "text": text})
    shown = [short(name, 12) for name in names]
    longest = LETTER * max(len(name) for name in shown)
    places = list(range(len(names)))
    scales: list[Spec] = [
        {"name": "x", "type": "band", "domain": places, "range": "width"},
        {"name": "y", "type": "band", "domain": places, "range": "height"},
        {"name": "shade", "type": "linear", "domain": [0, 1], "range": ["#F2F7FB", BLUE]},
    ]
    size = {"width": {"scale": "x", "band": 1}, "height": {"scale": "y", "band": 1}}
    middle = {name: _on(name, name) | {"band": 0.5} for name in "xy"}
    ink = _signal(f"datum.share > 0.65 ? 'white' : '{INK}'")
    drawn = [
        _mark("rect", cells, "xy", fill=_on("shade", "share"), stroke="white", strokeWidth=2, **size),
        _mark("text", cells, "", text={"field": "text"}, align="center", dy=4, fill=ink, **middle),
    ]
    below = longest - 8 if longest * len(names) > 240 else 0
    upright = {"labelAngle": -90, "labelAlign": "right", "labelPadding": 4, "labelOffset": 4} if below else {}
    axes = [
        _named_axis("x") | {"title": "predicted", "titleY": 34 + below, "labelPadding": 15, **upright},
        _named_axis("y") | {"title": "actual", "titleX": -14 - longest},
    ]
    return _draw(scales, axes, drawn, max(HEIGHT, 14 * len(names)), 26 + longest, {"names": shown}, below)


def _signal(expression: str) -> Spec:
    return {"signal": expression}


def _on(scale: str, field: str) -> Spec:
    return {"scale": scale, "field": field}


def _known(values: Sequence[float | None]) -> list[float]:
    return [value for value in values if value is not None]


def _margin(low: float, high: float, share: float) -> float:
    """The room around the values: a share of their range, and some even if they are all the same."""
    if high > low:
        return share * (high - low)
    return 0.05 * abs(high) or 0.5


def _having(rows: Sequence[Spec], key: str) -> list[Spec]:
    return [row for row in rows if row[key] is not None]


def _mark(kind: str, rows: Sequence[Spec], placed_by: str, **channels: Any) -> Spec:
    """`placed_by` names the scales on which the fields of the same name put it."""
    given = {name: each if isinstance(each, dict) else {"value": each} for name, each in channels.items()}
    return {"type": kind, "rows": rows, "encode": {"enter": {name: _on(name, name) for name in placed_by} | given}}


def _rules(notes: Sequence[Spec], **words: Any) -> list[Spec]:
    return [
        _mark("rule", notes, "x", y=0, y2=_signal("height"), stroke=INK, strokeDash=[3, 2]),
        _mark("text", notes, "x", text={"field": "text"}, **words),
    ]


def _scale(name: str, axis: Axis, values: Sequence[float]) -> Spec:
    low, high = min(values, default=0), max(values, default=1)
    margin = _margin(low, high, share=0.04)
    domain = axis.domain or [0 if axis.zero else low - margin, high + margin]
    return {"name": name, "domain": list(domain), "range": "width" if name == "x" else "height", "zero": False}


def _label_length(axis: Axis, values: Sequence[float]) -> int:
    if axis.unit == "share":
        return 5
    return max([5, *(len(f"{value:,.0f}") for value in values)])


def _axis(name: str, axis: Axis, values: Sequence[float], ticks: int = 5) -> Spec:
    plain = {"scale": name, "orient": "bottom" if name == "x" else "left", "title": short(axis.title, 52), "grid": True}
    if axis.labels:
        step = math.ceil(len(axis.labels) / 4)
        last = len(axis.labels) - 1 - step // 2  # set in from the edge, where it would be cut off
        labels = {"labels": {"update": {"text": _signal("ticks[datum.value]")}}}
        return plain | {"values": list(range(last, -1, -step)), "grid": False, "encode": labels}
    count = ticks if axis.unit == "share" else ticks - 1
    is_crowded = name == "x" and _label_length(axis, values) > 6
    if is_crowded and ticks > 3:
        count -= 1
    return plain | {"format": _FORMATS[axis.unit], "tickCount": count}


def _named_axis(name: str) -> Spec:
    labels = {"labels": {"update": {"text": _signal("names[datum.value]")}}}
    return {
        "scale": name,
        "orient": "bottom" if name == "x" else "left",
        "ticks": False,
        "domain": False,
        "encode": labels,
    }


def _legend(series: Sequence[Line]) -> Markup:
    if len(series) < 2:
        return Markup()
    key = Markup('<span><i style="border-top:2px {} {}"></i>{}</span>')
    keys = (key.format("dashed" if each.dashed else "solid", each.color, short(each.name, 40)) for each in series)
    return Markup('<p class="legend">{}</p>').format(Markup(" ").join(keys))


def _draw(
    scales: Sequence[Spec],
    axes: Sequence[Spec],
    marks: Sequence[Spec],
    height: int,
    left: int,
    labels: Mapping[str, Sequence[str]],
    below: int = 0,
) -> Markup:
    import vl_convert  # only a page needs it, and the terminal shares the sections

    marks = [each for each in marks if each["rows"]]
    padding = {"left": left, "right": 22, "top": 20, "bottom": 40 + below}
    spec = {
        "width": WIDTH - left - padding["right"],
        "height": height,
        "padding": padding,
        "autosize": "none",
        "config": _THEME,
        "signals": [{"name": name, "value": list(texts)} for name, texts in labels.items()],
        "data": [{"name": f"rows {at}", "values": each["rows"]} for at, each in enumerate(marks)],
        "scales": scales,
        "axes": axes,
        "marks": [
            {"type": each["type"], "from": {"data": f"rows {at}"}, "encode": each["encode"]}
            for at, each in enumerate(marks)
        ],
    }
    svg = vl_convert.vega_to_svg(json.dumps(spec, allow_nan=False), allowed_base_urls=[])
    # Vega escapes all text, so within a tag there is only its own markup.
    return Markup(re.sub(r"<[^>]*>", _slim, svg))


def _slim(tag: re.Match[str]) -> str:
    text = re.sub(r' (?:xmlns(?::xlink)?|version|class|role|aria-\w+|pointer-events|font-\w+)="[^"]*"', "", tag[0])
    return re.sub(r"(\.\d\d)\d+", r"\1", text)
