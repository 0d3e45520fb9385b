"""What a config asks of drift: the columns, and their metrics."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from evalsteps.config import Config
from evalsteps.config.drift import DriftSettings
from evalsteps.config.roles import (
    drifting_columns,
)
from evalsteps.engine.intervals import Bounds, wilson
from evalsteps.metrics import Metric
from evalsteps.metrics.axes import total
from evalsteps.metrics.base import Formula, View
from evalsteps.metrics.built_in import drift
from evalsteps.metrics.rows import SAMPLE_WEIGHT, Sum
from evalsteps.sources.request import folded
from evalsteps.support.arrays import ratio
from evalsteps.table.features.kinds import Watched
from evalsteps.table.features.quoting import named_columns

_SQUARED_WEIGHT = Sum(
    "squared sample weight", term=lambda rows: rows.sample_weight, weighted_by="sample_weight", with_replicates=False
)


def watched_columns(config: Config) -> tuple[Watched, ...]:
    settings = config.drift or DriftSettings()
    scores = {name for model in config.models.values() for name in (model.score, *(model.scores or {}).values())}
    categorical = set(map(folded, settings.categorical))
    named = named_columns(config)
    found = []
    for column in dict.fromkeys([*drifting_columns(config), *config.drift_columns]):
        gated = _gated_families(config, column)
        is_categorical = folded(column) in categorical
        watched = Watched(
            column=column,
            is_score=column in scores,
            is_categorical=is_categorical,
            must_be_binned=is_categorical or column in settings.listed or bool(gated - {drift.MISSING}),
            is_named=folded(column) in named or bool(gated - {drift.MISSING}),
            is_strict=gated == {drift.PSI} and column not in config.drift_columns,
        )
        found.append(watched)
    return tuple(found)


def _gated_families(config: Config, column: str) -> set[str]:
    gated = {gate.metric for gate in config.gates}
    return {family for family in drift.FAMILIES if drift.name_of(family, column) in gated}


def metrics_of(config: Config, watched: Sequence[Watched]) -> tuple[Metric, ...]:
    """The three metrics of a drift column, or of any other column those that gates name."""
    found = []
    for column in (each.column for each in watched):
        gated = _gated_families(config, column)
        for family in drift.FAMILIES:
            if family in gated or column in config.drift_columns:
                metric = config.catalog.find(drift.name_of(family, column))
                found.append(metric if family == drift.PSI or config.data.cluster else _of_independent_rows(metric))
    return tuple(found)


def _of_independent_rows(share: Metric) -> Metric:
    """Without clusters, a share's interval needs no jackknife. That spares hashing the rows, and a sum per bucket."""
    plain = drift.share(str(share.family), share.name, str(share.of_column), with_replicates=False)
    return replace(plain, sums=(*plain.sums, _SQUARED_WEIGHT), bounds=partial(_wilson_bounds, plain.formula))


def _wilson_bounds(formula: Formula, view: View, z: float) -> Bounds:
    """Wilson's interval on (Σ w)² / Σ w² rows (Kish, 1965). Each bound is [slice]."""
    rows = ratio(total(view[SAMPLE_WEIGHT]) ** 2, total(view[_SQUARED_WEIGHT]))
    return wilson(total(formula(view)), rows, z)
