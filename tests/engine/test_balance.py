"""How seldom honest assignments look as if they were not random, over more trials than whole runs could afford."""

import numpy as np
import pytest
from scipy.stats import norm

from evalsteps.campaigns.trials.balance import FALSE_ALARMS, _Feature, _z_scores

GROUP_SHARES = np.diff([0, 0.005, 0.02, 0.05, *np.arange(1, 10) / 10, 0.95, 0.98, 0.995, 1])
SCORE = _Feature("score", len(GROUP_SHARES), key="score", edges=np.arange(len(GROUP_SHARES) - 1))


def alarms(trials, units, holdout, clustered):
    random, found = np.random.default_rng(0), 0
    buckets = 256 if clustered else 1
    for _ in range(trials):
        size = random.geometric(0.1, units) if clustered else np.ones(units)
        cells = random.choice(SCORE.size, units, p=GROUP_SHARES) * buckets + random.integers(0, buckets, units)
        term = np.where(random.random(units) < holdout, -1 / holdout, 1 / (1 - holdout))
        expected = 1 / (holdout * (1 - holdout))
        terms = (size * term, size * term**2, size * (expected**0.5 if clustered else expected))
        z = _z_scores(SCORE, *(np.bincount(cells, each, SCORE.size * buckets).reshape(-1, buckets) for each in terms))
        found += z.max() > norm.isf(FALSE_ALARMS / 2 / len(z))
    return found


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize(("units", "holdout"), [(300, 0.02), (1000, 0.5)])
def test_at_most_one_honest_trial_in_a_thousand_is_refused(units, holdout, clustered):
    assert alarms(2000, units, holdout, clustered) <= 2
