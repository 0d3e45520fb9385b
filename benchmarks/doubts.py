"""How often a doubt or a refusal is raised on healthy data, and how often it finds the fault that it is for.

python benchmarks/doubts.py [--runs 400] [--rows 200 2000 20000] [--only NAME]
"""

import argparse
import datetime

import numpy as np
import polars as pl

from evalsteps import evaluate

DAY = datetime.date(2026, 3, 29)
TRIAL = {"arm": "arm", "control": "control"}
CAMPAIGN = {"value": "fee", "offer": 20, "contact": 2, "acceptance": 0.5}


def customers(random, rows, per_cluster=1):
    """Calibrated scores. The rows of a cluster have much the same score, and one region."""
    cluster = np.arange(rows) // per_cluster
    signal = random.normal(-1, 1.4, rows)[cluster] + random.normal(0, 0.4, rows)
    score = 1 / (1 + np.exp(-signal))
    return pl.DataFrame(
        {
            "id": random.permutation(10 * rows)[:rows],
            "customer": cluster,
            "score": score,
            "old": 1 / (1 + np.exp(-signal - random.normal(0, 1, rows))),
            "y": (random.random(rows) < score).astype(int),
            "fee": random.choice([120.0, 300.0, 900.0], rows),
            "region": random.choice(list("nesw"), rows)[cluster],
        }
    )


def labelled(rows, has_label):
    return rows.with_columns(y=pl.when(pl.Series(has_label)).then("y"))


def with_arms(random, rows, kept=0.5, in_trial=True):
    treated = in_trial & (random.random(len(rows)) < 0.7)
    arm = pl.when(pl.Series(treated)).then(pl.lit("offer")).when(pl.lit(in_trial)).then(pl.lit("control"))
    return rows.with_columns(arm=arm, y=rows["y"] * pl.Series(~(treated & (random.random(len(rows)) < kept))))


def labels_missing(random, count, is_faulty):
    """60% have a label. With the fault, 90% of the flagged rows do."""
    rows = customers(random, count)
    share = np.where(is_faulty & (rows["score"] >= 0.5).to_numpy(), 0.9, 0.6)
    config = {"data": {"min_label_coverage": 0}, "champion": {"score": "old"}}
    return labelled(rows, random.random(count) < share), config, [{"metric": "recall", "by": "region", "min": 0}], None


def labels_missing_by_cluster(random, count, is_faulty):
    """The same, for whole customers of ten rows."""
    rows = customers(random, count, per_cluster=10)
    share = np.where(is_faulty & (rows["score"] >= 0.5).to_numpy(), 0.9, 0.6)
    has_label = random.random(count)[rows["customer"]] < share
    config = {"data": {"min_label_coverage": 0, "cluster": "customer"}}
    return labelled(rows, has_label), config, [{"metric": "recall", "by": "region", "min": 0}], None


def outcomes_missing(random, count, is_faulty):
    """95% of a trial's outcomes are known. With the fault, 85% of the treated arm's are."""
    rows = with_arms(random, customers(random, count))
    share = np.where(is_faulty & (rows["arm"] == "offer").to_numpy(), 0.85, 0.95)
    config = {"data": {"min_label_coverage": 0}, "trial": TRIAL}
    return labelled(rows, random.random(count) < share), config, [{"metric": "effect[offer]", "min": -1}], None


def estimates(random, count, is_faulty):
    """With the fault, the scores of half of the rows say nothing."""
    rows = customers(random, count)
    if is_faulty:
        rows = rows.with_columns(y=pl.when(pl.col("id") % 2 == 0).then("y").otherwise(pl.col("y").reverse()))
    gates = [{"metric": "estimated_roc_auc", "by": "region", "min": 0}, {"metric": "estimated_savings", "min": -9}]
    return rows, {"costs": {"fp": 30, "tp": 30, "fn": "fee"}}, gates, customers(random, count)


