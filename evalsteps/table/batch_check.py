"""The check of one batch. It also gathers what later steps must know in advance, so the cells are read only once."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandera.polars as pa
import polars as pl

from evalsteps.config.roles import LABEL
from evalsteps.schemas.problems import MISSING
from evalsteps.sources.assembly import comparisons
from evalsteps.support.arrays import Array
from evalsteps.table.columns import Frame, LazyBatch, ParsedBatch
from evalsteps.table.faults import Fault, extreme_rows, fault_at, faults_in
from evalsteps.table.ids.identity import BatchHashes, hash_batch
from evalsteps.table.ids.keys import KeySpelling, spelling_of
from evalsteps.table.reader import RoleReader
from evalsteps.table.sample import Sample, draw
from evalsteps.table.slices import Cells, Cut, cells_in


@dataclass(frozen=True, kw_only=True)
class CheckedBatch:
    has_faults: bool  # of those that the schema does not look for
    extreme_rows: Frame
    encoded: Frame
    unlabelled: Fault | None
    slice_cells: dict[Cut, set[Cells]]
    compared_values: comparisons.Seen
    key_spellings: dict[str, KeySpelling]
    hashes: BatchHashes | None
    sample: Sample | None


@dataclass(frozen=True, kw_only=True)
class BatchCheck:
    """What is asked of each batch of some rows. It travels to the workers."""

    reader: RoleReader
    schema: pa.DataFrameSchema
    cuts: Sequence[Cut]
    contents: Sequence[str]  # the roles that tell rows without an id apart
    rates: Array | None  # of the sample; None where the rows are neither sampled nor hashed
    keeps_encoded: bool

    def run(self, lazy_batch: LazyBatch) -> CheckedBatch:
        reader, columns = self.reader, self.reader.columns
        parsed = columns.read(lazy_batch, reader.checked)
        frame = reader.encode(parsed.frame)
        hashes, sample = None, None
        if self.rates is not None:
            hashes = hash_batch(reader, frame, self.contents)
            if hashes.tags is not None:
                sample = draw(frame, hashes.tags, self.rates)
        return CheckedBatch(
            has_faults=any(faults_in(frame, parsed, None, columns, lazy_batch)),
            extreme_rows=extreme_rows(frame, self.schema),
            encoded=reader.worth_keeping(frame) if self.keeps_encoded else {},
            unlabelled=self._unlabelled_in(frame, parsed, lazy_batch) if LABEL in frame else None,
            slice_cells={cut: cells_in(frame, cut) for cut in self.cuts},
            compared_values=comparisons.values_seen(parsed.cells, columns.compared_in(reader.checked)),
            key_spellings={key: spelling_of(frame[key]) for key in reader.keys_for("id", "cluster")},
            hashes=hashes,
            sample=sample,
        )

    def faults(self, lazy_batch: LazyBatch) -> list[Fault]:
        """The slow look at every row, for a table in which `run` has found some fault."""
        parsed = self.reader.columns.read(lazy_batch, self.reader.checked)
        return list(faults_in(self.reader.encode(parsed.frame), parsed, self.schema, self.reader.columns, lazy_batch))

    def sample(self, lazy_batch: LazyBatch) -> Sample:
        """Draws the sample of rows without an id, which get their tags only after every batch has been run."""
        assert self.rates is not None
        return draw(self.reader.read(lazy_batch, self.reader.checked), lazy_batch.read_tags(), self.rates)

    def _unlabelled_in(self, frame: Frame, parsed: ParsedBatch, lazy_batch: LazyBatch) -> Fault | None:
        columns = self.reader.columns
        missing: pl.Series = frame[LABEL].is_null()
        for read in parsed.unreadable.keys() & set(columns.recipes[LABEL].reads):
            missing &= ~parsed.unreadable[read]  # those are faults of their own
        if not missing.any():
            return None
        return fault_at(columns.roles[LABEL].shown, MISSING, missing, [], lazy_batch, code="too_few_labels")
