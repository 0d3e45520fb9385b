"""A generated retention example: three tiers, a 20% discount, and a usage rule to beat."""

from pathlib import Path

import numpy as np
import polars as pl

from evalsteps.cli.demo.audit import audit_files
from evalsteps.support.errors import ConfigError
from evalsteps.support.files import write_atomically, writing_to

CUSTOMERS = 12_000
CONFIG = """\
# Whom should we offer a 20% discount, and does the model beat the rule that we use today?
name = "retention"

[data]
path = "customers.csv"
id = "customer"
label = "churned"
slices = ["tier", "region"]

[columns]
fee = "{'basic': 120, 'standard': 300, 'pro': 900}[tier]"

[model]
score = "score"
threshold = 0.3

[champion]                # the model that is in use now
score = "last_model"
threshold = 0.3

[campaign]
currency = "USD"
value = "fee"             # lost if the customer leaves
offer = "0.2 * fee"       # paid when the discount is taken
contact = 4               # paid for everyone whom we call
acceptance = 0.6          # would-be leavers who take it and stay

[[baselines]]
name = "low usage"
rule = "logins < 3"

[[gates]]                 # prove that it saves money
metric = "savings"
min = 0.05
judge = "pessimistic"

[[gates]]                 # prove that it ranks no worse than the model in use
metric = "roc_auc"
versus = "champion"
worse_by_at_most = 0
judge = "pessimistic"

[[gates]]                 # speak up if it is surely weak in some tier
metric = "roc_auc"
by = "tier"
min = 0.75
judge = "optimistic"
severity = "warn"
"""


def customers(count: int = CUSTOMERS, seed: int = 20) -> pl.DataFrame:
    # RandomState, unlike Generator, promises the same numbers in every version of numpy.
    random = np.random.RandomState(seed)
    tier = random.choice(3, count, p=[0.55, 0.33, 0.12])
    logins = random.poisson(4.5, count)
    # The log-odds of leaving have three parts. The old model knows two of them, and the new one all.
    from_usage = 0.35 - 0.45 * logins - 0.2 * tier
    complaints = random.normal(0, 1.2, count)
    price_pressure = random.normal(0, 0.9, count)
    chance = 1 / (1 + np.exp(-(from_usage + complaints + price_pressure)))
    return pl.DataFrame(
        {
            "customer": [f"C{number:05}" for number in range(1, count + 1)],
            "tier": np.array(["basic", "standard", "pro"])[tier],
            "region": random.choice(["north", "east", "south", "west"], count),
            "logins": logins,
            "score": chance.round(4),
            "last_model": (1 / (1 + np.exp(-0.87 * (from_usage + complaints)))).round(4),
            "churned": (random.random_sample(count) < chance).astype(int),
        }
    )


def write_demo(folder: Path) -> None:
    """Writes the demo's files, the audit's among them. Files that were edited since are left alone."""
    contents = {"retention.toml": CONFIG.encode(), "customers.csv": customers().write_csv().encode(), **audit_files()}
    files = {folder / name: content for name, content in contents.items()}
    with writing_to(folder):
        for path, content in files.items():
            if path.exists() and path.read_bytes() != content:
                raise ConfigError(
                    f"{path} exists and is not the demo's own. Name another folder, or run your version with: "
                    f"evalsteps run {folder / 'retention.toml'}"
                )
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            write_atomically(path, content)
