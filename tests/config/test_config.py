import pytest

from evalsteps import Config, ConfigError, evaluate
from evalsteps.config import read_config

from helpers import cells, settings, toml, write_audit

CAMPAIGN = {"value": 10, "offer": 2}


def gate(**keys):
    return {"gates": [{"metric": "recall", **keys}]}


@pytest.mark.parametrize(
    ("sections", "says"),
    [
        ({"model": {"score": "p", "treshold": 0.2}}, "Did you mean 'threshold'"),
        ({"data": {"threshold": 0.2}}, "It belongs under [model]"),
        ({"model": {"score": "p", "threshold": 20}}, "probabilities lie between 0 and 1"),
        ({"model": {"score": "p", "threshold": "0.2"}}, "without quotes"),
        ({"model": {"score": "p", "threshold": 0.2, "top": 0.1}}, "keep one"),
        ({"model": {"score": "p", "top": 10}}, "model.top"),
        ({"model": {"score": "y"}}, "is the label"),
        ({"model": {"score": "p", "policy": "expected_cost"}}, "needs a [costs]"),
        ({"model": {"prediction": "p"}, **gate(metric="roc_auc", min=0.5)}, "needs scores"),
        ({"task": "regression", "costs": {"fp": 1}}, "needs classes"),
        (gate(), "has no limit"),
        (gate(min=float("nan")), "finite"),
        (gate(min=True), "must be a number"),
        (gate(min=0.9, max=0.1), "is above max"),
        (gate(min=80), "write 80% as 0.8"),
        (gate(metric="recal", min=0.5), "Did you mean 'recall'"),
        (gate(metric="rmse", max=1), "task = 'regression'"),
        (gate(metric="lift@10", min=1), "not a count; write 1% as 0.01"),
        (gate(metric="precision@1", min=0.2), "not a count; write 1% as 0.01"),
        (gate(metric="recall", min=0.2, accept=["selective"]), "Did you mean 'selective_labels'?"),
        (gate(metric="savings", min=0), "add a [costs]"),
        (gate(metric="psi[p]", max=0.1), "[reference]"),
        (gate(min=0.5, confidence=95), "confidence"),
        (gate(worse_by_at_most=0.1), "needs versus"),
        (gate(versus="champion", worse_by_at_most=0), "needs a [champion]"),
        (gate(versus="naive", min=0), "worse_by_at_most"),
        (gate(metric="rows", versus="previous", min=0), "history.path"),
        (gate(metric="savings", min=0, baseline="treat_nobody") | {"costs": {"fp": 1}}, "Did you mean 'treat_none'"),
        ({"gates": {"metric": "recall", "min": 1}}, "[[gates]]"),
        ({"gates": [{"name": "a", "metric": "f1", "min": 0}] * 2}, "used 2 times"),
        ({"costs": {"fp": 1}, "campaign": CAMPAIGN}, "keep one"),
        ({"costs": {"fp": "__import__('os')"}}, "no function"),
        ({"campaign": CAMPAIGN | {"acceptance": 30}}, "write 30% as 0.3"),
        ({"campaign": CAMPAIGN | {"budget": -1}}, "campaign.budget"),
        ({"columns": {"a": "b + 1", "b": "a + 1"}}, "in a circle"),
        ({"baselines": [{"name": "treat_all", "rule": "p > 0"}]}, "is taken"),
        ({"data": {"window": "30d"}}, "needs time"),
        ({"data": {"time": "t", "window": "30 days"}}, '"30d"'),
        ({"labels": {"path": "l.csv"}}, "set data.id"),
        ({"schedule": {"cron": "every monday"}}, "not a cron expression"),
        ({"schedule": {"timezone": "Europe/Berln"}}, "Did you mean 'Europe/Berlin'"),
        ({"history": {"path": "runs"}}, "needs a name"),
        ({"alerts": [{}]}, "url_env or block"),
    ],
)
def test_a_mistake_is_named_before_any_data_is_read(sections, says):
    with pytest.raises(ConfigError) as caught:
        evaluate(settings(**sections), "no such file.csv")
    assert says in str(caught.value)


def test_all_mistakes_come_at_once():
    with pytest.raises(ConfigError, match="3 mistakes"):
        read_config(settings(tsak="binary", gates=[{"metric": "f1"}], costs={}))


@pytest.mark.parametrize(
    "sections",
    [
        {"alerts": [{"url_env": "slack://hunter2"}]},
        {"alerts": [{"url": "slack://hunter2"}]},
        {"data": {"path": "postgresql://me:hunter2@db/x"}},
        {"data": {"path": "s3://me:hunter2@bucket/x"}},
        {"compute": {"dask": "tcp://me:hunter2@host"}},
    ],
)
def test_a_secret_in_the_wrong_place_is_not_repeated(sections):
    with pytest.raises(ConfigError) as caught:
        read_config(settings(**sections))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows(tmp_path, encoding):
    (tmp_path / "a.toml").write_bytes(toml(settings()).replace("\n", "\r\n").encode(encoding))
    assert read_config("a.toml").name == "a"


@pytest.mark.parametrize(
    ("content", "times", "says"), [(b"#", 2**21, "1 MiB"), (b"a = [", 1, "not valid TOML"), (b"\n\xe9", 1, "line 2")]
)
def test_files_that_are_no_config(tmp_path, content, times, says):
    (tmp_path / "a.toml").write_bytes(content * times)
    with pytest.raises(ConfigError, match=says):
        read_config("a.toml")


def test_paths_start_at_the_config_file(tmp_path):
    (tmp_path / "deep").mkdir()
    assert evaluate(write_audit(tmp_path / "deep", cells(tp=2))).status == "pass"


def test_a_config_object_and_a_resolved_config_give_the_same_figures():
    frame = cells(tp=30, fp=5, tn=9)
    first = evaluate(Config(**settings(costs={"fp": 2}, **gate(min=0.5))), frame)
    assert evaluate(first.to_dict()["config"], frame).metrics.equals(first.metrics)
