"""Three kinds of chart, drawn by Vega as inline SVG with no network.

Users' text only ever enters as a value, never as a field name or an expression. Margins are set here and the font's
size by the page: text of size 0 is not measured, and measuring would take most of the time.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import vl_convert
from markupsafe import Markup

from evalsteps.support.words import one_line

# Okabe and Ito's colours, which people with any common colour blindness tell apart. Dashes and shapes back them up.
BLUE, ORANGE, GREEN, RED, SKY, GREY, INK = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#7A8490", "#1C2530"
PALETTE = (BLUE, ORANGE, GREEN, "#CC79A7", SKY, RED)
WIDTH, HEIGHT, ROW_HEIGHT, LETTER = 350, 180, 21, 6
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


def short(text: str, most: int) -> str:
    text = one_line(text)
    return text if len(text) <= most else text[: most - 1] + "…"


def lines(
    series: Sequence[Line], x: Axis, y: Axis, marks: Mapping[float, str] | None = None, zero: bool = False
) -> Markup:
    """`marks` are upright rules, each with a word. `zero` draws the line between gain and loss."""
    drawn, heights = [_mark("rule", [{"y": 0}], "y", stroke=GREY, x=0, x2=_signal("width"))] * zero, [0.0] * zero
    for each in series:
        blank = [None] * len(each.x)
        columns = {"x": each.x, "y": each.y, "low": each.low or blank, "high": each.high or blank}
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        heights += [row[key] for row in rows for key in ("y", "low", "high") if row[key] is not None]
        reach = {"y": _on("y", "low"), "y2": _on("y", "high"), "strokeWidth": 5, "opacity": 0.25}
        drawn.append(_mark("rule", _having(rows, "low"), "x", stroke=each.color, **reach))
        style = {"strokeDash": [5, 3] if each.dashed else [], "interpolate": "step-after" if each.steps else "linear"}
        gaps = {"defined": _signal("isValid(datum.y)"), "strokeWidth": 2, "strokeJoin": "round"}
        drawn.append(_mark("line", rows, "xy", stroke=each.color, **style, **gaps))
        drawn.append(_mark("symbol", _having(rows, "y") * each.points, "xy", fill=each.color, size=28))
    notes = [
        {"x": at, "text": text, "rise": 6 + 12 * (n % 3), "is_first": n == 0}
        for n, (at, text) in enumerate(sorted((marks or {}).items()))
    ]
    late = "scale('x', datum.x) > width * 0.7"
    late += " || datum.is_first && scale('x', datum.x) > 62"
    beside = {"align": _signal(f"{late} ? 'right' : 'left'"), "dx": _signal(f"{late} ? -4 : 4")}
    drawn += _rules(notes, y=_signal("height - datum.rise"), **beside)
    widths = [at for each in series for at in each.x if at is not None] + list(marks or ())
    left = 26 + LETTER * _label_length(y, heights)
    scales = [_scale("x", x, widths), _scale("y", y, heights)]
    axes = [_axis("x", x, widths), _axis("y", y, heights) | {"titleX": 12 - left}]
    return _legend(series) + _draw(scales, axes, drawn, HEIGHT, left, {"ticks": x.labels or ()})


def ranges(rows: Sequence[Range], x: Axis, limits: Mapping[float, str] | None = None, bars: bool = False) -> Markup:
    """A row each: the value as a dot or a bar, its interval as a line, and limits as upright rules."""
    values = [
        {"y": at, "x": row.value, "low": row.low, "high": row.high, "color": row.color, "other": row.other}
        for at, row in enumerate(rows)
    ]
    ends = [end for row in rows for end in (row.value, row.low, row.high, row.other) if end is not None]
    ends += [*(limits or ()), *([0] * bars)]
    margin = 0.08 * (max(ends) - min(ends)) or 0.05 * abs(ends[0]) or 0.5
    x = Axis(x.title, x.unit, [min(ends) - margin, max(ends) + margin])
    color, reach = {"field": "color"}, {"x": _on("x", "low"), "x2": _on("x", "high")}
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
    axes = [_axis("x", x, ends, 3 if max(map(len, names)) > 12 else 5), _named_axis("y")]
    return _draw(scales, axes, drawn, ROW_HEIGHT * len(rows), 16 + LETTER * max(map(len, names)), {"names": names})


def heat(names: Sequence[str], counts: Sequence[Sequence[float]]) -> Markup:
    """A confusion matrix, shaded by each cell's share of its actual class."""
    has_room = len(names) * len(f"{max(map(max, counts)):,.0f}") <= 36
    cells = [
        {"y": row, "x": column, "share": count / (sum(counted) or 1), "text": f"{count:,.0f}" * has_room}
        for row, counted in enumerate(counts)
        for column, count in enumerate(counted)
    ]
    shown = [short(name, 12) for name in names]
    longest, places = LETTER * max(map(len, shown)), list(range(len(names)))
    scales: list[Spec] = [
        *(
            {"name": name, "type": "band", "domain": places, "range": extent}
            for name, extent in (("x", "width"), ("y", "height"))
        ),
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
    margin = 0.04 * (high - low) or 0.05 * abs(high) or 0.5
    domain = axis.domain or [0 if axis.zero else low - margin, high + margin]
    return {"name": name, "domain": list(domain), "range": "width" if name == "x" else "height", "zero": False}


def _label_length(axis: Axis, values: Sequence[float]) -> int:
    return max(5, *(len(f"{each:,.0f}") for each in [*values, 0])) if axis.unit != "share" else 5


def _axis(name: str, axis: Axis, values: Sequence[float], ticks: int = 5) -> Spec:
    crowded = name == "x" and _label_length(axis, values) > 6
    plain = {"scale": name, "orient": "bottom" if name == "x" else "left", "title": short(axis.title, 52), "grid": True}
    if not axis.labels:
        return plain | {
            "format": _FORMATS[axis.unit],
            "tickCount": ticks - 1 - crowded * (ticks > 3) + (axis.unit == "share"),
        }
    step = -(-len(axis.labels) // 4)
    labelled = list(range(len(axis.labels) - 1 - step // 2, -1, -step))
    return plain | {
        "values": labelled,
        "grid": False,
        "encode": {"labels": {"update": {"text": _signal("ticks[datum.value]")}}},
    }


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
    key = Markup('<span><i style="border-top:2px {} {}"></i>{}</span>')
    keys = (key.format("dashed" if each.dashed else "solid", each.color, short(each.name, 40)) for each in series)
    return Markup('<p class="legend">{}</p>').format(Markup(" ").join(keys)) if len(series) > 1 else Markup()


def _draw(
    scales: Sequence[Spec],
    axes: Sequence[Spec],
    marks: Sequence[Spec],
    height: int,
    left: int,
    labels: Mapping[str, Sequence[str]],
    below: int = 0,
) -> Markup:
    marks = [each for each in marks if each["rows"]]
    padding = {"left": left, "right": 22, "top": 16, "bottom": 40 + below}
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