def acceptance(random, count, is_faulty):
    """The offer keeps the assumed half of the leavers. With the fault it keeps a tenth."""
    rows = with_arms(random, customers(random, count), kept=0.1 if is_faulty else 0.5)
    return rows, {"campaign": CAMPAIGN, "trial": TRIAL}, [{"metric": "net_gain", "min": 0}], None


def rivals(random, count, is_faulty):
    """A random third of the customers are in the trial. With the fault, it is the model's list."""
    rows = customers(random, count)
    in_trial = (rows["score"] >= 0.5).to_numpy() if is_faulty else random.random(count) < 1 / 3
    config = {"campaign": CAMPAIGN, "trial": TRIAL, "champion": {"score": "old"}}
    gate = {"metric": "measured_savings_amount", "versus": "naive", "better_by_at_least": 0}
    return with_arms(random, rows, in_trial=in_trial), config, [gate], None


def propensity(random, count, is_faulty):
    """Chances of treatment of 40% and 60%. With the fault, the column holds those for the control rows too."""
    rows, chance = customers(random, count), random.choice([0.4, 0.6], count)
    treated = random.random(count) < chance
    rows = rows.with_columns(
        arm=np.where(treated, "offer", "control"), e=np.where(treated | is_faulty, chance, 1 - chance)
    )
    return rows, {"trial": TRIAL | {"propensity": "e"}}, [{"metric": "effect[offer]", "min": -1}], None


def sizes(random, count, is_faulty):
    """Each region's cost against a reference whose size differs by chance. With the fault it is twice as large."""
    gate = {"metric": "cost", "by": "region", "versus": "reference", "worse_by_at_most": 2, "relative": True}
    reference = customers(random, random.poisson(count * (1 + is_faulty)))
    return customers(random, count), {"costs": {"fp": 1, "fn": 3}}, [gate], reference


def feed(random, count, is_faulty):
    """Batches of about 50 rows, or 20 batches, on random days of half a year. With the fault, none for ten weeks."""
    days = random.integers(70 * is_faulty, 182, max(20, count // 50))
    rows = customers(random, count).with_columns(at=np.datetime64(DAY) - random.choice(days, count))
    return rows, {"data": {"time": "at", "window": "182d", "period": "1mo"}}, [{"metric": "roc_auc", "min": 0}], None


CASES = {
    case.__name__: (case, code)
    for case, code in [
        (labels_missing, "selective_labels"),
        (labels_missing_by_cluster, "selective_labels"),
        (outcomes_missing, "selective_labels"),
        (estimates, "estimate_refuted"),
        (acceptance, "acceptance_refuted"),
        (rivals, "rival_outside_trial"),
        (propensity, "propensity_of_treatment"),
        (sizes, "sizes_differ"),
        (feed, "no_recent_rows"),
    ]
}


def raised(case, count, is_faulty, seed):
    """The codes of the run's doubts and problems."""
    rows, config, gates, reference = case(np.random.default_rng([seed, count]), count, is_faulty)
    data = {"label": "y", "id": "id"} | config.get("data", {})
    config = config | {"data": data, "model": {"score": "score"}, "gates": gates}
    result = evaluate(config, rows, reference=reference, as_of=DAY)
    return {note.code for note in result.notes if note.is_doubt} | {problem.code for problem in result.problems}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 2000, 20_000])
    parser.add_argument("--only", choices=CASES)
    options = parser.parse_args()
    faulty_runs = max(1, options.runs // 20)
    print(f"Of {options.runs} healthy runs, those with any doubt; of {faulty_runs} faulty ones, those found")
    for name, (case, code) in CASES.items():
        for count in options.rows if options.only in (None, name) else ():
            false = [found for seed in range(options.runs) if (found := raised(case, count, False, seed))]
            true = sum(code in raised(case, count, True, seed) for seed in range(faulty_runs))
            print(
                f"{name:26} {count:7,} rows: {len(false):3} false, {true:3} found", *map(sorted, false[:9]), flush=True
            )


if __name__ == "__main__":
    main()
