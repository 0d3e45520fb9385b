"""How often a trial's 95% intervals hold the truth, an honest trial is called not random, and weekly looks mislead.

python benchmarks/trial_coverage.py [--runs 400] [--rows 2000] [--only NAME]
"""

import argparse
import datetime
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


def adjusted(random, rows):
    """What a customer spent before foretells most of what they spend, and three waves hold out different shares."""
    people, before, wave = customers(random, rows), random.lognormal(3, 0.6, rows), random.integers(0, 3, rows)
    treated = random.random(rows) < 0.5 + 0.15 * wave
    spend = (0.9 + 0.1 * treated) * before + random.normal(0, 4, rows)
    config = {
        "campaign": {"offer": 0, "contact": 1, "wave": "wave"},
        "trial": TRIAL | {"outcome": "spend", "adjust": ["before", "rival"]},
    }
    effect = 0.1 * np.exp(3 + 0.6**2 / 2)
    truths = {("effect[offer]", "model"): effect, ("realised_savings_amount", "model"): treated.sum() * (effect - 1)}
    return with_arms(people, treated, spend=spend, before=before, wave=wave), config, truths


def passes_at_any_look(random, rows, looks=12):
    """A useless offer under a pessimistic gate. Each week more outcomes fall due, and the last look is final."""
    people, treated, start = customers(random, rows) | {"lift": 0}, random.random(rows) < 0.5, datetime.date(2026, 1, 5)
    frame = with_arms(people, treated, y=left(random, people, treated), day=random.integers(0, 7 * looks, rows))
    frame = frame.with_columns(day=start + pl.duration(days="day"))
    config = {
        "data": {"id": "id", "label": "y", "time": "day"},
        "labels": {"mature_after": f"{7 * looks}d"},
        "trial": TRIAL,
        "gates": [{"metric": "effect[offer]", "min": 0, "judge": "pessimistic", "accept": ["no_recent_rows"]}],
    }
    days = (start + datetime.timedelta(weeks=looks + look + 1) for look in range(looks))
    return any(evaluate(config, frame, as_of=day).passed for day in days)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--only")
    options = parser.parse_args()
    for case in (skewed_revenue, stratified, policies, clustered, adjusted):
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
    if options.only in (None, "looks"):
        passed = [passes_at_any_look(np.random.default_rng(seed), options.rows) for seed in range(options.runs)]
        print(f"{'looks':16}a useless offer passes in {np.mean(passed):.1%}")


if __name__ == "__main__":
    main()
