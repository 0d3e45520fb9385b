"""Metrics of numeric predictions. An error is the label minus the prediction.

A formula returns [slice, replicate], and its means are weighted.
"""

import math
from dataclasses import replace
from functools import cache, partial

import numpy as np

from evalsteps.metrics.axes import total, total_column
from evalsteps.metrics.base import ANY_NUMBER, NOT_NEGATIVE, UNIT_RANGE, Metric, View, constant
from evalsteps.metrics.built_in.quantiles import ERROR, LIGHTEST, distribution, quantile, woodruff
from evalsteps.metrics.rows import WEIGHT, Rows, Sum
from evalsteps.support.arrays import Array, Mask, ratio

MEDIAN = 0.5
_ROUNDING = 1e-12  # a difference this much smaller than its terms is a rounding error
_LEAST_R2 = 1e-9  # rounding can lift a constant's R² that far above 0
_SUBTRACTION_ERROR = 4e-16  # about two units in the last place, relative to the numbers subtracted


def _relative_error(rows: Rows) -> Array:
    """[row]: |error / label|. A label of 0 counts as 1 here; ZERO_LABELS says whether there was any."""
    divisor = np.where(rows.label == 0, 1.0, rows.label)
    return np.asarray(np.abs(rows.error / divisor))


SIGNED = Sum("error", term=lambda rows: rows.error)
SQUARED = Sum("squared error", term=lambda rows: np.square(rows.error))
ABSOLUTE = Sum("absolute error", term=lambda rows: np.abs(rows.error))
LARGEST = Sum("largest error", term=lambda rows: np.abs(rows.error), peak=True)
RELATIVE = Sum("relative error", term=_relative_error)
LABEL_SIZE = Sum("absolute label", term=lambda rows: np.abs(rows.label), shared=True)
OTHER_LABELS = Sum("labels other than 0", term=lambda rows: rows.label != 0, shared=True, counts_rows=True)
ZERO_LABELS = Sum("zero labels", term=lambda rows: rows.label == 0, shared=True)


@cache
def _weight_within(tolerance: float) -> Sum:
    """The weight of the rows with |error| ≤ tolerance."""

    def is_within(rows: Rows) -> Mask:
        # In floats, 1.1 - 1.0 is slightly more than 0.1.
        limit = tolerance + _SUBTRACTION_ERROR * (np.abs(rows.label) + tolerance)
        return np.asarray(np.abs(rows.error) <= limit)

    return Sum(f"within {tolerance!r}", term=is_within)


@cache
def _pinball_loss(share: float) -> Sum:
    def loss(rows: Rows) -> Array:
        error = rows.label - rows.quantiles[share] if share in rows.quantiles else rows.error
        return np.asarray(np.maximum(share * error, (share - 1) * error))

    return Sum(f"pinball {share!r}", term=loss)


def _band(rows: Rows) -> tuple[Array, Array]:
    """The forecasts of the outer quantiles. A baseline has none, and its band is a point."""
    forecasts = list(rows.quantiles.values()) or [rows.prediction]
    return forecasts[0], forecasts[-1]


def _is_in_band(rows: Rows) -> Mask:
    low, high = _band(rows)
    return np.asarray((low <= rows.label) & (rows.label <= high))


IN_BAND = Sum("rows in the band", term=_is_in_band)
# Quantiles that cross hold no label, and must not make the band look narrow either.
BAND_WIDTH = Sum("band width", term=lambda rows: np.abs(np.subtract(*_band(rows))))


def _mean(view: View, of: Sum) -> Array:
    return ratio(view[of], view[WEIGHT])


def _squares_about_mean(view: View) -> Array:
    """Σ (label - mean label)², or 0 where the labels do not vary.

    It is Σ d² - (Σ d)² / n, with d = label - median label. Sums of the labels themselves would lose their digits to
    cancellation when the labels are far from 0.
    """
    always_median = view.baselines(None)[-1]  # its errors are d
    squares_about_median = always_median[SQUARED]
    squares_about_mean = squares_about_median - ratio(np.square(always_median[SIGNED]), view[WEIGHT])
    labels_vary = squares_about_mean > _ROUNDING * total_column(squares_about_median)
    return np.where(labels_vary, squares_about_mean, 0)


