"""How old the newest row is. A feed that has died shows here long before its labels would have been due."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalsteps.engine.sides import SHARED
from evalsteps.engine.study import Analysis, Study
from evalsteps.metrics.built_in.freshness import AGE_DAYS
from evalsteps.result.rows import MODEL
from evalsteps.table import Population


@dataclass(frozen=True)
class Freshness(Analysis):
    population: Population  # the rows of any date

    def studies(self) -> Sequence[Study]:
        return [Study(population=self.population, sides={MODEL: SHARED}, metrics={MODEL: [AGE_DAYS]})]
