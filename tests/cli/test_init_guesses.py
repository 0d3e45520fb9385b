"""`init` on files in the shapes that libraries write. The truth is how each file was made."""

import datetime
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from sklearn.metrics import roc_auc_score

from evalsteps import evaluate

RNG = np.random.default_rng(0)
ROWS = 3000
MONTHLY = RNG.integers(0, 2, ROWS)  # a feature that the model leans on
CHANCE = np.clip(0.1 + 0.4 * MONTHLY + RNG.normal(0, 0.05, ROWS), 0.01, 0.99)
LEFT = (RNG.random(ROWS) < CHANCE).astype(int)
NOISE = RNG.integers(0, 2, ROWS)
CHANCES = RNG.dirichlet([0.5] * 3, ROWS)
KIND = (RNG.random(ROWS)[:, None] > CHANCES.cumsum(axis=1)).sum(axis=1)
AMOUNT = RNG.normal(100, 20, ROWS)
SMOOTH = np.random.default_rng(1).beta(4, 4, ROWS)
DECIDED, WORDS = (CHANCE >= 0.5).astype(int), np.array(["No", "Yes"])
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
    "a confidence beside the decided class": (
        {"gone": LEFT, "prediction_label": DECIDED, "prediction_score": np.maximum(CHANCE, 1 - CHANCE)},
        {"label": "gone", "prediction": "prediction_label"},
    ),
    "decisions of any name, cut from the score": (
        {"Label": DECIDED, "survived": LEFT, "Score": CHANCE},
        {"label": "survived", "prediction": "Label", "score": "Score"},
    ),
    "decisions beside a column for each class": (
        {"answer": WORDS[(CHANCE > 0.2) * 1], "No": 1 - CHANCE, "Yes": CHANCE, "Churn": WORDS[LEFT]},
        {"label": "Churn", "prediction": "answer", "score": "Yes"},
    ),
    "broken decisions beside a feature named like a score": (
        {"Z_Score": CHANCE * 9 - 3, "ActualChurn": LEFT, "PredictedChurn": NOISE},
        {"label": "ActualChurn", "prediction": "PredictedChurn", "score": None},
    ),
    "a broken probability beside a feature named like a score": (
        {"credit_score": CHANCE * 900, "churned": LEFT, "churn_probability": RNG.random(ROWS)},
        {"score": "churn_probability"},
    ),
    "the likeliest class under a label's name": (
        {"label": CHANCES.argmax(axis=1), "species": KIND} | {f"p{at}": CHANCES[:, at] for at in range(3)},
        {"label": "species", "prediction": "label"},
    ),
    "a broken model that is inverted": (
        {"Churn": np.where(LEFT, "Churned", "Stayed"), "churn_probability": 1 - CHANCE},
        {"positive": "Churned"},
    ),
    "a broken forecast that repeats a feature": (
        {"price": RNG.permutation(AMOUNT), "list_price": AMOUNT, "predicted_price": AMOUNT + 3 * NOISE},
        {"label": "price"},
    ),
    "broken probabilities beside good decisions": (
        {"y": KIND, "prediction": CHANCES.argmax(axis=1)} | {f"p{at}": CHANCES[::-1, at] for at in range(3)},
        {"prediction": "prediction"},
    ),
    "logits beside the predicted class": (
        {"label": KIND, "predicted_scores": np.log(CHANCES), "predicted_label": CHANCES.argmax(axis=1)},
        {"label": "label", "prediction": "predicted_label"},
    ),
    "customers that repeat": (
        {"msisdn": [f"n{at % 500}" for at in range(ROWS)], "age": RNG.integers(18, 80, ROWS), "y": LEFT, "p": CHANCE},
        {"cluster": "msisdn", "id": None},
    ),
    "an amount among features": (
        {"size": 3 * AMOUNT, "price": AMOUNT + RNG.normal(0, 10, ROWS), "flag": NOISE, "prediction": AMOUNT},
        {"task": "regression", "label": "price"},
    ),
}


# Where another reading fits too, with what the TODO must name.
UNSETTLED = {
    "a label of any name, among flags": "'monthly'",
    "a feature with a label's name": "'class'",
    "decisions only": "'a'",
    "deciles": "or a feature",
    "the commoner class is the positive one": "inverted",
    "class numbers, and probabilities by name": "which probability",
}


