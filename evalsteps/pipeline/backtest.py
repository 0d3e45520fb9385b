"""A backtest: an audit replayed over its past, each day after the earlier ones, on the sources as they are now."""

import datetime
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from evalsteps.alerts.delivery import would_alert
from evalsteps.config import Config, ConfigLike, read_config
from evalsteps.config.auditing import Alert
from evalsteps.config.spans import CALENDAR_UNITS, after, span_in
from evalsteps.gates.quiet import advice_for
from evalsteps.history.runs import History
from evalsteps.pipeline.judged_window import directly
from evalsteps.pipeline.steps import as_day, opened
from evalsteps.public_result import Result
from evalsteps.result import to_json
from evalsteps.result.backtest import Backtest, ReplayedRun
from evalsteps.sources import readable_again
from evalsteps.sources.sql import query_of
from evalsteps.support.errors import ConfigError
from evalsteps.support.forks import refuse_broken_fork
from evalsteps.support.storage import RESULT, Folder
from evalsteps.support.workers import Threads
from evalsteps.table.days.window import today

MOST_RUNS = 1_000
_DAYS_A_YEAR = 365.25
_ANY_CHANNEL = Alert(url_env="ANY")  # stands in while a config has none yet


def backtest(
    config: ConfigLike,
    data: Any = None,
    *,
    first: datetime.date | str,
    last: datetime.date | str | None = None,
    every: str = "1w",
    reference: Any = None,
    labels: Any = None,
    training: Any = None,
) -> Backtest:
    """Replays the audit from the as-of day `first` to `last`, by default today. Nothing is recorded or sent.

    The other arguments are as for `evaluate`. A wrong config raises ConfigError.
    """
    refuse_broken_fork()
    given = {"data": data, "reference": reference, "labels": labels, "training": training}
    checked = read_config(config, given)
    if not checked.data.time:
        raise ConfigError("a backtest needs data.time, the column that says when each row was scored")
    days = _days(as_day("first", first), as_day("last", last) or today(checked), every)
    brief = list(_replayed(checked, given, days))
    runs = tuple(
        ReplayedRun(as_of=each.as_of, status=each.status, alerts=alerts, reason=each.reason, gates=each.gates)
        for each, alerts in zip(brief, would_alert(checked.alerts or [_ANY_CHANNEL], brief), strict=True)
    )
    runs_a_year = _DAYS_A_YEAR / (after(days[0], every) - days[0]).days
    advice = []
    for gate in {gate.title: gate for gate in checked.gates}.values():
        verdicts = [[each for each in run.gates if each.name == gate.title] for run in runs]
        advice.append(advice_for(gate, checked.catalog.find(gate.metric), verdicts, runs_a_year))
    return Backtest(name=checked.name, currency=checked.currency, runs=runs, gates=tuple(advice))


def _days(first: datetime.date | None, last: datetime.date, every: str) -> list[datetime.date]:
    try:
        span_in(CALENDAR_UNITS, 1)(every)
    except (TypeError, ValueError) as error:
        raise ConfigError(f"every {error}") from None
    if first is None or first > last:
        raise ConfigError(f"the backtest's first day, {first}, must not be after its last, {last}")
    days: list[datetime.date] = []
    while (day := after(first, every, times=len(days))) <= last:
        days.append(day)
        if len(days) > MOST_RUNS:
            raise ConfigError(f"a backtest replays at most {MOST_RUNS:,} runs; start later, or take longer steps")
    return days


def _replayed(config: Config, given: Mapping[str, Any], days: Sequence[datetime.date]) -> Iterator[Result]:
    """The sources are read once, unless what they give depends on the day."""
    workers = Threads()
    frames = {id(rows): readable_again(rows) for rows in given.values()}
    given = {section: frames[id(rows)] for section, rows in given.items()}
    of_all_days = opened(config, given, days[-1], directly, workers, all_days=True)
    once = nullcontext() if _depends_on_the_day(config, given) else of_all_days
    with tempfile.TemporaryDirectory(prefix="evalsteps-") as folder, once as sources:
        history = History(Folder(Path(folder)))
        for day in days:
            with nullcontext(sources) if sources else opened(config, given, day, directly, workers) as of_the_day:
                result = of_the_day.result_on(day, history, verdicts_only=True)
            history.record(result, {RESULT: to_json(result).encode()})
            yield result.without_figures()


def _depends_on_the_day(config: Config, given: Mapping[str, Any]) -> bool:
    """A query may have the day as a parameter, and before `first_due` the labels' source may be missing."""
    queries = [each for name, each in config.sources.items() if each.query and given[name] is None]
    awaits_labels = config.labels and config.labels.first_due and config.labels.apart
    return bool(awaits_labels) or any(query_of(each).parameters for each in queries)
