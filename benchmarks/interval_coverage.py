"""How often 95% intervals hold the true value: interval_coverage.py [--repeats N] [--only STUDY...]

True values come from scikit-learn and numpy, on four million rows of the same population.
"""

import argparse
import math
import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import product
from multiprocessing import get_context

import dependence
import numpy as np
import polars as pl
from scipy.special import ndtr
from sklearn import metrics as reference

from evalsteps import evaluate

SIZES = (200, 2_000, 20_000)
POPULATION = 4_000_000
# The mean log-odds, and the rows in a cluster.
SETTINGS = {"plain": (-1.5, 1), "rare": (-4.9, 1), "clusters": (-1.5, 5)}
THRESHOLDS = {"plain": 0.25, "rare": 0.03, "clusters": 0.25}
ACCEPTANCE, BUDGET_PER_ROW, SLICES = 0.6, 8.0, 20
GROUPS = 10
FEES_CAUGHT = {"formula": "sum(row.label * row.prediction * fee) / sum(row.label * fee)", "better": "higher"}
GATED = ("recall", "roc_auc", "savings")


def draw(rows, setting, seed):
    random, (centre, size) = np.random.default_rng(seed), SETTINGS[setting]

    def noise():  # half of its variance is shared within a cluster
        return (random.normal(size=rows) + np.repeat(random.normal(size=rows // size), size)) / 2**0.5

    logit, luck = centre + 1.5 * noise(), noise()
    p = 1 / (1 + np.exp(-logit))
    y = ndtr(luck) < p
    amount = 50 + 10 * noise()
    drawn = pl.DataFrame(
        {
            "id": random.integers(2**62, size=rows),
            "cluster": np.repeat(random.integers(2**62, size=rows // size), size),
            "y": y.astype(int),
            "p": p,
            "old": 1 / (1 + np.exp(-logit - 0.7 * noise())),
            "fee": random.choice([120.0, 300.0, 900.0], rows, p=[0.6, 0.3, 0.1]),
            "amount": amount,
            "guess": amount + 5 * noise() + 1,
            "old_guess": amount + 6 * noise(),
            "treated": random.random(rows) < 0.5,
            "accepts": random.random(rows) < ACCEPTANCE,
        }
    )
    # The riskier group is about a third of the rows, and a cluster can be in both.
    return drawn.with_columns(group=pl.Series(np.where(logit - centre + 3 * noise() > 1.5, "a", "b")))


def discount(setting):
    """At which treating everyone costs 2% more than treating no one."""
    return round(1.02 * float(population(setting)["y"].mean()), 5)


@cache
def population(setting):
    return draw(POPULATION, setting, 0)


@cache
def truths(setting):
    """Amounts are per row."""
    rows, threshold = population(setting), THRESHOLDS[setting]
    y, p, old, fee, amount, guess, old_guess = (
        rows[name].to_numpy() for name in ("y", "p", "old", "fee", "amount", "guess", "old_guess")
    )
    top, cut = p >= np.quantile(p, 0.9), discount(setting)

    def savings(called):
        return 1 - np.where(called, cut * fee, y * fee).mean() / min(cut * fee.mean(), (y * fee).mean())

    gain = np.where(y, ACCEPTANCE * 0.8 * fee, -0.2 * fee)
    order = np.argsort(-p)
    afforded = order[(0.2 * fee[order]).cumsum() <= BUDGET_PER_ROW * POPULATION]
    affordable_share = BUDGET_PER_ROW / (0.2 * fee.mean())
    called, in_a = p >= threshold, (rows["group"] == "a").to_numpy()
    auc = reference.roc_auc_score(y, p)
    fpr, recall, _ = reference.roc_curve(y, p)
    return {
        "discount": cut,
        "own ratio": reference.recall_score(y, called, sample_weight=fee),
        "recall_at_fpr@0.05": recall[fpr <= 0.05].max(),
        "recall_at_fpr@0.01": recall[fpr <= 0.01].max(),
        "fpr, gap to a group": called[in_a & (y == 0)].mean() - called[~in_a & (y == 0)].mean(),
        "positive_rate, relative gap to the best": called[~in_a].mean() / called[in_a].mean() - 1,
        "roc_auc, gap to all rows": reference.roc_auc_score(y[in_a], p[in_a]) - auc,
        "recall": reference.recall_score(y, p >= threshold),
        "f1": reference.f1_score(y, p >= threshold),
        "roc_auc": auc,
        "average_precision": reference.average_precision_score(y, p),
        "log_loss": reference.log_loss(y, p),
        "savings": savings(p >= threshold),
        "lift@0.1": y[top].mean() / y.mean(),
        "roc_auc, paired": auc - reference.roc_auc_score(y, old),
        "savings, paired": savings(p >= threshold) - savings(old >= threshold),
        "r2": reference.r2_score(amount, guess),
        "median_error": np.median(amount - guess),
        "mae, paired": abs(amount - guess).mean() - abs(amount - old_guess).mean(),
        "savings_amount, top share": (gain * top).mean() - max(0, gain.mean()),
        "savings_amount, budget": gain[afforded].sum() / POPULATION - max(0, affordable_share * gain.mean()),
        "measured_savings_amount": (gain * (p >= threshold)).mean(),
    }


def run(rows, setting, label="y", **sections):
    data = {"label": label, "id": "id"} | ({"cluster": "cluster"} if setting == "clusters" else {})
    return evaluate({"data": data, **sections}, rows).to_dict()


def intervals(result, names, rows=1):
    found = {(each["metric"], each["model"]): each for each in result["metrics"] if not each["slice"]}
    for name in names:
        metric, _, aside = name.partition(", ")
        row = found[metric, "difference" if aside == "paired" else "model"]
        yield name, None if row["low"] is None else (row["low"] / rows, row["high"] / rows)


def costs(true):
    return {"tp": f"{true['discount']} * fee", "fp": f"{true['discount']} * fee", "fn": "fee"}


def binary(rows, setting, true):
    model, champion = ({"score": score, "threshold": THRESHOLDS[setting]} for score in ("p", "old"))
    asked = [{"metric": "lift@0.1", "min": 0}]
    result = run(rows, setting, model=model, champion=champion, costs=costs(true), gates=asked)
    yield from intervals(result, ["recall", "f1", "roc_auc", "average_precision", "log_loss", "savings", "lift@0.1"])
    yield from intervals(result, ["roc_auc, paired", "savings, paired"])


def regression(rows, setting, true):
    models = {"model": {"prediction": "guess"}, "champion": {"prediction": "old_guess"}}
    yield from intervals(
        run(rows, setting, "amount", task="regression", **models), ["r2", "median_error", "mae, paired"]
    )


def campaign(rows, setting, true):
    offer, count = {"value": "fee", "offer": "0.2 * fee", "acceptance": ACCEPTANCE}, len(rows)
    top = run(rows, setting, model={"score": "p", "top": 0.1}, campaign=offer)
    yield from intervals(top, ["savings_amount, top share"], count)
    limited = offer | {"budget": BUDGET_PER_ROW * count}
    budget = run(rows, setting, model={"score": "p", "threshold": 0}, campaign=limited)
    yield from intervals(budget, ["savings_amount, budget"], count)
    after = rows.with_columns(y=pl.col("y") * ~(pl.col("treated") & pl.col("accepts")))
    model = {"score": "p", "threshold": THRESHOLDS[setting]}
    measured = run(after, setting, model=model, campaign=offer | {"treated": "treated"})
    yield from intervals(measured, ["measured_savings_amount"], count)


def release(rows, setting, true):
    gaps = {
        "fpr, gap to a group": ("a", {"metric": "fpr", "versus": {"group": "b"}, "worse_by_at_most": 0}),
        "positive_rate, relative gap to the best": (
            "b",
            {"metric": "positive_rate", "versus": "best", "relative": True, "min": -0.2},
        ),
        "roc_auc, gap to all rows": ("a", {"metric": "roc_auc", "versus": "overall", "worse_by_at_most": 0}),
    }
    at_fpr = ["recall_at_fpr@0.05", "recall_at_fpr@0.01"]
    gates = [gate | {"name": name, "by": "group", "min_rows": 1} for name, (_, gate) in gaps.items()]
    gates += [{"metric": name, "min": 0} for name in at_fpr]
    model = {"score": "p", "threshold": THRESHOLDS[setting]}
    result = run(rows, setting, model=model, metrics={"fees_caught": FEES_CAUGHT}, gates=gates)
    yield from (("own ratio", ends) for _, ends in intervals(result, ["fees_caught"]))
    yield from intervals(result, at_fpr)
    verdicts = {(gate["name"], gate["slice"].get("group")): gate for gate in result["gates"]}
    for name, (group, _) in gaps.items():
        found = verdicts[name, group]
        yield name, None if found["low"] is None else (found["low"], found["high"])


STUDIES = {"binary": binary, "release": release, "regression": regression, "campaign": campaign}


def covered(study, setting, size, true, seed):
    """None where there is no interval."""
    found = STUDIES[study](draw(size, setting, [seed, size]), setting, true)
    return {name: ends and ends[0] <= true[name] <= ends[1] for name, ends in found}


def alarms(size, true, seed):
    rows = draw(size * SLICES, "plain", [seed, size]).with_columns(store=pl.int_range(pl.len()) % SLICES)
    gates = [{"metric": name, "min": true[name], "by": "store", "judge": "optimistic"} for name in GATED]
    result = run(rows, "plain", model={"score": "p", "threshold": THRESHOLDS["plain"]}, costs=costs(true), gates=gates)
    breached = {gate["metric"] for gate in result["gates"] if gate["status"] != "pass"}
    return {name: name in breached for name in GATED}


def alarms_against_best(size, seed):
    rows = draw(size * GROUPS, "plain", [seed, size]).with_columns(store=pl.int_range(pl.len()) % GROUPS)
    against_best = {"by": "store", "versus": "best", "judge": "optimistic"}
    gates = [
        against_best | {"metric": "positive_rate", "relative": True, "min": 0},
        against_best | {"metric": "recall", "worse_by_at_most": 0},
        against_best | {"metric": "roc_auc", "worse_by_at_most": 0},
    ]
    result = run(rows, "plain", model={"score": "p", "threshold": THRESHOLDS["plain"]}, gates=gates)
    breached = {gate["metric"] for gate in result["gates"] if gate["status"] != "pass"}
    return {gate["metric"]: gate["metric"] in breached for gate in gates}


def share(outcomes):
    known = [each for each in outcomes if each is not None]
    return f"{100 * np.mean(known):.1f}" + "*" * (len(known) < 0.99 * len(outcomes)) if known else "none"


def print_table(title, columns):
    print(f"\n| {title} | {' | '.join(columns)} |\n|---{'|--:' * len(columns)}|")
    for name in dict.fromkeys(name for trials in columns.values() for name in trials[0]):
        cells = [share([each[name] for each in trials]) for trials in columns.values()]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000)
    studies = [*STUDIES, "gates", "best", "dependence"]
    parser.add_argument("--only", nargs="+", choices=studies, default=studies)
    parser.add_argument("--spend", help="a Parquet file whose column `spend` replaces the simulated revenue")
    options = parser.parse_args()
    os.environ |= {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    os.environ |= {dependence.SPEND_FILE: options.spend or ""}
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:

        def repeated(trial, *arguments, part=1):
            tries = [pool.submit(trial, *arguments, seed + 1) for seed in range(math.ceil(part * options.repeats))]
            return [each.result() for each in tries]

        for study in (each for each in options.only if each in STUDIES):
            settings = [each for each in SETTINGS if each != "rare" or study == "binary"]
            columns = {
                f"{setting} {size:,}": repeated(covered, study, setting, size, truths(setting))
                for setting, size in product(settings, SIZES)
            }
            print_table("% covered", columns)
        if "gates" in options.only:
            columns = {f"{size:,} rows a slice": repeated(alarms, size, truths("plain")) for size in SIZES[:2]}
            print_table("% of runs that alarm", columns)
        if "best" in options.only:
            columns = {f"{size:,} rows a group": repeated(alarms_against_best, size) for size in SIZES[:2]}
            print_table("% of runs that alarm", columns)
        if "dependence" in options.only:
            print("\n| Condition | % | Samples |\n|---|--:|--:|")
            for trial, part in dependence.TRIALS.items():
                found = repeated(trial, part=part)
                for name in found[0]:
                    print(f"| {name} | {share([each[name] for each in found])} | {len(found):,} |", flush=True)
    print("\n* Of the samples that have an interval; more than 1% have none.")
    print("Positives:", ", ".join(f"{each} {population(each)['y'].mean():.1%}" for each in SETTINGS))


if __name__ == "__main__":
    main()
