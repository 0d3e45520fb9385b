"""Reads each part of a source: its files, a query or a frame."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from evalsteps.result import Note
from evalsteps.schemas import Problem
from evalsteps.sources.assembly.joining import assemble
from evalsteps.sources.assembly.parts import MAX_DAMAGED_FILES, Parts
from evalsteps.sources.dataset import Dataset, Input, LoadedPart
from evalsteps.sources.files.finding import File, describe, find_files
from evalsteps.sources.formats import read_file
from evalsteps.sources.pruning import Pruning
from evalsteps.sources.request import Request, folded
from evalsteps.sources.sql import read_query
from evalsteps.sources.typed.columnar import DamagedFile, read_columnar
from evalsteps.sources.typed.delta import delta_root, read_delta
from evalsteps.sources.typed.in_memory import read_in_memory
from evalsteps.sources.typed.small_files import read_small_files
from evalsteps.support.bad_data import BadData
from evalsteps.support.cloud import urls
from evalsteps.support.errors import ConfigError, file_changed

# The problems that other partitions may settle, or at least explain.
_FOR_LACK_OF_ROWS = frozenset({"no_files", "no_rows", "filter_keeps_nothing", "ambiguous_decimal_mark"})


def load(request: Request, folder: Path, data: Any = None) -> Dataset:
    """`data` stands instead of the config's source: rows in memory, or a path from the working directory."""
    source = request.source
    if isinstance(data, str) and not data.strip():
        raise ConfigError(f"the path of the {request.section} is empty; is a variable not set?")
    if data is not None and not isinstance(data, str | os.PathLike):
        part = Input("a data frame", 0), read_in_memory(data, request.for_readers())
    elif data is not None:
        return _load_path(os.fspath(data), Path(), request)
    elif source.path:
        return _load_path(source.path, folder, request)
    elif source.url_env:
        part = Input(f"the query on {source.url_env}", 0), read_query(request.for_readers(), folder)
    else:
        raise ConfigError(f"{request.section}: give path, or url_env with query")
    return assemble([part], [], request, unread=set())


def _load_path(path: str, folder: Path, request: Request) -> Dataset:
    """Where the partitions that were left out could have a say, it tries again: with all days, and then with all."""
    pruning = Pruning(request.for_readers())
    try:
        if read := _read_path(path, folder, request.for_readers(), pruning):
            parts, notes = read
            dataset = assemble(parts, [*notes, *pruning.notes], request, pruning.seen)
            if not pruning.may_have_changed(dataset):
                return dataset
    except BadData as error:
        if not (pruning.by and any(problem.code in _FOR_LACK_OF_ROWS for problem in error.problems)):
            raise
    more = replace(request, needed_days=None) if request.needed_days else replace(request, may_prune=False)
    return _load_path(path, folder, more)


def refuse_changed_files(inputs: Iterable[Input]) -> None:
    """Files are read more than once, so one that changed meanwhile was validated in one state and judged in another."""
    for each in inputs:
        if each.bytes and os.path.isabs(each.source):
            now = describe(each.source, "") if os.path.exists(each.source) else None
            if now is None or (now.size, now.modified) != (each.bytes, each.modified):
                raise file_changed(each.source)


def _read_path(path: str, folder: Path, request: Request, pruning: Pruning) -> tuple[Parts, list[Note]] | None:
    """None if the folders that were pruned by do not say what their files hold."""
    if fault := urls.fault_in(path):
        raise ConfigError(f"the path of the {request.section} {fault}")
    if root := delta_root(path, folder):
        return [(Input(root, 0), read_delta(root, request, pruning))], []
    files, notes = find_files(path, folder, pruning.needed)
    if any(map(pruning.is_belied_by_link, files)):
        return None
    parts = list(_read_files(files, request))
    is_belied = any(pruning.is_belied_by(part, file.partition) for file, (_, part) in zip(files, parts, strict=True))
    return None if is_belied else (parts, notes)


def _read_files(files: Sequence[File], request: Request) -> Iterator[tuple[Input, LoadedPart]]:
    problems: list[Problem] = []
    small = read_small_files(files, request)
    for file in files:
        origin = Input(file.location, 0, file.size, file.modified, file.name)
        try:
            yield origin, _with_partition(small.get(file.location) or _read_one(file, request), file, request)
        except BadData as error:
            refuse_changed_files([origin])  # a file that is being written only looks damaged
            is_named = isinstance(error, DamagedFile)
            problems += [problem if is_named else problem.within(file.name) for problem in error.problems]
        if len(problems) >= MAX_DAMAGED_FILES:
            break
    if problems:
        raise BadData(*problems)


def _read_one(file: File, request: Request) -> LoadedPart:
    if file.is_remote and request.workers.remote and file.size and file.name.endswith(".parquet"):
        return read_columnar(None, file.location, "Parquet", request, file.etag)
    with file.opened() as content:
        in_place = not file.is_remote and os.path.isfile(file.location)
        return read_file(content, file.location if in_place else None, file.name, request)


def _with_partition(part: LoadedPart, file: File, request: Request) -> LoadedPart:
    """Folders such as region=EU become columns, unless the file has such a column itself."""
    if not file.partition:
        return part
    inside = {folded(name) for name in part.header}
    partition = {key: value for key, value in file.partition.items() if folded(key) not in inside}
    keys = list(partition)
    constants = {name: partition[keys[at]] for name, at in request.positions(keys).items()}
    row_groups = [replace(row_group, constants=constants) for row_group in part.row_groups]
    return replace(part, row_groups=row_groups, header=[*part.header, *keys])
