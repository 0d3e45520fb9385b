"""A population: which rows a figure is of, and what is asked of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path

from evalsteps.config.roles import Role, slice_key
from evalsteps.formulas.compiler import Read
from evalsteps.result.doubts import RowSource
from evalsteps.support.spellings import LabelRule
from evalsteps.table.classes import ClassSettings
from evalsteps.table.slices import Cut


@dataclass(frozen=True)
class OwnSchema:
    setting: str  # "module:Name"
    folder: Path


@dataclass(frozen=True, eq=False, kw_only=True)
class Population:
    """The same rows may be in several populations, each of which asks no more of them than its figures need."""

    source: RowSource
    roles: Mapping[str, Role]
    derived: Mapping[str, str]  # the formulas under [columns]
    cuts: tuple[Cut, ...] = ()
    groups: tuple[Cut, ...] = ()  # as cuts, but no figure is taken in them: a trial's arms, and then its strata
    optional: frozenset[str] = field(default_factory=frozenset)  # the roles that are done without if a column is absent
    may_vanish: frozenset[str] = field(default_factory=frozenset)  # the roles that are empty if a column is absent
    classes: ClassSettings | None = None  # None in a regression, and where no decision is read
    label_rule: LabelRule = field(default_factory=LabelRule)
    min_label_coverage: float = 0.0
    own_schema: OwnSchema | None = None
    with_intervals: bool = True  # False spares hashing the rows into buckets
    only_explains: bool = False  # it is there for [explain] alone, and none of its figures is reported
    is_second_look: bool = False  # it is there to check other figures. It may have no rows, and is then done without.

    def reads(self, keys: Iterable[str] | None = None) -> list[Read]:
        """The source's columns behind these roles, or behind all."""
        wanted = self.roles if keys is None else [key for key in keys if key in self.roles]
        return [read for key in wanted for read in self.roles[key].recipe(self.derived).reads]

    def required_reads(self) -> list[Read]:
        return self.reads(self.roles.keys() - self.optional - self.may_vanish)

    def without(self, absent: frozenset[str]) -> "Population":
        """Less the optional roles that need one of the `absent` columns, and the cuts that need those roles."""
        dropped = {key for key in self.optional if any(read.name in absent for read in self.reads([key]))}
        ids = {key for key, role in self.roles.items() if role.purpose == "id"}
        if dropped & ids:  # part of an id is not unique
            dropped |= ids
        roles = {key: role for key, role in self.roles.items() if key not in dropped}
        cuts = tuple(cut for cut in self.cuts if all(slice_key(column) in roles for column in cut.columns))
        groups = takewhile(lambda cut: all(slice_key(column) in roles for column in cut.columns), self.groups)
        return replace(self, roles=roles, cuts=cuts, groups=tuple(groups))
