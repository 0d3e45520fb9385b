"""What a run works out besides its metrics: curves, advice on money, drift, the data's age, notes and doubts."""

from collections.abc import Callable

from evalsteps.analyses.confidence import confidence_check_for
from evalsteps.analyses.curves import curves_for
from evalsteps.analyses.drift import drift_for
from evalsteps.analyses.estimates import estimates_for
from evalsteps.analyses.explain import explain_for
from evalsteps.analyses.freshness import freshness_for
from evalsteps.analyses.labelling import labelling_for
from evalsteps.analyses.notes import notes_for
from evalsteps.campaigns.advice import advice_for
from evalsteps.campaigns.measured import trial_for
from evalsteps.config import Config
from evalsteps.engine.study import Analysis

# Each makes its analysis from a config, or gives None where it does not apply.
ANALYSES: list[Callable[[Config], Analysis | None]] = [
    confidence_check_for,
    labelling_for,
    trial_for,
    notes_for,
    curves_for,
    advice_for,
    drift_for,
    estimates_for,
    freshness_for,
    explain_for,
]


def analyses_for(config: Config) -> list[Analysis]:
    made = (make(config) for make in ANALYSES)
    return [analysis for analysis in made if analysis is not None]
