"""An acceptance rate that is not known, as a beta distribution."""

from dataclasses import dataclass

import numpy as np

from evalsteps.support.arrays import Array


@dataclass(frozen=True)
class Acceptance:
    mean: float
    sd: float

    @property
    def shapes(self) -> tuple[float, float]:
        """α and β, by the method of moments: α + β = mean (1 - mean) / sd² - 1."""
        both = self.mean * (1 - self.mean) / self.sd**2 - 1
        return self.mean * both, (1 - self.mean) * both

    def chance_below(self, rates: Array) -> Array:
        from scipy import special

        return np.asarray(special.betainc(*self.shapes, rates))

    def quantile(self, share: float) -> float:
        from scipy import special  # here, since reading a config imports the metrics, and need not wait for it

        return float(special.betaincinv(*self.shapes, share))

    def between(self, rates: Array) -> tuple[Array, Array]:
        """For each stretch between neighbouring rates: the chance of it, and ∫ a f(a) da over it."""
        from scipy import special

        alpha, beta = self.shapes
        return np.diff(self.chance_below(rates)), self.mean * np.diff(special.betainc(alpha + 1, beta, rates))
