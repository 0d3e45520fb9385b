"""What valid predictions look like.

Nothing is coerced, since coercion turns a label of 0.7 into 0 and passes it. Each check's `error` completes the
sentence "3 rows ...", and its `statistics` carry the code of the fault.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Literal

import pandera.polars as pa
import polars as pl

SUM_TOLERANCE = 0.02
CODE_KEY = "evalsteps_code"
NO_ROWS = "no_rows"
_CLASSES_SHOWN = 12
Label = str | int | float | bool


def binary_schema(
    label: str,
    *,
    score: str | None = None,
    prediction: str | None = None,
    classes: Collection[Label] = (0, 1),
    score_kind: Literal["probability", "rank"] = "probability",
    id: str | Sequence[str] = (),
    weight: str | None = None,
    unlabelled: bool = False,
) -> pa.DataFrameSchema:
    """Labels and predictions are among `classes`; scores are probabilities, or any finite number if they only rank."""
    columns = {label: class_column(classes, nullable=unlabelled)}
    if score is not None:
        columns[score] = probability_column() if score_kind == "probability" else number_column()
    if prediction is not None:
        columns[prediction] = class_column(classes)
    return _schema(columns, id, weight)


def multiclass_schema(
    label: str,
    *,
    classes: Collection[Label] | None = None,
    scores: Mapping[str, str] | None = None,
    prediction: str | None = None,
    id: str | Sequence[str] = (),
    weight: str | None = None,
    unlabelled: bool = False,
) -> pa.DataFrameSchema:
    """`scores` maps each class to its column of probabilities; a row's probabilities sum to 1 within 0.02."""
    known = classes if classes is not None else scores
    columns = {label: class_column(known, nullable=unlabelled)}
    if prediction is not None:
        columns[prediction] = class_column(known)
    names = list((scores or {}).values())
    columns |= {name: probability_column() for name in names}
    return _schema(columns, id, weight, [sums_to_one(names)] if names else [])


def regression_schema(
    label: str,
    *,
    prediction: str,
    id: str | Sequence[str] = (),
    weight: str | None = None,
    unlabelled: bool = False,
) -> pa.DataFrameSchema:
    """Labels and predictions are finite numbers."""
    return _schema({label: number_column(nullable=unlabelled), prediction: number_column()}, id, weight)


def class_column(classes: Collection[Label] | None, *, nullable: bool = False, error: str | None = None) -> pa.Column:
    if classes is None:
        return pa.Column(nullable=nullable)
    allowed = list(classes)
    shown = ", ".join(map(repr, allowed[:_CLASSES_SHOWN]))
    if len(allowed) > _CLASSES_SHOWN:
        shown += ", ..."

    def among(data: pa.PolarsData) -> pl.LazyFrame:
        column = pl.col(data.key)
        dtype = data.lazyframe.collect_schema()[data.key]
        if dtype.is_integer() and isinstance(classes, range) and classes.step == 1:
            return data.lazyframe.select(column.is_between(classes.start, classes.stop - 1))
        if (dtype.is_numeric() or dtype == pl.Boolean) and not any(isinstance(value, str) for value in allowed):
            return data.lazyframe.select(column.cast(pl.Float64).is_in([float(value) for value in allowed]))
        return data.lazyframe.select(column.cast(pl.String).is_in([str(value) for value in allowed]))

    check = pa.Check(among, error=error or f"with a value other than {shown}", statistics={CODE_KEY: "unknown_class"})
    return pa.Column(checks=[check], nullable=nullable)


def number_column(*, nullable: bool = False) -> pa.Column:
    error = "with a value that is not a finite number"
    return _numbers(lambda x: x.is_finite(), error, code="not_finite", nullable=nullable)


def probability_column(noun: str = "a probability", *, nullable: bool = False) -> pa.Column:
    return _numbers(
        lambda x: x.is_between(0, 1), f"with {noun} outside 0 to 1", code="not_a_probability", nullable=nullable
    )


def weight_column(noun: str = "a weight") -> pa.Column:
    error = f"with {noun} that is negative or not finite"
    return _numbers(lambda x: x.is_finite() & (x >= 0), error, code="negative_or_not_finite")


def _numbers(holds: Callable[[pl.Expr], pl.Expr], error: str, *, code: str, nullable: bool = False) -> pa.Column:
    def check(data: pa.PolarsData) -> pl.LazyFrame:
        column = pl.col(data.key)
        if not data.lazyframe.collect_schema()[data.key].is_numeric():
            return data.lazyframe.select(column.is_null())
        number = column.cast(pl.Float64)
        # pandera reports NaN as missing where nulls are forbidden; once is enough.
        return data.lazyframe.select(holds(number) if nullable else holds(number) | number.is_nan())

    return pa.Column(checks=[pa.Check(check, error=error, statistics={CODE_KEY: code})], nullable=nullable)


def sums_to_one(names: Sequence[str]) -> pa.Check:
    def check(data: pa.PolarsData) -> pl.LazyFrame:
        total = pl.sum_horizontal([pl.col(name).cast(pl.Float64, strict=False) for name in names], ignore_nulls=False)
        return data.lazyframe.select(((total - 1).abs() <= SUM_TOLERANCE + 1e-9).fill_null(True))

    error = f"with class probabilities that do not sum to 1 within {SUM_TOLERANCE}"
    statistics = {"columns": list(names), CODE_KEY: "sum_is_not_one"}
    return pa.Check(check, error=error, n_failure_cases=5, statistics=statistics)


def _schema(
    columns: dict[str, pa.Column], id: str | Sequence[str], weight: str | None, checks: Sequence[pa.Check] = ()
) -> pa.DataFrameSchema:
    ids = [id] if isinstance(id, str) else list(id)
    columns = {name: pa.Column() for name in ids} | columns
    if weight is not None:
        columns[weight] = weight_column()
    has_rows = pa.Check(
        lambda data: data.lazyframe.select(pl.len() > 0), error="there are no rows", statistics={CODE_KEY: NO_ROWS}
    )
    return pa.DataFrameSchema(columns, checks=[has_rows, *checks], unique=ids or None)
