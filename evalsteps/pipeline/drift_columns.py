"""Which columns [drift] and `psi[*]` stand for. For "all", that takes a look at the reference's header."""

import datetime
import re
from collections.abc import Iterator, Sequence
from typing import Any

from evalsteps.config import Config
from evalsteps.config.drift import DriftSettings
from evalsteps.config.filters import filters_of
from evalsteps.config.roles import LABEL, declared_roles, drifting_columns
from evalsteps.pipeline.query_window import parameters_for
from evalsteps.result import Note
from evalsteps.result.rows import PERIOD
from evalsteps.sources import Dataset, Request, load, wanted_by
from evalsteps.sources.request import element_in, folded
from evalsteps.support.bad_data import bad_data, blaming
from evalsteps.support.spill import Spill
from evalsteps.support.words import listing, suggestion
from evalsteps.support.workers import Workers

_ROWS_LOOKED_AT = 10
_ROW_NUMBER = re.compile(r"__index_level_\d+__|__null_dask_index__|Unnamed: 0")  # an index without a name


def with_drift_columns(
    config: Config, reference: Any, as_of: datetime.date, spill: Spill, workers: Workers
) -> tuple[Config, list[Note]]:
    """The config with its `drift_columns`. `reference` stands instead of that section's source, and is read again."""
    settings = config.drift or DriftSettings()
    found = _start_of_reference(config, reference, as_of, spill, workers)
    notes = list(_notes_on_unknown_names(settings, [*found.header, *config.columns]))
    ignored = set(map(folded, settings.ignore))
    if settings.listed:
        return config.watching([name for name in settings.listed if folded(name) not in ignored]), notes

    left_out = ignored | set(map(folded, _not_features(config)))
    names = [name for name in found.header if name and folded(name) not in left_out and not _ROW_NUMBER.fullmatch(name)]
    if nested := [name for name in names if name in found.nested]:
        message = f"Drift leaves out columns of lists, objects or bytes: {listing(nested, 20)}."
        notes.append(Note("drift_left_out", message))
    # As gates spell them, so that no column is measured twice. An exact name wins over one in another letter case.
    gated = {folded(name): name for name in drifting_columns(config) if name not in found.header}
    names = [gated.get(folded(name), name) for name in names if name not in found.nested]
    return config.watching(list(dict.fromkeys(names))), notes


def refuse_strange_reference(config: Config, header: Sequence[str]) -> None:
    """`header` is the data's. In a reference without a header, the names of the columns would be cells."""
    is_listed = bool(config.drift and config.drift.listed)
    known = set(map(folded, [*header, *config.columns, *drifting_columns(config)]))
    if config.drift_columns and not is_listed and known.isdisjoint(map(folded, config.drift_columns)):
        cause = "reference: none of the columns to watch is in the data. Has it a header, and is it the right table?"
        raise bad_data(cause, code="no_shared_columns")


def _start_of_reference(config: Config, given: Any, as_of: datetime.date, spill: Spill, workers: Workers) -> Dataset:
    assert config.reference
    # The columns that the config names show where the header is, and on which sheet.
    roles = declared_roles(config).values()
    names = wanted_by(read for role in roles for read in role.recipe(config.derived).reads)
    # Another model's files may have other columns, and only all their rows show whose they are. A query has one header.
    row_filter = None if config.reference.url_env and given is None else filters_of(config).get("reference")
    request = Request(
        config.reference,
        "reference",
        dict.fromkeys(names, frozenset({"raw"})),
        spill,
        workers,
        everything=True,
        most_rows=None if row_filter else _ROWS_LOOKED_AT,
        filter=row_filter,
        parameters=parameters_for(config, as_of),
    )
    with blaming("reference"):
        return load(request, config.folder_of("reference"), given)


def _not_features(config: Config) -> list[str]:
    """The id, the time, the weight, the version, and the label with all that it is worked out from."""
    data, label = config.data, declared_roles(config).get(LABEL)
    names = [*data.id, data.time, data.weight, data.label, config.reference.label if config.reference else None]
    names += config.labels.on if config.labels else ()
    names += [read.name for read in label.recipe(config.derived).reads] if label else []
    names += [config.model.version, PERIOD if data.period else None]
    return [name for name in names if name]


def _notes_on_unknown_names(settings: DriftSettings, header: Sequence[str]) -> Iterator[Note]:
    known = set(map(folded, header))
    for key, names in (("ignore", settings.ignore), ("categorical", settings.categorical)):
        for name in names:
            if folded(name) not in known and not element_in(name):
                message = f"drift.{key} names {name!r}, which the reference lacks. {suggestion(name, header)}"
                yield Note("unknown_drift_column", message.rstrip())