def _r2(view: View) -> Array:
    """The coefficient of determination: 1 - Σ error² / Σ (label - mean label)²."""
    return 1 - ratio(view[SQUARED], _squares_about_mean(view))


def _naive_r2(view: View) -> Array:
    """[candidate, slice, replicate]: the mean's, which is 0 on any rows, and that of each forecast that does better."""
    reached = 1 - ratio(np.stack([each[SQUARED] for each in view.baselines(None)]), _squares_about_mean(view))
    above_zero = np.where(total_column(reached) > _LEAST_R2, reached, np.nan)
    return np.concatenate([constant(0.0)(view)[None], above_zero])


def _mape(view: View) -> Array:
    """The mean of |error / label|, or NaN if any label is 0."""
    has_zero_label = total_column(view[ZERO_LABELS]) > 0
    return np.where(has_zero_label, np.nan, _mean(view, RELATIVE))


def _mad(view: View) -> Array:
    """The median absolute deviation, median |error - median error|, without a factor for normal errors.

    The median is itself estimated, and with skewed errors the distances move with it. So, by the delta method, each
    replicate gains (the MAD's slope in its centre) × (the deviation of that replicate's median).
    """
    median = quantile(replace(view, bound_side=0), MEDIAN)
    centre = total(median)
    mad = quantile(view, MEDIAN, centre)
    if view.bound_side:
        # No distance moves by more than the centre does.
        lowest_centre = distribution(replace(view, bound_side=-1), MEDIAN).at(MEDIAN)
        highest_centre = distribution(replace(view, bound_side=1), MEDIAN).at(MEDIAN)
        return np.asarray(mad + view.bound_side * (highest_centre - lowest_centre)[:, None])
    median_deviations = median - total_column(median)
    # The slope is a central difference, two standard errors of the median to either side.
    step = 2 * np.sqrt(np.square(median_deviations).sum(axis=-1))
    mad_below = distribution(view, MEDIAN, centre - step).at(MEDIAN)
    mad_above = distribution(view, MEDIAN, centre + step).at(MEDIAN)
    slope = np.nan_to_num(ratio(mad_above - mad_below, 2 * step))
    return np.asarray(mad + slope[:, None] * median_deviations)


def _zero_centre(view: View) -> Array:
    """[slice]: an error's size is its distance from 0."""
    return np.zeros(len(view[WEIGHT]))


def _spread_of_labels(view: View) -> Array:
    """The mean error of always predicting the median: how large an error would be, where the model makes none."""
    return _mean(view.baselines(None)[-1], ABSOLUTE)


# What these metrics share, unless their declarations say otherwise.
_error_metric = partial(
    Metric,
    needs="errors",
    direction=-1,
    range=NOT_NEGATIVE,
    shape="linear",
    naive="baselines",
    scale_at_zero=_spread_of_labels,
)
_quantile_metric = partial(_error_metric, sums=(LIGHTEST,), histograms=lambda classes: [ERROR])


def absolute_error(name: str, share: float) -> Metric:
    """The quantile of |error| at `share`."""
    return _quantile_metric(
        name=name,
        meaning=f"The size of error that {100 * share:g}% of the rows stay within.",
        formula=lambda view: quantile(view, share, _zero_centre(view)),
        bounds=lambda view, z: woodruff(view, z, share, _zero_centre(view)),
    )


def within(name: str, tolerance: float) -> Metric:
    """The share of the weight with |error| ≤ tolerance."""
    weight_within = _weight_within(tolerance)
    return _error_metric(
        name=name,
        meaning=f"The share of rows with an error of at most {tolerance:g}.",
        direction=1,
        range=UNIT_RANGE,
        sums=(weight_within,),
        formula=lambda view: _mean(view, weight_within),
        per_row=weight_within.term,
        shape="proportion",
    )


