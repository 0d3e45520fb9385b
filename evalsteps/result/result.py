"""The outcome of an evaluation. It is built once and never changed, and a stored one is as good as a fresh one."""

import datetime
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NoReturn, Self

from evalsteps.result.candidates import Candidate
from evalsteps.result.causes import Change, Explanation, Segment
from evalsteps.result.condensed import condensed, each_gates_worst_first
from evalsteps.result.curves import Confusion, Curve, DecisionCurve, DriftHistogram
from evalsteps.result.encoding import decode, encode, optional, stored_as
from evalsteps.result.first_release import upgrade_result
from evalsteps.result.money import Money
from evalsteps.result.origin import OUTAGE, InputRow, Note, Settings, WindowRow
from evalsteps.result.parts import RunPart
from evalsteps.result.remarks import in_full
from evalsteps.result.rows import BaselineRow, Definition, MetricRow, Slice, Status, Verdict, status_of
from evalsteps.result.trend import TrendRun
from evalsteps.result.trial import TrialSummary
from evalsteps.schemas.problems import Problem
from evalsteps.support.errors import ConfigError, EvalstepsError, RunError
from evalsteps.support.words import counted, listing, one_line
from evalsteps.version import VERSION

FORMAT = 1
_CAUSES_IN_REASON = 3


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="microseconds")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ResultFields:
    """The fields of result.json, in its order. A new one needs a default, so that stored results still open."""

    format: int = FORMAT
    name: str
    status: Status
    version: str = VERSION
    created: str = field(default_factory=_now)
    as_of: str = field(default_factory=lambda: _now()[:10])
    error: str | None = optional()  # why the run could not be done
    error_code: str | None = optional()  # the same whenever the same fault comes back
    gates: tuple[Verdict, ...] = ()
    candidates: tuple[Candidate, ...] | None = optional()  # best first; the chosen one is the model in all the rest
    chosen_by: str | None = optional()
    thresholds: Mapping[str, float | None] | None = optional()  # from targets, by model; None where none can be shipped
    problems: tuple[Problem, ...] = ()
    notes: tuple[Note, ...] = ()
    baselines: tuple[BaselineRow, ...] = ()
    metric_rows: tuple[MetricRow, ...] = stored_as("metrics", default=())
    # Of the newest rows, for the gates that need no labels, where the judged rows wait for theirs.
    recent_metrics: tuple[MetricRow, ...] | None = optional()
    inputs: tuple[InputRow, ...] = ()
    confusion: tuple[Confusion, ...] = ()
    curves: tuple[Curve, ...] = ()
    # Apart from those, whose places a program may rely on.
    decision_curves: tuple[DecisionCurve, ...] | None = optional()
    money: Money = field(default_factory=Money)
    trial: TrialSummary | None = optional()
    definitions: Mapping[str, Definition] = field(default_factory=dict)
    config: Mapping[str, Any] | None = optional()  # read it through Result.settings
    window: WindowRow | None = None
    recent_window: WindowRow | None = optional()  # that of figures which wait for no labels, if it is another
    versions: tuple[str | None, ...] | None = optional()  # of the model, that have rows in the windows; oldest first
    parts: tuple[RunPart, ...] | None = optional()
    drift: tuple[DriftHistogram, ...] = ()
    explanation: Explanation | None = optional()
    segments: tuple[Segment, ...] | None = optional()  # worst first; None without [explain]
    changes: tuple[Change, ...] | None = optional()
    trend: tuple[TrendRun, ...] | None = optional()  # oldest first, up to this run


def _values_of(result: ResultFields) -> dict[str, Any]:
    return {each.name: getattr(result, each.name) for each in fields(ResultFields)}


