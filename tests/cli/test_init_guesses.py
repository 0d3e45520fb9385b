"""`init` on files in the shapes that libraries write. The truth is how each file was made."""

import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest

RNG = np.random.default_rng(0)
ROWS = 3000
MONTHLY = RNG.integers(0, 2, ROWS)  # a feature that the model leans on
CHANCE = np.clip(0.1 + 0.4 * MONTHLY + RNG.normal(0, 0.05, ROWS), 0.01, 0.99)
LEFT = (RNG.random(ROWS) < CHANCE).astype(int)
NOISE = RNG.integers(0, 2, ROWS)
CHANCES = RNG.dirichlet([0.5] * 3, ROWS)
KIND = (RNG.random(ROWS)[:, None] > CHANCES.cumsum(axis=1)).sum(axis=1)
AMOUNT = RNG.normal(100, 20, ROWS)
FILES = {
    "a label of any name, among flags": (
        {"a": NOISE, "monthly": MONTHLY, "gone": LEFT, "score": CHANCE},
        {"label": "gone", "score": "score"},
    ),
    "a feature with a label's name": (
        {"class": NOISE, "survived": LEFT, "score": CHANCE},
        {"label": "survived"},
    ),
    "a named label that a broken model does not fit": (
        {"monthly": MONTHLY, "churned": NOISE, "score": CHANCE},
        {"label": "churned"},
    ),
    "decisions only": (
        {"a": NOISE, "gone": LEFT, "prediction": np.where(RNG.random(ROWS) < 0.9, LEFT, 1 - LEFT)},
        {"label": "gone", "prediction": "prediction"},
    ),
    "deciles": (
        {"a": NOISE, "two_year_recid": LEFT, "decile_score": np.ceil(10 * CHANCE).astype(int)},
        {"label": "two_year_recid", "score": "decile_score", "score_kind": "rank"},
    ),
    "the commoner class is the positive one": (
        {"truth": np.where(LEFT, "b", "a"), "score": 1 - CHANCE},
        {"label": "truth", "positive": "a"},
    ),
    "a vector of probabilities": (
        {"label": LEFT, "features": RNG.normal(size=(ROWS, 3)), "probability": np.c_[1 - CHANCE, CHANCE]},
        {"label": "label", "score": "probability[1]"},
    ),
    "class numbers, and probabilities by name": (
        {"p_cat": CHANCES[:, 0], "p_owl": CHANCES[:, 2], "p_dog": CHANCES[:, 1], "target": KIND},
        {"task": "multiclass", "scores": {"0": "p_cat", "1": "p_dog", "2": "p_owl"}},
    ),
    "an amount among features": (
        {"size": 3 * AMOUNT, "price": AMOUNT + RNG.normal(0, 10, ROWS), "target": NOISE, "prediction": AMOUNT},
        {"task": "regression", "label": "price"},
    ),
}


@pytest.mark.parametrize("shape", FILES)
def test_the_guesses_are_how_the_file_was_made(shape, command):
    columns, expected = FILES[shape]
    pl.DataFrame(columns).write_parquet("rows.parquet")
    printed = command("init", "rows.parquet").out
    config = tomllib.loads(printed)
    assert {key: (config | config["data"] | config["model"]).get(key) for key in expected} == expected
    Path("audit.toml").write_text(printed)
    assert command("check", "audit.toml").code == (1 if "broken" in shape else 0)


@pytest.mark.parametrize(
    ("columns", "to_do", "code"),
    [
        ({"label": LEFT, "a": NOISE, "b": AMOUNT}, "name the model's score or prediction", 2),
        ({"words": ["one\nline", "two"]}, "name the model's score or prediction", 2),
        ({"label": LEFT, "score": [None, *CHANCE[1:]]}, "score", 3),
    ],
)
def test_what_it_cannot_settle_is_marked_and_does_not_pass(columns, to_do, code, command):
    pl.DataFrame(columns).write_parquet("rows.parquet")
    done = command("init", "rows.parquet")
    assert done.code == 0 and done.out.startswith(f"# TODO: {to_do}") and to_do in done.err
    assert tomllib.loads(done.out)["data"].get("label") == ("label" if "label" in columns else None)
    Path("audit.toml").write_text(done.out)
    assert command("check", "audit.toml").code == code