def pinball(name: str, share: float) -> Metric:
    """The mean of max(q × error, (q - 1) × error), which is least at the quantile q (Koenker and Bassett, 1978)."""
    loss = _pinball_loss(share)
    return _error_metric(
        name=name,
        meaning=f"The mean loss of a forecast of the {100 * share:g}% quantile: a unit too little counts {share:g}, "
        f"and a unit too much {1 - share:g}.",
        sums=(loss,),
        formula=lambda view: _mean(view, loss),
        per_row=loss.term,
        best_quantile=share,
    )


REGRESSION = (
    _error_metric(
        name="r2",
        meaning="The share of the labels' variance that is explained. Below 0 is worse than predicting the mean.",
        direction=1,
        range=(-math.inf, 1.0),
        sums=(SIGNED, SQUARED),
        formula=_r2,
        shape="log",
        remark=lambda value: "That is worse than always predicting the mean." if value < 0 else "",
        naive=_naive_r2,
        undefined="every label is the same, so there is no variance to explain",
    ),
    _error_metric(
        name="rmse",
        meaning="The root of the mean squared error.",
        sums=(SQUARED,),
        formula=lambda view: np.sqrt(_mean(view, SQUARED)),
    ),
    _error_metric(
        name="mae",
        meaning="The mean size of the errors.",
        sums=(ABSOLUTE,),
        formula=lambda view: _mean(view, ABSOLUTE),
        per_row=ABSOLUTE.term,
    ),
    _error_metric(
        name="mape",
        meaning="The mean size of the errors, each as a fraction of its label.",
        sums=(RELATIVE, ZERO_LABELS),
        formula=_mape,
        per_row=lambda rows: np.abs(ratio(rows.error, rows.label)),
        scale_at_zero=constant(1.0),
        undefined="a label is 0, and an error cannot be a fraction of that",
    ),
    _error_metric(
        name="wape",
        meaning="The errors' total size as a fraction of the labels'. Unlike mape, it allows labels of 0.",
        sums=(ABSOLUTE, LABEL_SIZE, OTHER_LABELS),
        support=lambda view: view[OTHER_LABELS],
        formula=lambda view: ratio(view[ABSOLUTE], view[LABEL_SIZE]),
        scale_at_zero=constant(1.0),
        undefined="every label is 0",
    ),
    _error_metric(
        name="max_error",
        meaning="The size of the largest error.",
        sums=(LARGEST,),
        formula=lambda view: view[LARGEST],
        shape="none",
    ),
    _error_metric(
        name="mean_error",
        meaning="The mean error: above 0, predictions are too low.",
        direction=0,
        range=ANY_NUMBER,
        sums=(SIGNED,),
        formula=lambda view: _mean(view, SIGNED),
        per_row=SIGNED.term,
        naive=constant(0.0),
    ),
    _quantile_metric(
        name="median_error",
        meaning="The median error: above 0, most predictions are too low.",
        direction=0,
        range=ANY_NUMBER,
        formula=lambda view: quantile(view, MEDIAN),
        bounds=lambda view, z: woodruff(view, z, MEDIAN),
        naive=constant(0.0),
    ),
    _quantile_metric(
        name="mad",
        meaning="The median distance of the errors from their median: a spread that outliers leave alone.",
        formula=_mad,
    ),
    absolute_error("median_absolute_error", share=MEDIAN),
)
OF_A_BAND = (
    _error_metric(
        name="band_coverage",
        meaning="The share of labels between the forecasts of the outer quantiles.",
        needs="band",
        direction=1,
        range=UNIT_RANGE,
        sums=(IN_BAND,),
        formula=lambda view: _mean(view, IN_BAND),
        per_row=_is_in_band,
        shape="proportion",
        naive=None,
    ),
    _error_metric(
        name="band_width",
        meaning="The mean distance between the forecasts of the outer quantiles.",
        needs="band",
        sums=(BAND_WIDTH,),
        formula=lambda view: _mean(view, BAND_WIDTH),
        per_row=BAND_WIDTH.term,
        naive=None,
    ),
)
