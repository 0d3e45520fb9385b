"""How often a trial's 95% intervals hold the truth, and how often an honest trial is called not random.

python benchmarks/trial_coverage.py [--runs 400] [--rows 2000] [--only NAME]
"""

import argparse
from collections import defaultdict

import numpy as np
import polars as pl

from evalsteps import evaluate

TRIAL = {"arm": "arm", "control": "control"}
CONTACT = 5.0


def customers(random, rows):
    """The effect on staying grows with `score`, and the richer tier leaves less often."""
    score, tier = random.random(rows), random.integers(0, 2, rows)
    return {"score": score, "rival": random.random(rows), "tier": tier, "stay": 0.3 + 0.3 * tier, "lift": 0.3 * score}


def with_arms(people, treated, **columns):
    known = {name: people[name] for name in ("score", "rival", "tier")}
    return pl.DataFrame(known | {"id": np.arange(len(treated)), "arm": np.where(treated, "offer", "control")} | columns)


def left(random, people, treated):
    return (random.random(len(treated)) >= people["stay"] + treated * people["lift"]).astype(int)


def skewed_revenue(random, rows):
    """One in ten buys, for a log-normal amount, and a fifth are held out."""
    people, treated = customers(random, rows), random.random(rows) < 0.8
    spend = (random.random(rows) < 0.1 + 0.03 * treated) * random.lognormal(3, 1, rows)
    truths = {("effect[offer]", "model"): 0.03 * np.exp(3.5)}
    return with_arms(people, treated, spend=spend), {"trial": TRIAL | {"outcome": "spend"}}, truths


def stratified(random, rows):
    """Half of one tier is held out, and a tenth of the other."""
    people = customers(random, rows)
    treated = random.random(rows) < 0.5 + 0.4 * people["tier"]
    config = {"data": {"label": "y"}, "campaign": {"value": 100, "offer": 0, "contact": CONTACT}}
    truths = {("effect[offer]", "model"): 0.15, ("realised_savings_amount", "model"): treated.sum() * (15 - CONTACT)}
    frame = with_arms(people, treated, y=left(random, people, treated))
    return frame, config | {"trial": TRIAL | {"strata": ["tier"]}}, truths


def policies(random, rows, cluster_size=1):
    """The top 30% by an uplift score, against a champion that picks at random."""
    people = customers(random, rows)
    cluster = np.arange(rows) // cluster_size
    people["tier"] = people["tier"][cluster]
    people["stay"] = people["stay"][cluster]
    treated = (random.random(rows) < 0.5)[cluster]
    config = {
        "data": {"label": "y", "slices": ["tier"]} | ({"cluster": "cluster"} if cluster_size > 1 else {}),
        "model": {"score": "score", "score_kind": "uplift", "top": 0.3},
        "champion": {"score": "rival", "top": 0.3},
        "campaign": {"value": 100, "offer": 0, "contact": CONTACT},
        "trial": TRIAL,
    }
    truths = {
        ("measured_savings_amount", "model"): 0.3 * rows * (30 * 0.85 - CONTACT),
        ("measured_savings_amount", "difference"): 0.3 * rows * 30 * 0.35,
        ("qini", "model"): 0.3 / 12,
    }
    return with_arms(people, treated, y=left(random, people, treated), cluster=cluster), config, truths


def clustered(random, rows):
    """The same, with whole households of five assigned, which share their tier."""
    return policies(random, rows, cluster_size=5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--only")
    options = parser.parse_args()
    for case in (skewed_revenue, stratified, policies, clustered):
        if options.only not in (None, case.__name__):
            continue
        held, refused = defaultdict(list), 0
        for seed in range(options.runs):
            frame, config, truths = case(np.random.default_rng(seed), options.rows)
            result = evaluate(config, frame)
            if result.trial.refusal:
                refused += 1
                continue
            for (metric, model), truth in truths.items():
                row = result.overall(model)[metric]
                held[metric, model].append(row.low <= truth <= row.high)
        for (metric, model), hits in held.items():
            print(f"{case.__name__:16}{metric:26}{model:12}{np.mean(hits):.1%}")
        print(f"{case.__name__:16}not_random in {refused} of {options.runs}", flush=True)


if __name__ == "__main__":
    main()