class BaseResult(ResultFields):
    """A result as reports, the history and alerts see it. Users get `evalsteps.Result`, which adds to this."""

    _stored: Mapping[str, Any] | None

    def __init__(self, document: Mapping[str, Any] | ResultFields) -> None:
        if isinstance(document, ResultFields):
            typed, stored = document, None
        else:
            # Kept as it came, since a later version may have written fields that this one does not know.
            typed, stored = decode(ResultFields, upgrade_result(document)), encode(document)
        super().__init__(**_values_of(typed))
        object.__setattr__(self, "_stored", stored)

    @classmethod
    def of_error(cls, name: str, error: BaseException, as_of: datetime.date | None = None) -> Self:
        """The result of a run that could not be done."""
        if isinstance(error, EvalstepsError):
            cause = str(error)
        else:  # only our own messages are known to hold no secret
            cause = f"an unexpected {type(error).__name__}; see the log"
        if isinstance(error, RunError):
            code = error.code
        else:
            code = "wrong_config" if isinstance(error, ConfigError) else "bug"
        day = as_of or datetime.datetime.now(datetime.UTC).date()
        return cls(ResultFields(name=name, status="error", error=cause, error_code=code, as_of=day.isoformat()))

    @property
    def passed(self) -> bool:
        """Whether the status is `pass` or `warn`."""
        return self.status in ("pass", "warn")

    @property
    def chosen(self) -> str | None:
        """The name of the candidate to ship. None if none passed, or there are no candidates."""
        return next((each.name for each in self.candidates or () if each.chosen and each.passed), None)

    @property
    def threshold(self) -> float | None:
        """The threshold that decides for the model. None if none does, or none was found for its target."""
        candidate = next((each.name for each in self.candidates or () if each.chosen), None)
        return (self.thresholds or {}).get("model", self.settings.threshold_of(candidate))

    @property
    def breaches(self) -> list[Verdict]:
        """The breached verdicts: those that fail the run, the waived ones, and then the warnings."""
        found = [verdict for verdict in self.gates if verdict.is_breach]
        return sorted(found, key=lambda verdict: (verdict.mark != "fail", not verdict.waived_until))

    @property
    def causes(self) -> list[str]:
        """A message for each thing that is wrong."""
        if self.error is not None:
            return [self.error]
        return [problem.message for problem in self.problems] + list(
            in_full(each_gates_worst_first(condensed(self.breaches), _CAUSES_IN_REASON))
        )

    @property
    def causes_without_cells(self) -> list[str]:
        """The causes without any cell, for use outside the run's files: examples may be customers' data."""
        return [problem.without_cells for problem in self.problems] + self.causes[len(self.problems) :]

    @property
    def reason(self) -> str:
        """Why the status is what it is, in a sentence or a few."""
        return self._in_brief(self.causes)

    @property
    def reason_without_cells(self) -> str:
        return self._in_brief(self.causes_without_cells)

    def _in_brief(self, causes: list[str]) -> str:
        chosen = [f"The candidate {listing([each.name])}" for each in self.candidates or () if each.chosen]
        opening = f"{chosen[0]} is {'chosen' if self.passed else 'the best, and none passed'}. " if chosen else ""
        if not causes:
            return one_line(opening + self._what_passed())
        sentences = [cause if cause.endswith("?") else cause.rstrip(".") + "." for cause in causes[:_CAUSES_IN_REASON]]
        if len(causes) > _CAUSES_IN_REASON:
            sentences.append(f"And {len(causes) - _CAUSES_IN_REASON:,} more.")
        return one_line(opening + " ".join(sentences))

    def _what_passed(self) -> str:
        """Says which gates passed, and which were not judged."""
        passed, skipped = 0, []
        for name, verdicts in self.verdicts_by_gate().items():
            unjudged = sum(verdict.status == "skipped" for verdict in verdicts)
            if unjudged < len(verdicts):
                passed += 1
            if unjudged == len(verdicts):
                skipped.append(f"the gate {name!r}")
            elif unjudged:
                skipped.append(f"{unjudged:,} of {counted(len(verdicts), 'slice')} of {name!r}")
        text = f"{counted(passed, 'gate')} passed." if passed else "No gate was judged."
        if len(skipped) > _CAUSES_IN_REASON:
            skipped[_CAUSES_IN_REASON:] = [f"and {len(skipped) - _CAUSES_IN_REASON:,} more"]
        if skipped:
            text += f" Skipped: {'; '.join(skipped)}."
        return f"{text} No labels are due before {self.labels_due}." if self.labels_due else text

    @property
    def labels_due(self) -> str | None:
        """The day from which labels must be there, if gates were skipped for want of them."""
        return next((verdict.labels_due for verdict in self.gates if verdict.labels_due), None)

    @property
    def settings(self) -> Settings:
        return Settings(self.config or {})

    @property
    def currency(self) -> str:
        """The currency, or "" if none is stated."""
        return self.money.currency or ""

    def overall(self, model: str = "model") -> Mapping[str, MetricRow]:
        """One model's figures over all rows, by metric."""
        return self._overall.get(model, {})

    def value_of(self, metric: str) -> float | None:
        """The model's figure over all rows, or None if there is none."""
        row = self.overall().get(metric)
        return None if row is None else row.value

    def verdicts_by_gate(self) -> dict[str, list[Verdict]]:
        """Each gate's verdicts, one for each of its slices, by the gate's name."""
        by_gate: dict[str, list[Verdict]] = {}
        for verdict in self.gates:
            by_gate.setdefault(verdict.name, []).append(verdict)
        return by_gate

    @cached_property
    def _overall(self) -> dict[str, dict[str, MetricRow]]:
        by_model: dict[str, dict[str, MetricRow]] = {}
        for row in self.metric_rows:
            if not row.slice:
                by_model.setdefault(row.model, {})[row.metric] = row
        return by_model

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = encode(self if self._stored is None else self._stored)
        return document

    @property
    def outages(self) -> list[str]:
        """A sentence on each outage whose rows were left out."""
        return [note.message for note in self.notes if note.code == OUTAGE]

    def with_gates(self, verdicts: Sequence[Verdict]) -> Self:
        """A copy that has only these verdicts, and their status."""
        return type(self)(replace(ResultFields(**_values_of(self)), gates=tuple(verdicts), status=status_of(verdicts)))

    def without_figures(self) -> Self:
        """A copy with little more than the verdicts, for keeping many."""
        kept = ("name", "status", "as_of", "error", "error_code", "gates", "problems", "config", "versions")
        return type(self)(ResultFields(**{name: getattr(self, name) for name in kept}))

    def part(self, span: str | None, version: Slice | None) -> Self | None:
        """The result with the figures of that window and version in place of its own, if it has such a part."""
        if span is None and version is None:
            return self
        own = next((each for each in self.parts or () if (each.span, each.version) == (span, version)), None)
        if own is None:
            return None
        figures = {each.name: getattr(own, each.name) for each in fields(own) if each.name not in ("span", "version")}
        return type(self)(ResultFields(**_values_of(self) | figures))

    def with_trend(self, trend: tuple[TrendRun, ...] | None, notes: tuple[Note, ...]) -> Self:
        """A copy with the runs so far, and with notes on those that could not be read."""
        all_notes = tuple(dict.fromkeys([*self.notes, *notes]))
        return type(self)(replace(ResultFields(**_values_of(self)), trend=trend, notes=all_notes))

    def __bool__(self) -> NoReturn:
        raise TypeError("a Result is neither true nor false; use .passed, .status or .raise_for_status()")

    def __repr__(self) -> str:
        return f"<Result {self.name!r}: {self.status}. {self.reason}>"


def to_json(result: BaseResult) -> str:
    """A line for each key, and for each row of a table."""
    as_json = json.JSONEncoder(allow_nan=False).encode
    lines = []
    for key, value in result.to_dict().items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            text = "[\n    " + ",\n    ".join(map(as_json, value)) + "\n  ]"
        else:
            text = as_json(value)
        lines.append(f"  {as_json(key)}: {text}")
    return "{\n" + ",\n".join(lines) + "\n}\n"
