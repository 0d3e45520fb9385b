"""Laws that hold for every metric. They sweep the catalog, so a new metric is covered once it is declared."""

import json
import math

import polars as pl
import pytest

from evalsteps import Config, metrics

from helpers import ANIMALS, OWN, SCORES, asking, binary, figures, judged, multiclass, regression, same, settings

CAMPAIGN = {"value": "fee", "offer": "0.2 * fee", "contact": 1, "acceptance": {"mean": 0.7, "sd": 0.2}}
CASES = {
    "binary": (binary, {"champion": {"score": "old"}, "campaign": CAMPAIGN}),
    "multiclass": (
        multiclass,
        {"champion": {"prediction": "old"}, "costs": {"matrix": {"owl": {"cat": "fee", "dog": 9}, "cat": {"owl": 20}}}},
    ),
    "regression": (
        regression,
        {
            "columns": {"low": "p - 4", "high": "p + fee / 30"},
            "model": {"prediction": "p", "quantiles": {"0.2": "low", "0.8": "high"}},
            "champion": {"prediction": "old"},
            "costs": {"over": 2, "under": "fee / 20"},
            "baselines": [{"name": "guess", "prediction": "fee"}],
        },
    ),
}
pytestmark = [
    pytest.mark.parametrize("task", CASES),
    pytest.mark.parametrize("seed", [3, pytest.param(4, marks=pytest.mark.slow)]),
]


def rows_of(task, seed):
    return CASES[task][0](300, seed)


def catalog(task):
    return Config(**settings(task=task, metrics=OWN[task])).catalog


def everything(task, frame, data=None, **changes):
    named = asking(*(name for name in metrics.EXAMPLES[task] if "[" not in name))
    return judged(frame, data, task=task, gates=named, metrics=OWN[task], **CASES[task][1] | changes)


def test_the_sweep_reaches_every_metric(task, seed):
    result = everything(task, rows_of(task, seed))
    valued = {each["metric"] for each in result["metrics"] if each["value"] is not None}
    assert {each.name for each in metrics.defaults(task, ANIMALS) if not each.is_of_trial} - valued <= {
        "measured_savings_amount",
        "age_days",
    }


@pytest.mark.parametrize("data", [{"id": "id"}, {}, {"cluster": "fee", "weight": "w"}])
def test_shuffling_changes_nothing(task, seed, data):
    frame, data = rows_of(task, seed), data | {"slices": ["tier"]}
    shuffled = frame.sample(fraction=1, shuffle=True, seed=seed)
    same(figures(everything(task, shuffled, data)), figures(everything(task, frame, data)))


@pytest.mark.parametrize("data", [{"id": "id"}, {}])
def test_split_and_merged_equals_whole(task, seed, data, shrink):
    frame, data = rows_of(task, seed), data | {"slices": ["tier"], "min_label_coverage": 0.5}
    frame = frame.with_columns(y=pl.when(pl.int_range(pl.len()).is_between(100, 110).not_()).then("y"))
    whole = everything(task, frame, data)
    shrink()
    same(figures(everything(task, frame, data)), figures(whole))


def test_a_slice_equals_a_filter(task, seed):
    frame = rows_of(task, seed)
    sliced = figures(everything(task, frame, {"slices": ["tier", ["tier", "w"]]}), ["value"])
    for cut, keep in (({"tier": "pro"}, {"tier": "pro"}), ({"tier": "plus", "w": "2"}, {"tier": "plus", "w": 2})):
        within = {(name, side, "{}", f): each for (name, side, at, f), each in sliced.items() if at == json.dumps(cut)}
        same(within, figures(everything(task, frame.filter(**keep)), ["value"]))


def test_a_whole_weight_equals_repetition(task, seed):
    frame = rows_of(task, seed).with_columns(pl.col("w") - 1)
    repeated = frame[[at for at, times in enumerate(frame["w"]) for _ in range(times)]]
    found = (
        figures(each, ["value"]) for each in (everything(task, frame, {"weight": "w"}), everything(task, repeated))
    )
    same(*({key: each for key, each in one.items() if key[0] != "rows"} for one in found))


def test_unlabelled_rows_count_for_no_figure_that_needs_labels(task, seed):
    frame = rows_of(task, seed)
    more = pl.concat([frame, rows_of(task, seed + 9).with_columns(y=None)])
    found = (figures(everything(task, each, {"min_label_coverage": 0}), ["value"]) for each in (more, frame))
    of_all_rows = ("rows", "label_coverage", "spend", "positive_rate", "flip_rate")
    same(*({k: v for k, v in one.items() if k[0] not in of_all_rows} for one in found))


def test_values_are_in_range_and_within_their_interval(task, seed):
    for each in everything(task, rows_of(task, seed), {"slices": [["tier", "w"]]})["metrics"]:
        least, most = (
            (-math.inf, math.inf) if each["model"] == "difference" else catalog(task).find(each["metric"]).range
        )
        ends = [end for end in (each["low"], each["value"], each["high"]) if end is not None]
        assert ends == sorted(ends)
        assert all(least - 1e-12 <= end <= most + 1e-12 for end in ends), each


def test_a_model_minus_itself_is_zero(task, seed):
    itself = {"binary": {"score": "p"}, "multiclass": {"scores": SCORES}, "regression": CASES[task][1].get("model")}[
        task
    ]
    result = everything(task, rows_of(task, seed), champion=itself)
    assert {each["value"] for each in result["metrics"] if each["model"] == "difference"} == {0}


def test_intervals_are_there_and_never_zero_wide(task, seed):
    for each in everything(task, rows_of(task, seed))["metrics"]:
        if each["model"] == "model" and catalog(task).find(each["metric"]).shape != "none":
            assert each["high"] > each["low"], each


DEGENERATE = {
    "one row": lambda frame: frame.head(1),
    "two rows": lambda frame: frame.head(2),
    "one label": lambda frame: frame.with_columns(pl.col("y").first()),
    "identical rows": lambda frame: frame[[0] * 20],
    "no labels": lambda frame: frame.with_columns(y=None),
    "no weight": lambda frame: frame.with_columns(w=0),
    "huge amounts": lambda frame: frame.with_columns(fee=1e307),
}


@pytest.mark.parametrize("kind", DEGENERATE)
def test_degenerate_input_gives_a_value_or_a_reason(task, seed, kind):
    frame = DEGENERATE[kind](rows_of(task, seed))
    result = everything(task, frame, {"weight": "w", "min_label_coverage": 0, "slices": ["tier"]})
    json.dumps(result, allow_nan=False)
    assert result["metrics"]
    for each in result["metrics"]:
        assert (each["value"] is None) == bool(each["reason"]), each
        assert each["model"] != "model" or each["low"] is None or each["high"] > each["low"], each
