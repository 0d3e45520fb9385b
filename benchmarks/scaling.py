"""What a table's age and a run's width cost: scaling.py FOLDER [NAME...]

Each case is one `check`, as a whole process. Its data is generated into FOLDER once.
"""

import datetime
import multiprocessing
import statistics
import sys
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from speed import measure

DAY = datetime.date(2026, 3, 29)
DATA = '[data]\npath = "{}"\nid = "id"\nlabel = "y"\n'
MODEL = '[model]\nscore = "p"\n'
DRIFT = '[reference]\npath = "reference.parquet"\n[[gates]]\nmetric = "psi[*]"\nmax = 0.1\n'


def scored(rows, seed=0):
    random = np.random.default_rng(seed)
    p = random.beta(1, 3, rows)
    columns = {"y": random.random(rows) < p, "p": p, "fee": random.integers(50, 900, rows)}
    return pl.DataFrame(columns).with_row_index("id", offset=seed * rows)


def with_reference(folder, make, rows):
    make(rows, 0).write_parquet(folder / "rows.parquet")
    make(min(rows, 100_000), 1).write_parquet(folder / "reference.parquet")


def partitions(days, models, folder):
    for ago in range(days):
        for model in range(models):
            (part := folder / f"rows/day={DAY - datetime.timedelta(ago)}/model=m{model}").mkdir(parents=True)
            scored(1000, ago).write_parquet(part / "part.parquet")
    return DATA.format("rows") + f'time = "day"\nwindow = "7d"\nfilter = "model == \'m0\'"\n{MODEL}'


def wide(rows, columns, folder):
    def make(rows, seed):
        features = np.random.default_rng(seed).standard_normal((columns, rows), np.float32)
        return scored(rows, seed).with_columns(pl.Series(f"x{at}", each) for at, each in enumerate(features))

    with_reference(folder, make, rows)
    return DATA.format("rows.parquet") + MODEL + DRIFT


def many_values(folder):
    def make(rows, seed):
        drawn = np.random.default_rng(seed).integers(0, 9000, (4, rows))
        texts = {name: "v" + pl.Series(each).cast(pl.String) for name, each in zip("abc", drawn, strict=False)}
        return scored(rows, seed).with_columns(store=drawn[3] % 2000, **texts)

    with_reference(folder, make, 300_000)
    return DATA.format("rows.parquet") + f'slices = ["store"]\n{MODEL}{DRIFT}[drift]\ncolumns = ["a", "b", "c"]\n'


def offers(rows, count, folder):
    scored(rows).write_parquet(folder / "rows.parquet")
    terms = "".join(
        f'[[offers]]\nname = "o{at}"\noffer = "{0.01 * (at + 1):.2f} * fee"\nacceptance = {0.1 + 0.1 * at**0.5:.3f}\n'
        for at in range(count)
    )
    campaign = f'policy = "expected_cost"\n[campaign]\nvalue = "fee"\nbudget = {5 * rows}\n'
    return DATA.format("rows.parquet") + MODEL + campaign + terms


def candidates(rows, count, folder):
    frame, noise = scored(rows), np.random.default_rng(1).random((count, rows), np.float32)
    scores = ((frame["p"] * 0.9 + 0.1 * pl.Series(each)).alias(f"m{at}") for at, each in enumerate(noise))
    frame.with_columns(scores).write_parquet(folder / "rows.parquet")
    models = "".join(f'[candidates.m{at}]\nscore = "m{at}"\n' for at in range(count))
    return 'choose_by = "roc_auc"\n' + DATA.format("rows.parquet") + models


def classes(rows, count, folder):
    random = np.random.default_rng(0)
    chances = random.random((count, rows), np.float32)
    chances /= chances.sum(axis=0)
    labels = "c" + pl.Series(random.integers(0, count, rows)).cast(pl.String)
    columns = {f"c{at}": each for at, each in enumerate(chances)}
    pl.DataFrame({"y": labels, **columns}).with_row_index("id").write_parquet(folder / "rows.parquet")
    scores = "".join(f'{name} = "{name}"\n' for name in columns)
    return f'task = "multiclass"\n{DATA.format("rows.parquet")}[model.scores]\n{scores}'


def waves(rows, folder):
    frame = scored(rows).with_columns(month=pl.col("id") % 30)
    arm = pl.Series(np.where(np.random.default_rng(1).random(rows) < 0.2, "control", "offer"))
    frame.with_columns(arm=arm).write_parquet(folder / "rows.parquet")
    campaign = f'[campaign]\nvalue = "fee"\noffer = 20\nacceptance = 0.4\nwave = "month"\nbudget = {rows // 10}\n'
    scenarios = "".join(f'[[scenarios]]\nname = "s{at}"\noffer = {10 + at}\n' for at in range(20))
    trial = '[trial]\narm = "arm"\ncontrol = "control"\nadjust = ["fee", "p"]\n'
    return DATA.format("rows.parquet") + f'{MODEL}policy = "expected_cost"\n{campaign}{scenarios}{trial}'


CASES = {
    "week": partial(partitions, 7, 1),
    "two_years": partial(partitions, 730, 10),
    "drift": partial(wide, 600_000, 500),
    "drift_twice": partial(wide, 1_200_000, 500),
    "many_values": many_values,
    "offers": partial(offers, 1_000_000, 30),
    "candidates": partial(candidates, 1_000_000, 50),
    "classes": partial(classes, 1_000_000, 100),
    "waves": partial(waves, 1_000_000),
}


def write(name, folder):
    (folder / "check.toml").write_text(CASES[name](folder))


def main(root, names):
    print("| Case | Seconds | GB |\n|---|--:|--:|")
    for name in names or CASES:
        if not (config := root / name / "check.toml").exists():
            config.parent.mkdir(parents=True)
            # In a process of its own: a child's peak memory starts from its parent's.
            (writer := multiprocessing.get_context("spawn").Process(target=write, args=(name, config.parent))).start()
            writer.join()
        command = [sys.executable, "-P", "-m", "evalsteps", "check", config, "--json", "--as-of", str(DAY)]
        repeats = 7 if name in ("week", "two_years") else 1
        seconds, memory = zip(*(measure(command) for _ in range(repeats)), strict=True)
        print(f"| {name} | {statistics.median(seconds):.1f} | {max(memory):.2f} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2:])
