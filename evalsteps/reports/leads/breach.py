"""The breach that a report leads with."""

from evalsteps.reports.drawing.labels import few_words
from evalsteps.reports.drawing.numbers import interval
from evalsteps.reports.drawing.tables import Tile
from evalsteps.result import BaseResult
from evalsteps.result.rows import Verdict
from evalsteps.support.digits import Digits, as_stated
from evalsteps.support.words import slice_name


def leading_breach(result: BaseResult) -> Verdict | None:
    """The worst entry of the first gate among the most severe. A figure says more than the lack of one."""
    breaches = result.breaches
    if not breaches:
        return None
    alike = [
        each for each in breaches if (each.mark, each.waived_until) == (breaches[0].mark, breaches[0].waived_until)
    ]
    alike = [each for each in alike if each.status == "fail"] or alike
    return min((each for each in alike if each.name == alike[0].name), key=lambda each: each.margin)


def in_words(verdict: Verdict, currency: str) -> str:
    """At most 24 words, such as "recall for region = west is 0.650, below its minimum of 0.7"."""
    subject = few_words(f"{verdict.metric} for {slice_name(verdict.slice)}" if verdict.slice else verdict.metric, 9)
    return f"{subject} {_predicate(verdict, few_words(currency, 1))}{', but waived' if verdict.waived_until else ''}"


def _predicate(verdict: Verdict, currency: str) -> str:
    if verdict.status == "undefined" or verdict.value is None:
        return "is in doubt" if verdict.is_withheld else "cannot be judged"
    if verdict.since:
        return "has been beyond its limit"
    value = _value(verdict, currency)
    claim = f"differs by {value} from {_other_side(verdict)}" if verdict.versus else f"is {value}"
    if verdict.margin >= 0:
        return f"{claim}, not surely within its limit"
    is_low = verdict.min is not None and verdict.value < verdict.min
    limit = as_stated((verdict.min if is_low else verdict.max) or 0.0, verdict.unit, signed=bool(verdict.versus))
    return f"{claim}, {'below its minimum' if is_low else 'above its maximum'} of {limit}"


def tile(verdict: Verdict, currency: str) -> Tile:
    title = f"{verdict.metric}, against {_other_side(verdict)}" if verdict.versus else verdict.metric
    asides = ["in the latest period"] if verdict.periods else list(filter(None, [interval(verdict, verdict.unit)]))
    for word, limit in (("minimum", verdict.min), ("maximum", verdict.max)):
        if limit is not None:
            asides.append(f"{word} {as_stated(limit, verdict.unit, signed=bool(verdict.versus))}")
    value = "no value" if verdict.value is None else _value(verdict, currency)
    return Tile(f"Breached: {title}", value, "; ".join(asides), verdict.doubts or ())


def _value(verdict: Verdict, currency: str) -> str:
    assert verdict.value is not None
    interval = () if verdict.low is None or verdict.high is None else (verdict.low, verdict.high)
    sides = [verdict.model_value or 0.0, verdict.other_value or 0.0] if verdict.versus else []
    limits = [limit for limit in (verdict.min, verdict.max) if limit is not None]
    digits = Digits.of(verdict.unit, verdict.value, interval, beside=sides * (verdict.unit != "share"), limits=limits)
    return digits.show(verdict.value, currency, signed=bool(verdict.versus))


def _other_side(verdict: Verdict) -> str:
    names = {"previous": "an earlier run", "naive": "the naive figure", "overall": "all rows", "best": "the best slice"}
    names |= {"champion": "the champion", "reference": "the reference"}
    return names.get(str(verdict.versus), few_words(str(verdict.versus), 3))
