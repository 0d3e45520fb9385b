"""The steps of `evalsteps targets`: the newest rows are loaded and checked, and those to treat are written out."""

import datetime
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from evalsteps.campaigns.holdout import Holdout
from evalsteps.campaigns.listing import Listed, list_targets, write_list
from evalsteps.config import Config
from evalsteps.engine.passes import Passes
from evalsteps.pipeline.inputs import InputLoader
from evalsteps.pipeline.planner import Planner
from evalsteps.result import Note
from evalsteps.sources import refuse_changed_files
from evalsteps.support.bad_data import bad_data
from evalsteps.support.errors import ConfigError
from evalsteps.support.files import atomically, writing_to
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Threads
from evalsteps.table import check_table
from evalsteps.table.days.window import today

_LOST_ROWS = frozenset({"empty_part", "query_cuts_a_day"})


def write_targets(
    config: Config, data: str | None, out: Path, as_of: datetime.date | None, holdout: Holdout | None = None
) -> Listed:
    _check_arguments(config, data, out)
    if holdout and not config.data.id:
        raise ConfigError("--holdout needs data.id: each customer's arm follows from it, and outcomes are joined by it")
    config = config.model_copy(update={"outages": None})  # they are left out of figures, and a list must lose no one
    planner, workers = Planner(config), Threads()
    # The newest rows, for which no outcome need be known.
    population = replace(planner.judged.population, source="recent", min_label_coverage=0.0)
    spec = planner.data_table([population])
    with Spill() as spill:
        loader = InputLoader(config, spec, {"data": data}, spill, workers)
        day = as_of or today(config)
        loaded = loader.load(day, with_outcomes=False)
        inputs = loaded.on(config, spec, day, spill)
        _refuse_lost_rows(config, inputs.notes)
        selection = check_table(spec, inputs.data.rows, spill, workers)[population]
        listed = list_targets(Passes(planner.judged.study(selection), selection, others={}), config.budget, holdout)
        refuse_changed_files(loaded.files)
        with writing_to(out):
            out.parent.mkdir(parents=True, exist_ok=True)
            with atomically(out) as unfinished:
                write_list(listed, unfinished, as_csv=out.suffix.lower() == ".csv")
    return listed


def _refuse_lost_rows(config: Config, notes: Sequence[Note]) -> None:
    """A list has no verdict to withhold, so a doubt that customers are missing stops it, unless a gate accepts that."""
    for note in notes:
        if note.code in _LOST_ROWS - config.accepted_doubts:
            raise bad_data(f'{note.message} To list the rest, set accept = ["{note.code}"] in a gate', code=note.code)


def _check_arguments(config: Config, data: str | None, out: Path) -> None:
    if not config.task.has_policy:
        raise ConfigError(f"targets needs a binary task, and this one is {config.task}")
    if config.candidates or any(model.target for model in config.named_models.values()):
        raise ConfigError("targets needs a decided model: put what check chose under [model], with its threshold")
    if not config.models:
        raise ConfigError("targets needs a [model] section")
    if out.suffix.lower() not in (".csv", ".parquet"):
        raise ConfigError(f"--out must end in .csv or .parquet, and is {out}")
    source = Path(data) if data else config.folder_of("data") / (config.data.path or "")
    if out.exists() and source.exists() and os.path.samefile(out, source):
        raise ConfigError(f"--out is the data itself, {out}; choose another file")
