"""Customers who may not be contacted."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from evalsteps.config.roles import EXCLUDED
from evalsteps.sources import Dataset
from evalsteps.sources.assembly.derived import derive
from evalsteps.support.bad_data import bad_data
from evalsteps.support.spill import Spill
from evalsteps.support.words import counted
from evalsteps.table.columns import LazyBatch
from evalsteps.table.ids.overlap import Hashed, are_unlike, hashed_keys
from evalsteps.table.population import TableSpec


def with_exclusions(
    rows: Dataset, lists: Sequence[Dataset], spec: TableSpec, keys: Sequence[str], spill: Spill
) -> tuple[Dataset, list[int]]:
    """The rows with the flag EXCLUDED, and how many of them each list names. Raises BadData."""

    def hashes_of(dataset: Dataset) -> list[Hashed]:
        return [hashed_keys(spec.columns(keys, dataset), keys, LazyBatch((each,))) for each in dataset.row_groups]

    own, counts = hashes_of(rows), []
    flags = [np.zeros(len(each.hashes), bool) for each in own]
    for listed in lists:
        theirs = hashes_of(listed)
        if cause := _why_unrecognisable(own, theirs) or _on_rounded_ids(listed, spec.names(keys)):
            raise bad_data(f"{listed.inputs[0].source}: {cause}", code="unlike_ids")
        known = pl.Series(np.concatenate([each.hashes for each in theirs])).implode()
        found = [pl.Series(each.hashes).is_in(known).to_numpy() for each in own]
        flags = [before | now for before, now in zip(flags, found, strict=True)]
        counts.append(sum(int(each.sum()) for each in found))
    pairs = zip(rows.row_groups, flags, strict=True)
    return replace(
        rows, row_groups=tuple(derive(each, spill, added={EXCLUDED: pl.Series(flag)}) for each, flag in pairs)
    ), counts


def _why_unrecognisable(own: Sequence[Hashed], theirs: Sequence[Hashed]) -> str | None:
    """Any id that cannot be matched may be that of a customer who would then be contacted."""
    if empty := sum(each.empty for each in theirs):
        return f"the id is empty in {counted(empty, 'row')}, which could be of any customer"
    shapes = _shapes(own), _shapes(theirs)
    if are_unlike(*shapes) or any(ours == 1 > other for ours, other in zip(*shapes, strict=False)):
        return "some of its ids cannot be recognised, since they are whole numbers or ISO dates on one side only"
    return None


def _on_rounded_ids(listed: Dataset, names: Collection[str]) -> str | None:
    for row_group in listed.row_groups:
        for cells in row_group.read(row_group.text.intersection(names)).values():
            if cells.cast(pl.String).str.contains(r"^\s*\d([.,]\d+)?[eE]\+\d+\s*$").any():
                return "a spreadsheet has rounded ids to the form 4.9E+12; export them again, as text"
    return None


def _shapes(found: Sequence[Hashed]) -> list[float]:
    filled = sum(len(each.hashes) - each.empty for each in found)
    return [count / filled for count in np.sum([each.shapes for each in found], axis=0).tolist()] if filled else []