def started(command, path="rows.parquet"):
    done = command("init", path)
    assert done.code == 0, done.err
    Path("audit.toml").write_text(done.out)
    return tomllib.loads(done.out)


@pytest.mark.parametrize("shape", FILES)
def test_the_guesses_are_how_the_file_was_made(shape, command):
    columns, expected = FILES[shape]
    pl.DataFrame(columns).write_parquet("rows.parquet")
    config = started(command)
    assert {key: (config | config["data"] | config["model"]).get(key) for key in expected} == expected
    if shape in UNSETTLED:
        refused = command("check", "audit.toml")
        assert refused.code == 2 and UNSETTLED[shape] in refused.err
        del config["TODO"]
    assert evaluate(config).status == ("fail" if "broken" in shape else "pass")


@pytest.mark.parametrize(
    ("columns", "named"),
    [
        ({"label": LEFT, "a": NOISE, "b": AMOUNT}, "name the model's score or prediction"),
        ({"words": ["one\nline", "two"]}, "name the model's score or prediction"),
        ({"label": LEFT, "score": [None, *CHANCE[1:]]}, "score: 1 row"),
        ({"Label": DECIDED, "Score": CHANCE}, "own answer"),
        ({"survived": NOISE, "Label": DECIDED, "Score": CHANCE}, "'survived'"),
        ({"survived": NOISE, "score": CHANCE}, "'survived'"),
        ({"monthly": MONTHLY, "survived": NOISE, "score": CHANCE}, "'survived'"),
        ({"label": DECIDED, "score": np.maximum(CHANCE, 1 - CHANCE)}, "confidence"),
        ({"label": LEFT, "prediction": LEFT}, "own answer"),
        ({"target": AMOUNT, "prediction": AMOUNT}, "own answer"),
        ({"churned": LEFT, "risk_score": CHANCE, "model_score": RNG.random(ROWS)}, "'model_score'"),
        ({"survived": NOISE, "label": SMOOTH > 0.5, "score": SMOOTH.round(1)}, "own answer"),
        ({"label": SMOOTH > 0.45 + 0.1 * NOISE, "score": SMOOTH}, "own answer"),
        ({"sales": RNG.permutation(AMOUNT), "lag": AMOUNT, "prediction": AMOUNT + 3 * NOISE}, "'sales'"),
        ({"status": NOISE, "default_on_file": MONTHLY, "score": CHANCE}, "'status'"),
        ({"y": LEFT, "risk_score": CHANCE, "score": np.zeros(ROWS)}, "'score' is named like"),
        ({"y": LEFT, "risk_score": CHANCE, "score": np.full(ROWS, np.nan)}, "'score' is named like"),
        ({"y": LEFT, "credit_score": CHANCE, "xgb": RNG.random(ROWS)}, "'xgb'"),
        ({"y": LEFT, "underwriter_decision": DECIDED, "xgb": RNG.random(ROWS)}, "or a feature"),
        ({"churn": LEFT, "prob_stay": CHANCE, "prob_churn": 1 - CHANCE}, "which probability"),
        ({"y": LEFT, "score": CHANCE, "prediction": np.where(NOISE, "leaves", "stays")}, "'prediction' is named"),
        ({"species": np.array(["cat", "dog", "owl"])[KIND], "prediction": RNG.permutation(KIND)}, "'species'"),
        ({"y": LEFT, "p": CHANCE, "customer_id": [None, *(np.arange(1, ROWS) % 40).tolist()]}, "customer_id"),
        ({"y": LEFT, "p": CHANCE, "at": [None] + ["2024-01-31"] * (ROWS - 1)}, "at: 1 row"),
        ({"churned": LEFT, "Z_Score": CHANCE * 9 - 3, "output": RNG.random(ROWS)}, "Z_Score"),
    ],
)
def test_what_it_cannot_settle_stops_the_check(columns, named, command):
    pl.DataFrame(columns).write_parquet("rows.parquet")
    assert named in " ".join(started(command)["TODO"])
    refused = command("check", "audit.toml")
    assert refused.code == 2 and named in refused.err


