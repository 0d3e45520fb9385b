"""How old the newest row is. A feed that has died shows here long before its labels would have been due."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalsteps.config import Config
from evalsteps.config.roles import Role, slice_roles
from evalsteps.engine.sides import SHARED
from evalsteps.engine.study import MODEL, Analysis, Study
from evalsteps.metrics.built_in.freshness import AGE, AGE_DAYS
from evalsteps.table import Population
from evalsteps.table.slices import cuts_of_gates, fewest_cuts


def freshness_for(config: Config) -> Analysis | None:
    if not config.data.time:
        return None
    # Rows of any age are looked at, so only the slices that gates ask for are.
    gates = [gate for gate in config.gates if config.catalog.find(gate.metric) is AGE_DAYS]
    cuts = fewest_cuts(cuts_of_gates(gates))
    roles = {AGE: Role("data.time", AGE, "number", "amount")}
    for cut in cuts:
        roles |= slice_roles(cut.columns, "a gate")
    return Freshness(Population(source="all", roles=roles, derived=config.derived, cuts=cuts, with_intervals=False))


@dataclass(frozen=True)
class Freshness(Analysis):
    population: Population

    def populations(self) -> Sequence[Population]:
        return [self.population]

    def studies(self) -> Sequence[Study]:
        return [Study(population=self.population, sides={MODEL: SHARED}, metrics={MODEL: [AGE_DAYS]})]
