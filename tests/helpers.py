"""Seeded predictions, and short ways to evaluate them and look figures up."""

import json
import math
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from evalsteps import evaluate

ROOT = Path(__file__).parent.parent
EVALSTEPS = [sys.executable, "-m", "evalsteps"]
ANIMALS = ("cat", "dog", "owl")
COSTS = {"tp": "0.2 * fee", "fp": "0.2 * fee", "fn": "fee"}
SCORES = {name: f"p_{name}" for name in ANIMALS}
_OWN_FORMULAS = {
    "binary": "sum(row.label * row.prediction * fee) / sum(row.label * fee) - mean(row.score)",
    "multiclass": "mean(fee if row.label == row.prediction else -fee * (row.label == 'Owl'))",
    "regression": "-sqrt(sum(fee * (row.label - row.prediction) ** 2) / sum(fee))",
}
OWN = {task: {"mine": {"formula": formula, "better": "higher"}} for task, formula in _OWN_FORMULAS.items()}


def _shared(random, rows):
    return {
        "id": random.permutation(rows),
        "tier": random.choice(["basic", "plus", "pro"], rows),
        "fee": random.integers(10, 200, rows).astype(float),
        "w": random.integers(1, 4, rows),
    }


def binary(rows=400, seed=0, digits=2):
    random = np.random.default_rng(seed)
    signal = random.normal(-1, 1.5, rows)
    p, old = 1 / (1 + np.exp(-signal)), 1 / (1 + np.exp(-signal + random.normal(0, 1, rows)))
    outcome = {"y": (random.random(rows) < p).astype(int), "p": p.round(digits), "old": old.round(digits)}
    return pl.DataFrame(_shared(random, rows) | outcome)


def multiclass(rows=400, seed=0):
    random = np.random.default_rng(seed)
    chances = random.dirichlet([1.5, 1, 0.6], rows)
    labels = np.array(ANIMALS)[(random.random((rows, 1)) > chances.cumsum(1)).sum(1)]
    outcome = {"y": labels, "old": random.choice(ANIMALS, rows)} | dict(zip(SCORES.values(), chances.T, strict=True))
    return pl.DataFrame(_shared(random, rows) | outcome)


def regression(rows=400, seed=0):
    random = np.random.default_rng(seed)
    y = random.normal(50, 10, rows).round(1)
    p, old = (y + random.standard_t(4, rows) * 3 + 1).round(1), y + random.normal(0, 6, rows)
    return pl.DataFrame(_shared(random, rows) | {"y": y, "p": p, "old": old})


def cells(tp=0, fp=0, fn=0, tn=0):
    """Rows with that confusion matrix at any threshold from 0.2 to 0.8."""
    return pl.DataFrame({"y": [1] * tp + [0] * fp + [1] * fn + [0] * tn, "p": [0.8] * (tp + fp) + [0.1] * (fn + tn)})


def settings(data=None, **sections):
    model = {"regression": {"prediction": "p"}, "multiclass": {"scores": SCORES}}.get(sections.get("task"))
    return {"data": {"label": "y", **(data or {})}, "model": model or {"score": "p"}, **sections}


def judged(frame, data=None, as_of=None, **sections):
    """The result as a dict. `frame` may also be a path, or None for the config's source."""
    return evaluate(settings(data, **sections), frame, as_of=as_of).to_dict()


def asking(*names):
    """Gates that make these metrics be computed."""
    return [{"metric": name, "min": -1e9} for name in names]


def row(result, metric, model="model", **where):
    (found,) = (r for r in result["metrics"] if (r["metric"], r["model"], r["slice"]) == (metric, model, where))
    return found


def value(result, metric, model="model", **where):
    return row(result, metric, model, **where)["value"]


def figures(result, fields=("value", "low", "high")):
    assert result["metrics"], result["problems"]
    return {
        (each["metric"], each["model"], json.dumps(each["slice"]), field): each[field]
        for each in result["metrics"]
        for field in fields
    }


def same(first, second):
    """Two sets of `figures` agree, rounding aside."""
    assert first.keys() == second.keys()
    pairs = {key: (first[key], second[key]) for key in first if first[key] != second[key]}
    assert not {k: p for k, p in pairs.items() if None in p or not math.isclose(*p, rel_tol=1e-8, abs_tol=1e-9)}


def notes(result):
    return {note["code"]: note["message"] for note in result["notes"]}


def complaint(result):
    assert result["status"] == "invalid"
    assert result["gates"] == []
    return "\n".join(problem["message"] for problem in result["problems"])


def toml(table):
    def inline(item):
        if isinstance(item, dict):
            return "{" + ", ".join(f"{json.dumps(key)} = {inline(each)}" for key, each in item.items()) + "}"
        return f"[{', '.join(map(inline, item))}]" if isinstance(item, list) else json.dumps(item)

    return "".join(f"{key} = {inline(item)}\n" for key, item in table.items())


def write_audit(folder, frame, data=None, file="audit.toml", **sections):
    """Writes data.csv and a config that reads it, and returns the config's path."""
    if frame is not None:
        frame.write_csv(folder / "data.csv")
        data = {"path": "data.csv", **(data or {})}
    (folder / file).write_text(toml(settings(data, **sections)))
    return folder / file


def process(*arguments, env=None, **options):
    return subprocess.run(
        [*EVALSTEPS, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        timeout=300,
        **options,
    )


@contextmanager
def running(*arguments, **variables):
    """A command in the background. What it prints is in the file `said`."""
    with open("said", "w") as said:
        child = psutil.Popen(
            [*EVALSTEPS, *arguments], stdout=said, stderr=subprocess.STDOUT, env=os.environ | variables
        )
    try:
        yield child
    finally:
        if child.poll() is None:
            kill_all(child)


def kill_all(child):
    for each in [child, *child.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            each.kill()
    child.wait()


def eventually(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return found


def changed(frame, **columns):
    """Each column is given as {row from 1: value}."""
    return frame.with_columns(
        frame[name].clone().scatter([at - 1 for at in cells], list(cells.values())) for name, cells in columns.items()
    )


def record(result, history="history"):
    """Stores a run as the history does, but for its reports. Returns the path of its result.json."""
    earlier = len(list(Path(history).glob("*/*")))
    folder = Path(history, result["name"], f"{result['as_of']}_{earlier:04}")
    folder.mkdir(parents=True)
    (folder / "result.json").write_text(json.dumps(result))
    return folder / "result.json"


def statuses(result):
    """By the values of each entry's slice."""
    return {", ".join(map(str, each["slice"].values())): each["status"] for each in result["gates"]}
