"""The parts of a source, such as the files of a folder, between reading them and joining them into a dataset."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice

from evalsteps.schemas import Problem
from evalsteps.sources.dataset import Input, LoadedPart, RowGroup
from evalsteps.sources.request import Request, places_of
from evalsteps.sources.typed.columnar import DamagedFile
from evalsteps.support.bad_data import BadData
from evalsteps.support.words import suggestion

MAX_DAMAGED_FILES = 10
Parts = Sequence[tuple[Input, LoadedPart]]


def numbered(parts: Parts) -> Parts:
    """Each part with its number of rows, and each row group with its place in the whole source."""
    found = []
    rows = 0
    for origin, part in parts:
        start, row_groups = rows, []
        for row_group in part.row_groups:
            row_groups.append(replace(row_group, first_row=rows))
            rows += row_group.rows
        found.append((replace(origin, rows=rows - start), replace(part, row_groups=row_groups, first_row=start)))
    return found


def filled(parts: Parts) -> Parts:
    return [(origin, part) for origin, part in parts if part.row_groups]


def row_groups_of(parts: Parts) -> list[RowGroup]:
    return [row_group for _, part in parts for row_group in part.row_groups]


def regrouped(parts: Parts, row_groups: Iterable[RowGroup]) -> Parts:
    """The parts with these row groups in place of `row_groups_of(parts)`, less the empty ones."""
    rest = iter(row_groups)
    return [
        (origin, replace(part, row_groups=[each for each in islice(rest, len(part.row_groups)) if each.rows]))
        for origin, part in parts
    ]


def each_part(parts: Parts, work: Callable[[LoadedPart], LoadedPart]) -> Parts:
    """Raises BadData with the problems of several parts, each under its file's name."""
    done = []
    problems: list[Problem] = []
    for origin, part in parts:
        try:
            done.append((origin, work(part)))
        except DamagedFile:
            raise
        except BadData as error:
            problems += [each.within(origin.short_name) if origin.short_name else each for each in error.problems]
        if len(problems) >= MAX_DAMAGED_FILES:
            break
    if problems:
        raise BadData(*problems)
    return done


def absent_columns(parts: Parts, request: Request) -> dict[str, Problem]:
    """For each wanted column that some part lacks, a problem about the first such part."""
    absent: dict[str, Problem] = {}
    are_several = len(filled(parts)) > 1
    for origin, part in filled(parts):
        found = request.positions(part.header)
        where = f" in {origin.short_name}" if are_several else ""
        for name in request.wanted:
            if name not in found and name not in absent:
                hint = suggestion(name, [cell.strip() for cell in part.header if cell.strip()])
                if "." in name and places_of(name.partition(".")[0], part.header):
                    hint = (
                        "A field of a nested record is no column: flatten the records, as pandas.json_normalize does."
                    )
                # In a file without a header, the hint is made of cells.
                summary = f"there is no column {name!r}{where}."
                absent[name] = Problem(name, 1, (), f"{summary} {hint}".rstrip(), "missing_column", summary)
    return absent
