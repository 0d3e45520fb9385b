"""A generated weekly audit with a planted fault: one day an app stops counting logins, and the model is misled."""

import datetime

import numpy as np
import polars as pl

FIRST_DAY = datetime.date(2026, 1, 5)
WEEKS, WEEKS_FOR_LABELS, FIRST_FAULTY_WEEK = 26, 8, 10
AS_OF = FIRST_DAY + datetime.timedelta(weeks=WEEKS, days=-1)
CUSTOMERS_A_WEEK = 1000
CONFIG = f"""\
# Is the churn model still as good as at its launch, and if not, why? The data ends on {AS_OF}, so run:
#   evalsteps check audit.toml --as-of {AS_OF}
# Its gates only warn. In an audit of your own, leave severity out.
name = "churn-audit"

[data]
path = "audit_scores.csv"
id = "customer"
label = "churned"
time = "scored_on"
window = "18w"
period = "1w"

[labels]                  # who left is known eight weeks later
path = "audit_outcomes.csv"
mature_after = "{WEEKS_FOR_LABELS}w"

[reference]               # the customers that the model was validated on
path = "audit_launch.csv"

[model]
score = "score"
threshold = 0.3

[costs]
currency = "USD"
tp = "0.3 * fee"
fp = "0.3 * fee"
fn = "fee"

[drift]
columns = "all"

[explain]
metric = "log_loss"
columns = ["device", "region", "logins", "fee"]

[[gates]]                 # adds up the weeks, and says since when
metric = "roc_auc"
versus = "reference"
worse_by_at_most = 0.005
judge = "sequential"
severity = "warn"

[[gates]]                 # also for the weeks whose outcomes are not known yet
metric = "estimated_savings"
min = 0.2
severity = "warn"

[[gates]]                 # one gate for every column
metric = "psi[*]"
max = 0.1
severity = "warn"
"""


def audit_files() -> dict[str, bytes]:
    """By name."""
    # RandomState, unlike Generator, promises the same numbers in every version of numpy.
    random = np.random.RandomState(14)
    week = np.repeat(np.arange(WEEKS), CUSTOMERS_A_WEEK)
    rows = _customers(random, "W", has_new_app=week >= FIRST_FAULTY_WEEK)
    rows = rows.with_columns(scored_on=np.datetime64(FIRST_DAY) + 7 * week + random.randint(7, size=len(week)))
    tables = {
        "audit_launch.csv": _customers(random, "L", has_new_app=np.zeros(20 * CUSTOMERS_A_WEEK, bool)),
        "audit_scores.csv": rows.drop("churned"),
        "audit_outcomes.csv": rows.filter(week < WEEKS - WEEKS_FOR_LABELS).select("customer", "churned"),
    }
    return {"audit.toml": CONFIG.encode()} | {name: table.write_csv().encode() for name, table in tables.items()}


def _customers(random: np.random.RandomState, prefix: str, has_new_app: np.ndarray) -> pl.DataFrame:
    count = len(has_new_app)
    device = random.choice(["web", "android", "ios"], count, p=[0.5, 0.3, 0.2])
    logins = random.poisson(4.5, count)
    counted_logins = np.where(has_new_app & (device == "ios"), 0, logins)
    other_causes = random.normal(0.3, 1.4, count)

    def chance(of_logins: np.ndarray) -> np.ndarray:
        return np.asarray(1 / (1 + np.exp(0.45 * of_logins - other_causes)))

    return pl.DataFrame(
        {
            "customer": [f"{prefix}{number:05}" for number in range(1, count + 1)],
            "device": device,
            "region": random.choice(["north", "east", "south", "west"], count),
            "fee": random.choice([120, 300, 900], count, p=[0.55, 0.33, 0.12]),
            "logins": counted_logins,
            "score": chance(counted_logins).round(4),
            "churned": (random.random_sample(count) < chance(logins)).astype(int),
        }
    )
