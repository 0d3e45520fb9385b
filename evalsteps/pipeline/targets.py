"""The steps of `evalsteps targets`: the newest rows are loaded and checked, and those to treat are written out."""

import datetime
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from evalsteps.campaigns.holdout import Holdout
from evalsteps.campaigns.list_files import MOST_IN_A_WORKBOOK, SUFFIXES, write_list
from evalsteps.campaigns.listing import ARMS, Listed, Listing, kept_key
from evalsteps.config import Config
from evalsteps.config.roles import EXCLUDED, Role, covariate_key, sampling_roles
from evalsteps.config.sections import Source
from evalsteps.engine.passes import Passes
from evalsteps.pipeline.inputs import InputLoader
from evalsteps.pipeline.planner import Planner
from evalsteps.policies.models import RuleSide
from evalsteps.result import Note
from evalsteps.result.rows import CHAMPION
from evalsteps.sources import Dataset, Request, load, refuse_changed_files, wanted_by
from evalsteps.support.bad_data import BadData, bad_data, blaming
from evalsteps.support.errors import ConfigError
from evalsteps.support.files import atomically, writing_to
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Threads
from evalsteps.table import TableSpec, check_table
from evalsteps.table.days.window import today
from evalsteps.table.ids.exclusions import with_exclusions
from evalsteps.table.ids.units import names_an_occasion

_LOST_ROWS = frozenset({"empty_part", "query_cuts_a_day"})


@dataclass(frozen=True, kw_only=True)
class ListOptions:
    out: Path
    holdout: Holdout | None = None
    control_out: Path | None = None
    exclude: Sequence[str] = ()
    keep: Sequence[str] = ()
    rivals: bool = False

    @property
    def files(self) -> dict[Path, str | None]:
        """Each with the arm that it is for, if it is for one."""
        return dict(zip((self.out, self.control_out), ARMS, strict=True)) if self.control_out else {self.out: None}


def write_targets(
    config: Config, data: str | None, as_of: datetime.date | None, options: ListOptions
) -> tuple[Listed, Mapping[str, int]]:
    """Also returns how many of the customers each file of exclusions names."""
    _check_arguments(config, data, options)
    config = config.model_copy(update={"outages": None})  # they are left out of figures, and a list must lose no one
    planner, workers = Planner(config), Threads()
    kept = [column for column in dict.fromkeys([config.wave, *options.keep]) if column and column not in config.data.id]
    # The newest rows, for which no outcome need be known.
    population = planner.judged.population.without(map(covariate_key, (config.trial and config.trial.adjust) or ()))
    roles = {**population.roles, **{kept_key(column): Role("--keep", column, "raw", "cause") for column in kept}}
    population = replace(population, source="recent", roles=roles, min_label_coverage=0.0)
    spec = planner.data_table([population])
    with Spill() as spill:
        loader = InputLoader(config, spec, {"data": data}, spill, workers)
        day = as_of or today(config)
        loaded = loader.load(day, with_outcomes=False)
        inputs = loaded.on(config, spec, day, spill)
        _refuse_lost_rows(config, inputs.notes)
        rows, keys, excluded = inputs.data.rows, _keys_of_customers(config), {}
        lists = {path: each for path in options.exclude if (each := _exclusions(config, path, spec, keys, spill))}
        if lists and not rows.dataset.problems:
            dataset, counts = with_exclusions(rows.dataset, list(lists.values()), spec, keys, spill)
            rows, excluded = replace(rows, dataset=dataset), dict(zip(lists, counts, strict=True))
            flag = Role("--exclude", EXCLUDED, "flag", "flag", is_aside=True)
            population = replace(population, roles={**roles, EXCLUDED: flag})
        selection = check_table(planner.data_table([population]), rows, spill, workers)[population]
        study = planner.judged.study(selection)
        rivals = {each.name: RuleSide(each.name) for each in config.baselines if each.rule}
        of_rivals = {name: side for name, side in study.sides.items() if name == CHAMPION} | rivals
        listing = Listing(holdout=options.holdout, kept=kept, rivals=of_rivals if options.rivals else {})
        listed = listing.of(Passes(study, selection, others={}))
        refuse_changed_files(loaded.files)
        _write(listed, options.files)
    return listed, dict.fromkeys(options.exclude, 0) | excluded


