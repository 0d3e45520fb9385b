"""Joins the parts of a source into one dataset."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePath

from evalsteps.result import Note
from evalsteps.result.doubts import doubt
from evalsteps.sources.assembly.comparisons import Seen
from evalsteps.sources.assembly.decimal_marks import decimal_marks
from evalsteps.sources.assembly.elements import with_elements
from evalsteps.sources.assembly.filtering import filtered
from evalsteps.sources.assembly.parts import Parts, absent_columns, each_part, filled, numbered, row_groups_of
from evalsteps.sources.assembly.repeated_columns import without_repeats
from evalsteps.sources.dataset import Dataset, LoadedPart
from evalsteps.sources.request import Request, is_repeat
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.words import listing


def assemble(parts: Parts, notes: Sequence[Note], request: Request, unread: Seen) -> Dataset:
    """`unread` has the values of partitions that were not read."""
    if not filled(parts):
        sources = listing([origin.source for origin, _ in parts], 3, width=500)
        raise bad_data(f"there are no rows in {sources}", code="no_rows")
    parts = numbered(parts)
    inputs = [origin for origin, _ in parts]
    filter_notes, is_filter_unsettled = list[Note](), False
    if request.filter:
        parts, filter_notes, is_filter_unsettled = filtered(parts, request, unread)
        kept = [sum(each.rows for each in part.row_groups) for _, part in parts]
        inputs = [replace(each, rows_left_out=each.rows - rows) for each, rows in zip(inputs, kept, strict=True)]
    parts = each_part(parts, partial(without_repeats, request=request))
    parts = each_part(parts, partial(with_elements, request=request))

    absent = absent_columns(parts, request)
    problems = [problem for name, problem in absent.items() if name not in request.optional]
    try:
        marks = decimal_marks(parts, request)
    except BadData as error:
        raise BadData(*problems, *error.problems) from None
    with_rows = [part for _, part in filled(parts)]
    part_notes = [note for part in with_rows for note in _notes_on(part, request.for_readers())]
    if empty := [str(origin.short_name) for origin in inputs if origin.bytes == 0 and not origin.rows]:
        part_notes.append(_note_on_empty_files(empty))
    return Dataset(
        row_groups=tuple(row_groups_of(parts)),
        inputs=tuple(inputs),
        header=tuple(dict.fromkeys(cell.strip() for part in with_rows for cell in part.header)),
        decimal_marks=marks.by_column,
        has_guessed_marks=marks.are_guessed,
        is_filter_unsettled=is_filter_unsettled,
        absent=frozenset(absent),
        problems=tuple(problems),
        notes=tuple(dict.fromkeys([*notes, *part_notes, *filter_notes, *marks.notes])),
        nested=frozenset(name.strip() for part in with_rows for name in part.nested),
        untyped=not all(part.typed for part in with_rows),
    )


def _note_on_empty_files(names: Sequence[str]) -> Note:
    """Spark writes an empty part of a text table as no bytes. A Parquet file without rows still has its footer."""
    message = f"Files of no bytes, whose rows may be missing: {listing(names)}."
    if any(name.lower().endswith(".parquet") or not PurePath(name).name.startswith("part-") for name in names):
        return doubt("empty_part", f"{message} Write them again, or remove them.")
    return Note("empty_part", message)


def _notes_on(part: LoadedPart, request: Request) -> Iterator[Note]:
    yield from part.notes
    written = {
        name: part.header[at].strip() for name, at in request.positions(part.header).items() if not is_repeat(name)
    }
    asked = {name: name for name in written} | {
        name: each.column for name, each in request.elements(part.header).items()
    }
    renamed = dict.fromkeys(f"{cell!r} as {asked[name]!r}" for name, cell in written.items() if cell != asked[name])
    if renamed:
        yield Note("header_case", f"Read the columns {', '.join(renamed)}.")
