import pytest

from evalsteps import RunError, evaluate
from evalsteps.config import read_config
from evalsteps.history.runs import History
from evalsteps.pipeline.follow_up import follow_up

from helpers import cells, write_audit
from services import unused_port


def test_an_archived_run_is_passed_over_and_a_store_that_is_down_is_an_error(any_bucket, tmp_path, monkeypatch):
    bucket = any_bucket
    config = read_config(write_audit(tmp_path, cells(tp=9, tn=9), name="cold", history={"path": bucket.url}))
    for day in ("2024-01-01", "2024-01-02"):
        follow_up(config, evaluate(config, as_of=day), None, True, print)
    for key in bucket.keys():  # noqa: SIM118
        if "2024-01-02" in key:
            bucket.archive(key)
    history = History.of(config)
    (run,) = history.newest_first()
    assert run.entry.as_of == "2024-01-01"
    assert list(history.unreadable.values()) == ["result.json cannot be read (it is archived)"]

    for variable in ("AWS_ENDPOINT_URL", "STORAGE_EMULATOR_HOST", "AZURE_STORAGE_ENDPOINT"):
        monkeypatch.setenv(variable, f"http://127.0.0.1:{unused_port()}")
    with pytest.raises(RunError, match="cannot reach"):
        history.result_in(run.folder)
