"""What a run asks of a source: its populations, and the rules by which the cells are read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from evalsteps.config.roles import Role, slice_key
from evalsteps.formulas.compiler import Read
from evalsteps.result.doubts import RowSource
from evalsteps.sources import Dataset
from evalsteps.support.spellings import LabelRule
from evalsteps.table.classes import ClassSettings
from evalsteps.table.columns import Columns
from evalsteps.table.slices import Cut


@dataclass(frozen=True, eq=False, kw_only=True)
class Population:
    """The rows under one mask, with the roles and the slices that some figures need of them."""

    source: RowSource  # the mask
    roles: Mapping[str, Role]
    cuts: tuple[Cut, ...] = ()
    groups: tuple[Cut, ...] = ()  # as cuts, but no figure is taken in them: a trial's arms, and then its strata
    optional: frozenset[str] = frozenset()  # the roles that are left out if a column is absent
    may_vanish: frozenset[str] = frozenset()  # the roles that are empty if a column is absent
    min_label_coverage: float = 0.0
    only_counts: bool = False  # its figures read no label and no model, so they need no classes, buckets or sample
    only_explains: bool = False  # it serves [explain] alone, and none of its figures is reported
    is_second_look: bool = False  # it serves to check other figures, and is left out if it has no rows

    def without(self, keys: Iterable[str]) -> "Population":
        """The population less those roles, and less the cuts that need them."""
        ids = {key for key, role in self.roles.items() if role.purpose == "id"}
        dropped = set(keys)
        dropped |= ids if ids & dropped else set()  # part of an id is not unique
        roles = {key: role for key, role in self.roles.items() if key not in dropped}
        cuts = tuple(cut for cut in self.cuts if all(slice_key(column) in roles for column in cut.columns))
        groups = takewhile(lambda cut: all(slice_key(column) in roles for column in cut.columns), self.groups)
        return replace(self, roles=roles, cuts=cuts, groups=tuple(groups))


def roles_of(populations: Iterable[Population]) -> dict[str, Role]:
    """Every role that any of the populations has, as the first one has it."""
    roles: dict[str, Role] = {}
    for population in populations:
        roles |= {key: role for key, role in population.roles.items() if key not in roles}
    return roles


@dataclass(frozen=True)
class OwnSchema:
    setting: str  # "module:Name"
    folder: Path


@dataclass(frozen=True, kw_only=True)
class TableSpec:
    """Everything that a run asks of one source."""

    populations: Sequence[Population]  # the judged rows first
    derived: Mapping[str, str]  # the formulas under [columns]
    label_rule: LabelRule
    classes: ClassSettings | None  # None in a regression
    own_schema: OwnSchema | None = None  # for the rows of the first population
    unread: frozenset[str] = frozenset()  # the roles that are left out although their columns may be there

    @cached_property
    def roles(self) -> dict[str, Role]:
        return roles_of(self.populations)

    def reads(self, keys: Iterable[str] | None = None) -> list[Read]:
        """The source's columns behind these roles, or behind all."""
        wanted = self.roles if keys is None else [key for key in keys if key in self.roles]
        return [read for key in wanted for read in self.roles[key].recipe(self.derived).reads]

    def names(self, keys: Iterable[str] | None = None) -> list[str]:
        """The names of those columns, each once."""
        return list(dict.fromkeys(read.name for read in self.reads(keys)))

    @property
    def dispensable(self) -> frozenset[str]:
        """The columns that the source may lack."""
        required = {key for each in self.populations for key in each.roles.keys() - each.optional - each.may_vanish}
        return frozenset(self.names()).difference(self.names(required))

    def columns(self, keys: Iterable[str], dataset: Dataset) -> Columns:
        """The way from the dataset's cells to these roles."""
        roles = {key: self.roles[key] for key in keys}
        recipes = {key: role.recipe(self.derived) for key, role in roles.items()}
        return Columns(roles, recipes, dataset.decimal_marks, self.label_rule, self.derived)

    def as_present(self, population: Population, dataset: Dataset) -> Population:
        """The population less its unread roles, and less the optional ones whose columns the dataset lacks."""
        lacking = {key for key in population.optional if dataset.absent.intersection(self.names([key]))}
        return population.without(lacking | self.unread)

    def without_explaining(self) -> "TableSpec":
        return replace(self, populations=[each for each in self.populations if not each.only_explains])
