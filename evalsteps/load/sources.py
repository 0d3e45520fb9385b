"""Reads each part of a source, and joins the parts into one dataset."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from evalsteps.load.columnar import read_columnar, read_frame
from evalsteps.load.dataset import Dataset, Input, LoadedPart, RowGroup
from evalsteps.load.files import File, describe, find_files
from evalsteps.load.formats import read_file
from evalsteps.load.numbers import Clues, dots_are_doubtful, gather_clues, settle_mark
from evalsteps.load.request import Request, folded
from evalsteps.result import Note
from evalsteps.schemas import Problem
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.errors import ConfigError, RunError
from evalsteps.support.words import listing, suggestion

MAX_DAMAGED_FILES = 10


def load(request: Request, folder: Path, data: Any = None) -> Dataset:
    """`data` stands instead of the config's source: a frame, or a path from the working directory."""
    source = request.source
    notes: list[Note] = []
    if isinstance(data, str) and not data.strip():
        raise ConfigError("the path of the data is empty; is a variable not set?")
    if data is not None and not isinstance(data, str | os.PathLike):
        parts = [(Input("a data frame", 0), read_frame(data, request))]
    elif data is not None or source.path:
        files, notes = find_files(
            os.fspath(str(source.path) if data is None else data), folder if data is None else Path()
        )
        parts = list(_read_files(files, request))
    elif source.url_env:
        from evalsteps.load.database import read_query

        parts = [(Input(f"the query on {source.url_env}", 0), read_query(request, folder))]
    else:
        raise ConfigError(f"{request.section}: give path, or url_env with query")
    return _assemble(parts, notes, request)


def refuse_changed_files(inputs: Iterable[Input]) -> None:
    """Files are read more than once, so one that changed meanwhile was validated in one state and judged in another."""
    for each in inputs:
        if each.bytes and os.path.isabs(each.source):
            now = describe(each.source, "") if os.path.exists(each.source) else None
            if now is None or (now.size, now.modified) != (each.bytes, each.modified):
                raise RunError(f"{each.source} changed while it was being read; run again once it is complete")


def _read_files(files: Sequence[File], request: Request) -> Iterator[tuple[Input, LoadedPart]]:
    problems: list[Problem] = []
    for file in files:
        try:
            part = _with_partition(_read_one(file, request), file, request)
            yield Input(file.location, 0, file.size, file.modified, file.name), part
        except BadData as error:
            problems += [_in_file(problem, file) for problem in error.problems]
            if len(problems) >= MAX_DAMAGED_FILES:
                break
        if request.most_rows and not problems and part.row_groups:
            break
    if problems:
        raise BadData(*problems)


def _read_one(file: File, request: Request) -> LoadedPart:
    if file.is_remote and request.workers.remote and file.size and file.name.endswith(".parquet"):
        return read_columnar(None, file.location, "Parquet", request)
    with file.opened() as content:
        in_place = not file.is_remote and os.path.isfile(file.location)
        return read_file(content, file.location if in_place else None, file.name, request)


def _in_file(problem: Problem, file: File) -> Problem:
    return problem if file.location in problem.message else replace(problem, message=f"{file.name}: {problem.message}")


def _with_partition(part: LoadedPart, file: File, request: Request) -> LoadedPart:
    inside = {folded(name) for name in part.header}
    partition = {key: value for key, value in file.partition.items() if folded(key) not in inside}
    keys = list(partition)
    constants = {name: partition[keys[at]] for name, at in request.positions(keys).items()}
    row_groups = [replace(row_group, constants=constants) for row_group in part.row_groups]
    return replace(part, row_groups=row_groups, header=[*part.header, *keys])


def _assemble(parts: Sequence[tuple[Input, LoadedPart]], notes: Sequence[Note], request: Request) -> Dataset:
    filled = [(origin, part) for origin, part in parts if part.row_groups]
    if not filled:
        raise bad_data(f"there are no rows in {listing([origin.source for origin, _ in parts], 3, width=500)}")
    row_groups: list[RowGroup] = []
    inputs, row = [], 0
    absent: dict[str, Problem] = {}
    notes = list(notes)
    for origin, part in parts:
        inputs.append(replace(origin, rows=sum(row_group.rows for row_group in part.row_groups)))
        for row_group in part.row_groups:
            row_groups.append(replace(row_group, first_row=row))
            row += row_group.rows
    for origin, part in filled:
        found = request.positions(part.header)
        where = f" in {origin.short_name}" if len(filled) > 1 else ""
        for name in request.wanted:
            if name not in found and name not in absent:
                hint = suggestion(name, [cell.strip() for cell in part.header if cell.strip()])
                absent[name] = Problem(name, 1, (), f"there is no column {name!r}{where}. {hint}".rstrip())
        renamed = [f"{part.header[at].strip()!r} as {n!r}" for n, at in found.items() if part.header[at].strip() != n]
        notes += part.notes
        if renamed:
            notes.append(Note("header_case", f"Read the columns {', '.join(renamed)}."))
    problems = [problem for name, problem in absent.items() if name not in request.optional]
    try:
        marks, noticed = _decimal_marks(row_groups, any(part.dot_is_doubtful for _, part in filled), request)
    except BadData as error:
        raise BadData(*problems, *error.problems) from None
    header = tuple(dict.fromkeys(cell.strip() for _, part in filled for cell in part.header))
    distinct_notes = tuple(dict.fromkeys([*notes, *noticed]))
    untyped = not all(part.typed for _, part in filled)
    return Dataset(
        tuple(row_groups), tuple(inputs), header, marks, frozenset(absent), tuple(problems), distinct_notes, untyped
    )


def _decimal_marks(
    row_groups: Sequence[RowGroup], doubtful: bool, request: Request
) -> tuple[dict[str, str], list[Note]]:
    numbers = frozenset(name for name, kinds in request.wanted.items() if "number" in kinds)
    clues: dict[str, Clues] = {}
    with_text = [row_group for row_group in row_groups if row_group.text & numbers]
    for found in request.workers.map(partial(_clues_in, numbers), with_text, "Reading numbers"):
        clues |= {name: clues.get(name, Clues()).merge(each) for name, each in found.items()}
    doubtful = dots_are_doubtful(clues.values(), doubtful)
    marks, notes, problems = {}, [], list[Problem]()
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
