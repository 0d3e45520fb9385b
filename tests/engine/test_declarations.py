"""What the engine promises to those who declare sums, fits and analyses."""

from dataclasses import dataclass

import polars as pl
from pytest import approx

from evalsteps import metrics
from evalsteps.engine.fits import Fit
from evalsteps.engine.study import Analysis, Findings
from evalsteps.metrics.base import ANY_NUMBER, Metric
from evalsteps.metrics.rows import WEIGHT, Sum
from evalsteps.result import Note
from evalsteps.support.arrays import ratio

from helpers import binary, judged, notes, regression, value


def mean_of(name, wanted):
    return Metric(
        name=name,
        meaning="A mean.",
        needs="errors",
        direction=0,
        range=ANY_NUMBER,
        sums=(wanted,),
        formula=lambda view: ratio(view[wanted], view[WEIGHT]),
        shape="linear",
    )


def declare(monkeypatch, *declared):
    monkeypatch.setitem(metrics.FIXED, "regression", (*metrics.FIXED["regression"], *declared))


def test_two_sums_with_one_name_stay_two(monkeypatch):
    labels, predictions = Sum("x", term=lambda rows: rows.label), Sum("x", term=lambda rows: rows.prediction)
    declare(monkeypatch, mean_of("labels", labels), mean_of("predictions", predictions))
    rows = regression()
    result = judged(rows, task="regression")
    assert [value(result, "labels"), value(result, "predictions")] == approx([rows["y"].mean(), rows["p"].mean()])


def test_a_row_of_weight_0_spreads_no_nan(monkeypatch):
    declare(monkeypatch, mean_of("inverse", Sum("inverse", term=lambda rows: 1 / rows.label)))
    rows = pl.DataFrame({"y": [2.0, 4.0, 0.0, None], "p": 1.0, "w": [1, 1, 0, 1]})
    assert value(judged(rows, {"weight": "w", "min_label_coverage": 0}, task="regression"), "inverse") == 0.375
    assert value(judged(rows, {"min_label_coverage": 0}, task="regression"), "inverse") is None


def test_equal_fits_run_once_and_see_every_row(monkeypatch, shrink):
    runs = []

    @dataclass(frozen=True)
    class Counted(Fit):
        def run(self, passes):
            runs.append(self)
            return sum(passes.map(len, "Counting"))

    class Counting(Analysis):
        def fits(self, study):
            return [Counted(), Counted()]

        def findings(self, measurements):
            return Findings(notes=[Note("counted", str(measurements.judged.passes.value_of(Counted())))])

    monkeypatch.setattr("evalsteps.pipeline.planner.ANALYSES", [lambda config: Counting()] * 2)
    shrink()
    assert (notes(judged(binary(500)))["counted"], len(runs)) == ("500", 1)
