"""How audits stand now. Whatever hides an audit's latest run is an error, and never an older pass."""

import datetime
import os
import zoneinfo
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from evalsteps.config import Config, read_config
from evalsteps.config.cron import last_due
from evalsteps.config.salvage import salvage
from evalsteps.history.bases import bases_among
from evalsteps.history.runs import History, Run
from evalsteps.result.entry import Entry
from evalsteps.result.standing import Standing
from evalsteps.support.errors import EXIT_CODES, EvalstepsError

GRACE = datetime.timedelta(hours=1)  # for a run to start and finish
RUNS_SEARCHED = 100  # for a regular run, behind those that were made by hand
_EARLY = datetime.timedelta(minutes=5)  # a runner starts a run some seconds before its time
_READERS = 16
_ASIDES = {"back_dated": "back-dated", "other_data": "on other data"}


def standings(paths: Sequence[Path], now: datetime.datetime, trend_runs: int) -> tuple[list[Standing], list[Path]]:
    """Each audit's standing, worst first; and the files that were left out, since they are only the bases of others."""
    distinct = list({os.path.realpath(path): path for path in paths}.values())
    bases = bases_among(distinct)
    found, audits = [], []
    for path in (path for path in distinct if path not in bases):
        try:
            config = read_config(path)
            audits.append((path, config, History.of(config)))
        except EvalstepsError as error:
            found.append(_unknown(salvage(path).name, path, str(error)))
    users = Counter(_place_of(history) for _, _, history in audits)

    def of_audit(path: Path, config: Config, history: History) -> Standing:
        if users[_place_of(history)] > 1:
            why = f"{path} shares its history, {history.store.location()}, with another config. Rename one of them."
            return _unknown(config.name, path, why)
        try:
            return _standing(path, config, history, now, trend_runs)
        except EvalstepsError as error:
            return _unknown(config.name, path, str(error))

    # Threads pay only where reading is mostly waiting.
    with ThreadPoolExecutor(_READERS if any(history.store.is_remote for _, _, history in audits) else 1) as pool:
        found += pool.map(lambda audit: of_audit(*audit), audits)
    return sorted(found, key=lambda standing: standing.worst_first), bases


def _place_of(history: History) -> str:
    return history.store.location() if history.store.is_remote else os.path.realpath(history.store.location())


def _unknown(name: str, path: Path, why: str) -> Standing:
    return Standing(name=name, config=str(path), status="error", reason=" ".join(map(str.strip, why.split("\n"))))


def _standing(path: Path, config: Config, history: History, now: datetime.datetime, trend_runs: int) -> Standing:
    # A run for a day that is still to come says nothing of today.
    folders = history.folders(up_to=_day_of(now + _EARLY, config))
    if not folders:
        reason = f"No run is recorded in {history.store.location()}."
        return Standing(name=config.name, config=str(path), status="never", reason=reason, runbook=config.runbook or "")

    runs = []
    for folder in folders[:RUNS_SEARCHED]:
        entry = history.entry_in(folder)
        if entry is None:
            why = history.unreadable[history.store.location(folder)]
            return _unknown(config.name, path, f"The run in {history.store.location(folder)} is unreadable: {why}.")
        runs.append(Run(folder, entry))
        if _aside(entry, config) is None:
            break
    newest = runs[0]
    regular = runs[-1] if _aside(runs[-1].entry, config) is None else newest
    # A run by hand can make the picture worse, and never better.
    shown = newest if _badness(newest.entry) > _badness(regular.entry) else regular

    earlier = map(history.entry_in, folders[folders.index(shown.folder) + 1 :][: max(trend_runs - 1, 0)])
    standing = Standing(
        name=config.name,
        config=str(path),
        status=shown.entry.status,
        reason=shown.entry.reason,
        runbook=config.runbook or "",
        run=shown.entry,
        recent=tuple(reversed([shown.entry, *filter(None, earlier)])),
        missed=_missed(config, regular.entry, now),
        report=history.report_of(shown.folder),
        currency=shown.entry.currency or config.currency,
    )
    if aside := _aside(newest.entry, config):
        remark = f"This run was {aside}." if shown is newest else f"A later run was {aside}, and does not count."
        return replace(standing, remark=remark)
    return standing


def _aside(entry: Entry, config: Config) -> str | None:
    """Why the run is irregular, or None."""
    if entry.aside:
        return _ASIDES.get(entry.aside, entry.aside)
    return "dated ahead" if entry.as_of > _day_of(entry.time + _EARLY, config) else None


def _badness(entry: Entry) -> tuple[int, bool]:
    return EXIT_CODES[entry.status], entry.status == "warn"


def _missed(config: Config, latest: Entry, now: datetime.datetime) -> datetime.datetime | None:
    schedule = config.schedule
    due = last_due(schedule.cron, schedule.timezone, now - GRACE) if schedule.cron else None
    # The day counts too: a run that was made just now may be a late one, for an earlier day.
    if due is None or (latest.time >= due - _EARLY and latest.as_of >= _day_of(due, config)):
        return None
    return due.astimezone(zoneinfo.ZoneInfo(schedule.timezone))


def _day_of(moment: datetime.datetime, config: Config) -> str:
    return moment.astimezone(zoneinfo.ZoneInfo(config.data.timezone)).date().isoformat()