def _keys_of_customers(config: Config) -> list[str]:
    """The roles of the ids that name a customer. An earlier list has its own wave and time."""
    ids = {key: role.text for key, role in sampling_roles(config.data).items() if role.purpose == "id"}
    keys = [key for key, name in ids.items() if name not in (config.wave, config.data.time)]
    return [key for key in keys if not names_an_occasion(ids[key])] or keys


def _exclusions(config: Config, path: str, spec: TableSpec, keys: Sequence[str], spill: Spill) -> Dataset | None:
    """None for a file that has a header and no rows. One without a byte may be an export that failed."""
    with blaming(f"--exclude {path}"):
        try:
            dataset = load(Request(Source(), "exclusions", wanted_by(spec.reads(keys)), spill, Threads()), Path(), path)
        except BadData as error:
            if error.problems[0].code == "no_rows" and _has_only_a_header(Path(path), spec.names(keys)):
                return None
            if error.problems[0].code == "ambiguous_sheet":
                raise bad_data("several sheets have ids; save each as a file", code="ambiguous_sheet") from None
            raise
        if dataset.problems:
            raise BadData(*dataset.problems)
        if lost := next((note for note in dataset.notes if note.code in _LOST_ROWS), None):
            raise bad_data(lost.message, code=lost.code)
    return dataset


def _has_only_a_header(path: Path, names: Sequence[str]) -> bool:
    """A text file without rows must name the ids, or its one line would be an id that is taken for a header."""
    if not path.is_file() or path.suffix.lower() in (".parquet", ".xlsx"):
        return path.is_file()
    return all(name.casefold() in path.read_text(errors="replace").casefold() for name in names)


def _write(listed: Listed, files: Mapping[Path, str | None]) -> None:
    """No file is replaced before all are written."""
    if listed.treated > MOST_IN_A_WORKBOOK and any(path.suffix.lower() == ".xlsx" for path in files):
        raise ConfigError(
            f"the list has {listed.treated:,} rows, and a sheet holds {MOST_IN_A_WORKBOOK:,}; write a .csv"
        )
    with ExitStack() as unfinished:
        for path, arm in files.items():
            unfinished.enter_context(writing_to(path))
            path.parent.mkdir(parents=True, exist_ok=True)
            write_list(listed, unfinished.enter_context(atomically(path)), path.suffix.lower(), arm)


def _refuse_lost_rows(config: Config, notes: Sequence[Note]) -> None:
    """A list has no verdict to withhold, so a doubt that customers are missing stops it, unless a gate accepts that."""
    for note in notes:
        if note.code in _LOST_ROWS - config.accepted_doubts:
            raise bad_data(f'{note.message} To list the rest, set accept = ["{note.code}"] in a gate', code=note.code)


def _check_arguments(config: Config, data: str | None, options: ListOptions) -> None:
    if not config.task.has_policy:
        raise ConfigError(f"targets needs a binary task, and this one is {config.task}")
    if config.candidates or any(model.target for model in config.named_models.values()):
        raise ConfigError("targets needs a decided model: put what check chose under [model], with its threshold")
    if not config.models:
        raise ConfigError("targets needs a [model] section")
    if options.holdout and not config.data.id:
        raise ConfigError("--holdout needs data.id: each customer's arm follows from it, and outcomes are joined by it")
    if options.exclude and not _keys_of_customers(config):
        raise ConfigError("--exclude needs data.id, by which its customers are recognised")
    if options.rivals and config.offers:
        raise ConfigError("--rivals needs a campaign with one offer, since a rule does not say which to make")
    if options.rivals and not (config.champion or any(each.rule for each in config.baselines)):
        raise ConfigError("--rivals needs a [champion], or a baseline with a rule")
    source = Path(data) if data else config.folder_of("data") / (config.data.path or "")
    taken = {"the data itself": source} | {f"the file of --exclude {path}": Path(path) for path in options.exclude}
    for option, out in (("--out", options.out), ("--control-out", options.control_out)):
        if out is None:
            continue
        if out.suffix.lower() not in SUFFIXES:
            raise ConfigError(f"{option} must end in .csv, .parquet or .xlsx, and is {out}")
        for what, other in taken.items():
            if out.resolve() == other.resolve() or (out.exists() and other.exists() and os.path.samefile(out, other)):
                raise ConfigError(f"{option} is {what}, {out}; choose another file")
        taken[f"the file of {option}"] = out