def test_the_likeliest_class_alone_is_no_label_but_names_the_classes(command):
    columns = {"target": CHANCES.argmax(axis=1)} | {f"prob_{at}": CHANCES[:, at] for at in range(3)}
    pl.DataFrame(columns).write_parquet("rows.parquet")
    config = started(command)
    assert config["task"] == "multiclass" and config["model"]["scores"] == {str(at): f"prob_{at}" for at in range(3)}
    assert "label" not in config["data"] and "own answer" in " ".join(config["TODO"])


def test_a_confidence_becomes_the_chance_of_the_positive_class(command):
    columns = {"Churn": WORDS[LEFT], "prediction label": WORDS[DECIDED], "the score": np.maximum(CHANCE, 1 - CHANCE)}
    pl.DataFrame(columns).write_parquet("rows.parquet")
    assert evaluate(started(command)).value_of("roc_auc") == pytest.approx(roc_auc_score(LEFT, CHANCE))


def test_noise_seldom_passes_the_first_gate_on_many_rows_or_on_few(command):
    pl.DataFrame({"y": LEFT[:20], "score": CHANCE[:20]}).write_parquet("rows.parquet")
    config, random = started(command), np.random.default_rng(1)
    assert evaluate(config).status == "fail"
    assert sum(evaluate(config, {"y": LEFT[:300], "score": random.random(300)}).passed for _ in range(40)) <= 3


def test_dates_bring_a_gate_on_freshness(command):
    last = datetime.date(2024, 5, 31)
    scored = [last - datetime.timedelta(at % 20) for at in range(ROWS)]
    born = [last - datetime.timedelta(7000 + 5 * at) for at in range(ROWS)]
    pl.DataFrame({"born": born, "when": scored, "y": LEFT, "p": CHANCE}).write_csv("rows.csv")
    config = started(command, "rows.csv")
    assert [evaluate(config, as_of=last + datetime.timedelta(days)).status for days in (7, 8)] == ["pass", "fail"]


def offered(section):
    """The commented block of audit.toml that has this section."""
    block = next(each for each in Path("audit.toml").read_text().split("\n\n") if f"# [{section}" in each)
    return tomllib.loads("\n".join(line.removeprefix("# ") for line in block.splitlines()[1:]))


def test_several_scores_are_offered_as_candidates_and_arms_as_a_trial(command):
    arm = np.where(NOISE, "mail", "Holdout")
    pl.DataFrame({"y": LEFT, "score_a": RNG.random(ROWS), "score_b": CHANCE, "cell": arm}).write_parquet("rows.parquet")
    config = started(command)
    del config["TODO"]
    assert evaluate(config | offered("trial")).trial.arms[0].name == "Holdout"
    del config["model"]
    assert evaluate(config | offered("candidates") | {"choose_by": "roc_auc"}).chosen == "score_b"


@pytest.mark.parametrize("tables", [1, 2])
def test_the_sheet_with_the_table_is_found(tables, command):
    with xlsxwriter.Workbook("book.xlsx") as book:
        book.add_worksheet("Cover").write(0, 0, "Churn review")
        pl.DataFrame({"key": ["owner", "date"], "note": ["us", "May"]}).write_excel(book, "Notes")
        for at in range(tables):
            pl.DataFrame({"y": LEFT[:500], "score": CHANCE[:500]}).write_excel(book, f"Rows {at}")
    assert started(command, "book.xlsx")["data"]["sheet"] == 3
    assert command("check", "audit.toml").code == (0 if tables == 1 else 2)


@pytest.mark.parametrize(
    "lines", ["1,0.9\n0,0.2\n1,0.4\n", "0.9\n0.2\n0.4\n", "Yes,0.9\nNo,0.2\nYes,0.4\n", "0,0,0.3\n1,0,0.6\n0,1,0.2\n"]
)
def test_a_first_row_is_not_taken_for_a_header(lines, command):
    Path("rows.csv").write_text(lines)
    done = command("init", "rows.csv")
    assert (done.code, done.out) == (3, "") and "header" in done.err


def test_a_saved_series_keeps_its_header(command):
    Path("rows.csv").write_text(",score\n" + "".join(f"{at},{each}\n" for at, each in enumerate(CHANCE[:100])))
    assert evaluate(started(command, "rows.csv")).value_of("rows") == 100
