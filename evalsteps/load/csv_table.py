"""The table in delimited UTF-8: its header, and then its blocks side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from evalsteps.load.csv_blocks import Block, BlockParser, Parsed, cut_up, refuse_stray_quotes
from evalsteps.load.dataset import LoadedPart
from evalsteps.load.layout import HEAD_BYTES, Layout, table_start
from evalsteps.load.request import Request, is_repeat
from evalsteps.load.rows import Census, notes_on_titles
from evalsteps.load.stretches import RowFault, Text
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.workers import Threads, Workers


class BadText(BadData):
    def __init__(self, place: str, fault: RowFault) -> None:
        super().__init__(*bad_data(f"{place} {fault.what}", code=fault.code).problems)
        self.code = fault.code


def read_csv_table(text: Text, layout: Layout, request: Request, in_place: bool) -> LoadedPart:
    """`in_place` leaves the rows in the file, for workers on other machines."""
    start = table_start(text.fetch(0, min(text.size, HEAD_BYTES)))
    *above, header = _top_rows(text, start, layout.rows_above + 1, request.doubts_quotes)
    notes = notes_on_titles(above, header, request)
    census = Census.under(header)
    whole = Block(text, start, text.size, census, len(above) + 1, doubts_quotes=request.doubts_quotes)
    try:
        whole.find_width(census)
    except RowFault as fault:
        raise BadText(f"row {census.rows + 1}", fault) from None
    if census.width is None:
        return LoadedPart([], header, [*notes, *census.verdict()])

    positions = request.positions(header)
    numbers = _only_numbers(positions, header, request)
    # After a semicolon 1.234 may be a thousand, so the text is kept for the whole column to decide.
    floats = frozenset() if text.separator == ";" or request.source.decimal == "," else numbers
    blocks = cut_up(replace(whole, shape=census.anew(), floats=floats, most_rows=request.most_rows))
    parser = _parser(positions, numbers, request, in_place)
    workers = request.workers if in_place else Threads()
    census = census.anew()
    parsed = []
    for each in _parse_in_turn(blocks, parser, workers):
        census.add(each.census)
        if each.fault:
            raise BadText(f"row {census.rows + 1}", each.fault)
        parsed.append(each)
    if not (request.most_rows and census.rows - census.ragged >= request.most_rows):
        notes += census.verdict()
    if any(each.needs_other_text for each in parsed):
        again = [replace(each.block, floats=frozenset()) for each in parsed if each.block.floats]
        as_text = workers.map(parser, again, "Reading")
        parsed = [next(as_text) if each.block.floats else each for each in parsed]
    return LoadedPart([each.row_group for each in parsed if each.row_group], header, notes)


def _top_rows(text: Text, start: int, count: int, doubts_quotes: bool) -> list[list[str]]:
    """The last of them is the header."""
    rows: list[list[str]] = []
    try:
        for stretch in text.stretches(start, text.size):
            for cells in stretch.cells(range(min(count - len(rows), len(stretch.widths)))):
                rows.append(cells)
            if len(rows) == count:
                break
    except RowFault as fault:
        raise BadText(f"line {len(rows) + 1}", fault) from None
    if len(rows) < count:  # the layout was found in text that is not what this reads
        raise bad_data("the header cannot be found; check the quotes above it", code="bad_quote")
    try:
        if doubts_quotes:
            refuse_stray_quotes(rows[-1], text.separator)
    except RowFault as fault:
        raise BadText("the header", fault) from None
    return rows


def _only_numbers(positions: Mapping[str, int], header: Sequence[str], request: Request) -> frozenset[str]:
    """The columns whose text nothing needs."""
    only_numbers = {name for name, kinds in request.wanted.items() if list(kinds) == ["number"]}
    only_numbers -= request.elements(header).keys()
    as_text = {at for name, at in positions.items() if name not in only_numbers}
    return frozenset(str(at) for at in positions.values() if at not in as_text)


def _parser(positions: Mapping[str, int], numbers: frozenset[str], request: Request, in_place: bool) -> BlockParser:
    columns = {name: str(at) for name, at in positions.items()}
    # A user's schema sees the cells as they are written, and a number's text may still have to tell its decimal mark.
    as_written = {columns[name] for name in columns if request.everything or "number" in request.wanted.get(name, ())}
    narrow = frozenset(columns.values()) - as_written
    # Rows that a filter leaves out have no say in the mark, and a repeated column is compared as it is written.
    if request.filter or request.everything or any(map(is_repeat, columns)):
        numbers = frozenset()
    return BlockParser(columns, narrow, None if in_place else request.spill, numbers, request.source.decimal)


def _parse_in_turn(blocks: Sequence[Block], parser: BlockParser, workers: Workers) -> Iterator[Parsed]:
    """A block that turns out to start within a row is read again, from where that row ends."""
    start = blocks[0].start
    for block, parsed in zip(blocks, workers.map(parser, blocks, "Reading"), strict=True):
        checked = parsed if block.start == start else parser(replace(block, start=start))
        start = checked.block.stop
        yield checked
