"""The result as users get it, and the errors that carry one. It lies above the reports, since it can write them."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from evalsteps.reports import files
from evalsteps.result import BaseResult
from evalsteps.result.flat import flat_figures
from evalsteps.support.errors import EvalstepsError, RunError

if TYPE_CHECKING:
    import polars as pl


class Result(BaseResult):
    """The verdict and the figures behind it. `to_dict()` gives what result.json holds, and `Result(that)` opens it."""

    @property
    def metrics(self) -> "pl.DataFrame":
        """A row per metric, model and slice. `slice` is text, empty for all rows: "tier=pro, region=EU"."""
        import polars as pl

        texts, floats = pl.String(), pl.Float64()
        schema = {"metric": texts, "model": texts, "slice": texts, "value": floats, "low": floats, "high": floats}
        schema |= {"rows": pl.Int64(), "reason": texts}
        columns = {name: [getattr(row, name) for row in self.metric_rows] for name in schema}
        columns["slice"] = [
            ", ".join(f"{column}={value or ''}" for column, value in row.slice.items()) for row in self.metric_rows
        ]
        return pl.DataFrame(columns, schema)

    def flat(self) -> dict[str, float]:
        """The figures over all rows that have a value, by names that MLflow accepts.

        For example roc_auc, roc_auc.low, roc_auc.high, champion.roc_auc, difference.roc_auc and lift_at_0.1.
        """
        return flat_figures(self.metric_rows)

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Writes result.json, report.html, summary.md and junit.xml. An earlier run's are removed first."""
        files.clear(Path(folder))
        files.write_reports(self, Path(folder))

    def _repr_html_(self) -> str:
        from evalsteps.reports.notebook import notebook

        return notebook(self)

    def raise_for_status(self) -> None:
        """Raises GateFailed or InvalidData, which carry this result, unless it passed. Their text quotes no cell."""
        if self.status == "error":
            raise RunError(self.reason)
        if self.status == "fail":
            raise GateFailed(self)
        if self.status == "invalid":
            raise InvalidData(self)


class Rejected(EvalstepsError):
    """The evaluation ended, and did not pass."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return self.result.reason_without_cells  # Prefect and error trackers store an exception's text


class GateFailed(Rejected):
    """A gate of severity `fail` is breached. The figures are in `.result`."""


class InvalidData(Rejected):
    """The data is missing, empty or breaks the schema. The problems are in `.result`."""


class Unfinished(RunError):
    """The verdict was reached, but a report, the history or an alert did not get it."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message, result)
        self.result = result

    def __str__(self) -> str:
        return str(self.args[0])
