"""Refuses a score that is the confidence in the decided class, as PyCaret and SPSS write it, and not a chance."""

from dataclasses import dataclass

from evalsteps.config import Config
from evalsteps.engine.measure import Measurement, Measurements
from evalsteps.engine.study import Analysis, Findings
from evalsteps.metrics.built_in.decisions import NEGATIVE, POSITIVE
from evalsteps.support.bad_data import bad_data

_FEWEST_LEFT_ALONE = 5
_NEAR_HALF = 0.55  # both decisions' confidences start at a half


def confidence_check_for(config: Config) -> Analysis | None:
    """The check for a confidence given as a score. A score that is derived under [columns] is trusted."""
    has_both = {name: model.score and model.prediction for name, model in config.models.items()}
    names = [name for name, model in config.models.items() if has_both[name] and model.score not in config.columns]
    return ConfidenceCheck(tuple(names)) if names else None


@dataclass(frozen=True)
class ConfidenceCheck(Analysis):
    models: tuple[str, ...]

    def findings(self, measurements: Measurements) -> Findings:
        for measured in measurements.in_use:
            for name, model in measured.study.outputs.items():
                if name in self.models and model.prediction and _is_a_confidence(measured, name):
                    raise bad_data(_advice(measured, name), model.score, code="score_is_a_confidence")
        return Findings()


def _is_a_confidence(measured: Measurement, name: str) -> bool:
    """The rows that are left alone all score from 0.5 to 1, no threshold explains that, and their labels do not."""
    rows, stands_for = measured.passes.sample.outputs[name], measured.passes.sample_stands_for
    is_left = rows.decision == NEGATIVE
    left, flagged = rows.scores[0][is_left], rows.scores[0][~is_left]
    if len(left) < _FEWEST_LEFT_ALONE or left.min() < 0.5 or rows.scores[0].max() > 1:
        return False
    if len(flagged) and left.max() <= flagged.min():
        return False
    if len(flagged) and max(left.min(), flagged.min()) < _NEAR_HALF:  # labels cannot tell where most are positive
        return True
    weight = stands_for * is_left * (1 if rows.labelled is None else rows.labelled)
    return bool(weight @ rows.label <= weight.sum() / 2)


def _advice(measured: Measurement, name: str) -> str:
    model, reader = measured.study.outputs[name], measured.passes.selection.reader
    score, prediction = (
        each if str(each).isidentifier() else f"col({each!r})" for each in (model.score, model.prediction)
    )
    formula = f"{score} if {prediction} == {reader.classes.names[POSITIVE]!r} else 1 - {score}"
    prefix = "reference: " if measured.study.population.source == "reference" else ""
    return (
        f"{prefix}{model.score} is at least 0.5 in every row that {model.prediction} leaves alone, so it is the "
        "confidence in the decided class, and not the chance of the positive one. Under [columns], set "
        f'chance = "{formula}", and make that {model.section(name)}.score'
    )
