"""What a training script has in hand."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss

from evalsteps import Config, ConfigError, evaluate

from helpers import binary, complaint, figures, judged, same, settings, value

Y, P = [0, 1, 0, 1], [0.1, 0.7, 0.4, 0.9]


@pytest.mark.parametrize(
    "scores",
    [
        P,
        tuple(np.float32(P)),
        *(np.array(P, kind) for kind in ("f4", ">f8", object, str, "S")),
        np.float32(P)[:, None],
        np.ma.array(P),
        pd.Series(P, index=[9, 3, 5, 1], dtype="Float32"),
        pd.DataFrame({"only": P}),
        pl.Series(P),
        pa.chunked_array([P[:1], P[1:]]),
    ],
    ids=lambda scores: type(scores).__name__,
)
def test_a_column_in_any_container(scores):
    result = judged({"y": Y, "p": scores}, model={"score": "p", "threshold": np.float32(0.7)})
    assert (value(result, "brier"), value(result, "recall")) == (approx(brier_score_loss(Y, P)), 1)


@pytest.mark.parametrize("shape", [np.asarray, np.float32, np.asfortranarray, pd.DataFrame, list, np.ndarray.tolist])
def test_a_classifiers_output_and_classes(shape):
    features, labels = load_iris(return_X_y=True)
    model = LogisticRegression(max_iter=500).fit(features, labels)
    chances = model.predict_proba(features)
    scores = {each: f"proba[{at}]" for at, each in enumerate(model.classes_)}
    result = judged({"y": labels, "proba": shape(chances)}, task="multiclass", model={"scores": scores})
    assert value(result, "log_loss") == approx(log_loss(labels, chances), rel=1e-5)


@pytest.mark.parametrize(
    ("scores", "said"),
    [
        (P[:3], "y has 4 rows and p 3"),
        (pd.Series(P, index=[3, 2, 1, 0]), "different pandas indexes"),
        (np.ma.array(P, mask=[0, 1, 0, 0]), "row 2"),
        (np.array([0.1, pd.NA, 0.4, 0.9]), "row 2"),
        ([0.1, "high", 0.4, 0.9], "row 2"),
        (np.c_[P, P], "p[1]"),
        (np.zeros((4, 2, 2)), "shape (4, 2, 2)"),
        ([0.1, np.nan, 0.4, 0.9], "row 2"),
        ([datetime.timedelta(each) for each in P], "Duration"),
        (0.5, "type float"),
        (set(P), "type set"),
        (pd.Series(pd.to_timedelta(P, "D")), "Duration"),
    ],
)
def test_a_mistake_is_invalid_data(scores, said):
    assert said in complaint(judged({"y": pd.Series(Y), "p": scores}))


@pytest.mark.parametrize("text", [object, "category", "string[python]", "string[pyarrow]", pd.ArrowDtype(pa.string())])
@pytest.mark.parametrize("whole", ["Int64", "uint64[pyarrow]"])
def test_pandas_text_and_whole_numbers_with_gaps(text, whole):
    large = 2**62
    shops, tiers = pd.Series([large, large + 1, None, large], dtype=whole), pd.Series(["a", None, "b", "a"], dtype=text)
    result = judged(pd.DataFrame({"y": Y, "p": P, "shop": shops, "tier": tiers}), {"slices": ["shop", "tier"]})
    assert [value(result, "rows", shop=shop) for shop in (str(large), str(large + 1), None)] == [2, 1, 1]
    assert [value(result, "rows", tier=tier) for tier in ("a", "b", None)] == [2, 1, 1]


def test_what_is_no_table_is_refused():
    assert "no rows" in complaint(judged({}))
    for data in (np.c_[Y, P], [Y, P], pd.Series(P)):
        with pytest.raises(ConfigError, match="dict of arrays"):
            judged(data)


def test_a_stream_is_read_once():
    stream = binary().to_arrow().to_reader(50)
    config = settings(gates=[{"metric": "psi[p]", "max": 1e-9}])
    assert evaluate(config, stream, reference=stream).passed
    assert evaluate(settings(), stream).status == "invalid"


def test_a_stream_that_breaks_off_is_not_judged():
    table = binary().select("y", "p").to_arrow()

    def batches():
        yield from table.to_batches(50)[:2]
        raise OSError("the connection broke")

    assert "stream" in complaint(judged(pa.RecordBatchReader.from_batches(table.schema, batches())))


def test_pandas_durations_drift_as_those_of_polars():
    rows = binary().select("y", "p", wait=pl.duration(hours="fee"))
    config = settings(gates=[{"metric": "psi[wait]", "max": 1e-9}])
    assert evaluate(config, rows.to_pandas(), reference=rows).passed


def test_the_reference_and_the_labels_as_arguments():
    rows, earlier = binary(), binary(seed=1)
    predictions, labels = rows.drop("y"), rows.select("id", "y").reverse()
    labels.write_csv("labels.csv")
    earlier.write_csv("earlier.csv")
    config = settings({"id": "id"}, gates=[{"metric": "psi[p]", "max": 1}])
    from_files = config | {"labels": {"path": "labels.csv"}, "reference": {"path": "earlier.csv"}}
    expected = figures(evaluate(from_files, predictions).to_dict())
    overridden = config | {"labels": {"on": "id"}, "reference": {"path": "absent.csv"}}
    for each in (config, Config(**config), overridden):
        for given in ((earlier.to_pandas(), labels.to_dict()), ("earlier.csv", "labels.csv")):
            same(figures(evaluate(each, predictions, reference=given[0], labels=given[1]).to_dict()), expected)
    with pytest.raises(ConfigError, match=r"set data\.id"):
        evaluate(settings(), predictions, labels=labels)
    with pytest.raises(ConfigError, match="pass reference="):
        evaluate(settings(reference={}), rows)


def test_numpy_values_in_a_config():
    gate = {"metric": np.str_("recall"), "min": np.float32(0.7), "min_rows": np.int8(3), "relative": np.False_}
    config = Config(**settings({"slices": np.array(["tier"]), "missing": (np.int64(-9),)}, gates=[gate]))
    expected = {"metric": "recall", "min": 0.7, "min_rows": 3}
    assert config == Config(**settings({"slices": ["tier"], "missing": [-9]}, gates=[expected]))
    with pytest.raises(ConfigError, match="number"):
        evaluate(settings(gates=[{"metric": "recall", "min": np.True_}]), binary())
