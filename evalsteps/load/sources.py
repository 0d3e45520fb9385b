"""Reads each part of a source, and joins the parts into one dataset."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from evalsteps.load.columnar import DamagedFile, read_columnar
from evalsteps.load.dataset import Dataset, Input, LoadedPart, RowGroup
from evalsteps.load.elements import with_elements
from evalsteps.load.files import File, describe, find_files
from evalsteps.load.formats import read_file
from evalsteps.load.in_memory import read_in_memory
from evalsteps.load.numbers import Clues, dots_are_doubtful, gather_clues, settle_mark
from evalsteps.load.request import Request, folded
from evalsteps.result import Note
from evalsteps.schemas import Problem
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.errors import ConfigError, file_changed
from evalsteps.support.words import listing, suggestion

MAX_DAMAGED_FILES = 10
_Parts = Sequence[tuple[Input, LoadedPart]]


def load(request: Request, folder: Path, data: Any = None) -> Dataset:
    """`data` stands instead of the config's source: rows in memory, or a path from the working directory."""
    source = request.source
    notes: list[Note] = []
    if isinstance(data, str) and not data.strip():
        raise ConfigError(f"the path of the {request.section} is empty; is a variable not set?")
    if data is not None and not isinstance(data, str | os.PathLike):
        parts = [(Input("a data frame", 0), with_elements(read_in_memory(data, request), request))]
    elif data is not None:
        files, notes = find_files(os.fspath(data), Path())
        parts = list(_read_files(files, request))
    elif source.path:
        files, notes = find_files(source.path, folder)
        parts = list(_read_files(files, request))
    elif source.url_env:
        from evalsteps.load.database import read_query

        parts = [(Input(f"the query on {source.url_env}", 0), with_elements(read_query(request, folder), request))]
    else:
        raise ConfigError(f"{request.section}: give path, or url_env with query")
    return _assemble(parts, notes, request)


def refuse_changed_files(inputs: Iterable[Input]) -> None:
    """Files are read more than once, so one that changed meanwhile was validated in one state and judged in another."""
    for each in inputs:
        if each.bytes and os.path.isabs(each.source):
            now = describe(each.source, "") if os.path.exists(each.source) else None
            if now is None or (now.size, now.modified) != (each.bytes, each.modified):
                raise file_changed(each.source)


def _read_files(files: Sequence[File], request: Request) -> Iterator[tuple[Input, LoadedPart]]:
    problems: list[Problem] = []
    for file in files:
        origin = Input(file.location, 0, file.size, file.modified, file.name)
        try:
            part = with_elements(_with_partition(_read_one(file, request), file, request), request)
            yield origin, part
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
    inside = {folded(name) for name in part.header}
    partition = {key: value for key, value in file.partition.items() if folded(key) not in inside}
    keys = list(partition)
    constants = {name: partition[keys[at]] for name, at in request.positions(keys).items()}
    row_groups = [replace(row_group, constants=constants) for row_group in part.row_groups]
    return replace(part, row_groups=row_groups, header=[*part.header, *keys])


def _assemble(parts: _Parts, notes: Sequence[Note], request: Request) -> Dataset:
    filled = [(origin, part) for origin, part in parts if part.row_groups]
    if not filled:
        sources = listing([origin.source for origin, _ in parts], 3, width=500)
        raise bad_data(f"there are no rows in {sources}", code="no_rows")
    inputs = [replace(origin, rows=sum(each.rows for each in part.row_groups)) for origin, part in parts]
    row_groups = _numbered(each for _, part in filled for each in part.row_groups)
    absent = _absent_columns(filled, request)
    problems = [problem for name, problem in absent.items() if name not in request.optional]
    try:
        marks, number_notes = _decimal_marks(row_groups, any(part.dot_is_doubtful for _, part in filled), request)
    except BadData as error:
        raise BadData(*problems, *error.problems) from None
    part_notes = [note for _, part in filled for note in _notes_on(part, request)]
    if empty := [origin.short_name for origin, part in parts if origin.bytes == 0 and not part.row_groups]:
        part_notes.append(Note("empty_part", f"Files of no bytes, whose rows may be missing: {listing(empty)}."))
    return Dataset(
        row_groups=tuple(row_groups),
        inputs=tuple(inputs),
        header=tuple(dict.fromkeys(cell.strip() for _, part in filled for cell in part.header)),
        decimal_marks=marks,
        absent=frozenset(absent),
        problems=tuple(problems),
        notes=tuple(dict.fromkeys([*notes, *part_notes, *number_notes])),
        nested=frozenset(name.strip() for _, part in filled for name in part.nested),
        untyped=not all(part.typed for _, part in filled),
    )


def _numbered(row_groups: Iterable[RowGroup]) -> list[RowGroup]:
    numbered = []
    first_row = 0
    for row_group in row_groups:
        numbered.append(replace(row_group, first_row=first_row))
        first_row += row_group.rows
    return numbered


def _absent_columns(parts: _Parts, request: Request) -> dict[str, Problem]:
    """For each wanted column that some part lacks, a problem about the first such part."""
    absent: dict[str, Problem] = {}
    for origin, part in parts:
        found = request.positions(part.header)
        where = f" in {origin.short_name}" if len(parts) > 1 else ""
        for name in request.wanted:
            if name not in found and name not in absent:
                hint = suggestion(name, [cell.strip() for cell in part.header if cell.strip()])
                message = f"there is no column {name!r}{where}. {hint}".rstrip()
                absent[name] = Problem(name, 1, (), message, "missing_column")
    return absent


def _notes_on(part: LoadedPart, request: Request) -> Iterator[Note]:
    yield from part.notes
    written = {name: part.header[at].strip() for name, at in request.positions(part.header).items()}
    asked = {name: name for name in written} | {
        name: each.column for name, each in request.elements(part.header).items()
    }
    renamed = dict.fromkeys(f"{cell!r} as {asked[name]!r}" for name, cell in written.items() if cell != asked[name])
    if renamed:
        yield Note("header_case", f"Read the columns {', '.join(renamed)}.")


def _decimal_marks(
    row_groups: Sequence[RowGroup], doubtful: bool, request: Request
) -> tuple[dict[str, str], list[Note]]:
    numbers = frozenset(name for name, kinds in request.wanted.items() if "number" in kinds)
    clues: dict[str, Clues] = {}
    with_text = [row_group for row_group in row_groups if row_group.text & numbers]
    for found in request.workers.map(partial(_clues_in, numbers), with_text, "Reading numbers"):
        clues |= {name: clues.get(name, Clues()).merge(each) for name, each in found.items()}
    doubtful = dots_are_doubtful(clues.values(), doubtful)
    marks = {}
    notes: list[Note] = []
    problems: list[Problem] = []
    for name, each in clues.items():
        try:
            marks[name], noticed = settle_mark(name, each, request.source.decimal, doubtful, request.section)
            notes += noticed
        except BadData as error:
            problems += error.problems
    if problems:
        raise BadData(*problems)
    return marks, notes


def _clues_in(numbers: frozenset[str], row_group: RowGroup) -> dict[str, Clues]:
    columns = row_group.read(sorted(row_group.text & numbers))
    return {name: gather_clues(column, row_group.first_row) for name, column in columns.items()}
