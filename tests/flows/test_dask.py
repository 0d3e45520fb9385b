"""On a real cluster of two worker processes."""

import io
import json
import os
import signal
import subprocess
import sys
import threading

import polars as pl
import pytest
from distributed import Client, LocalCluster

from evalsteps import RunError
from evalsteps.config import read_config
from evalsteps.flows.cluster import dask_workers
from evalsteps.pipeline.steps import run_steps

from helpers import asking, binary, complaint, figures, judged, process, same, settings, value, write_audit
from services import unused_port

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("prefect")]
ROWS = binary(3000, digits=4)
DATA = {"id": "id", "slices": ["tier"], "path": "parts"}
SECTIONS = {
    "champion": {"score": "old", "top": 0.2},
    "campaign": {"value": "fee", "offer": "0.2 * fee", "budget": 9000},
    "gates": asking("lift@0.1"),
}


@pytest.fixture(scope="module")
def cluster():
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}, "silence_logs": 60}
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **quiet) as started:
        yield started


def write_parts(rows):
    os.mkdir("parts")
    for at, part in enumerate(rows.iter_slices(500)):
        part.write_csv(f"parts/{at}.csv") if at % 2 else part.write_parquet(f"parts/{at}.parquet")


def on(cluster, wrap=lambda workers: workers, data=DATA):
    with dask_workers(cluster.scheduler_address) as workers:
        return run_steps(read_config(settings(data, **SECTIONS)), workers=wrap(workers)).to_dict()


@pytest.mark.parametrize("data", [DATA, {"path": "parts"}])
def test_the_figures_are_those_of_one_machine(data, cluster, shrink):
    write_parts(ROWS)
    expected = figures(judged(ROWS, data, **SECTIONS))
    shrink(500)
    same(figures(on(cluster, data=data)), expected)


def test_a_scheduler_that_dies_is_no_bug_of_ours():
    address = f"tcp://127.0.0.1:{unused_port()}"
    command = [sys.executable, "-m", "distributed.cli.dask_scheduler", "--host", address, "--no-dashboard"]
    with subprocess.Popen([*command, "--dashboard-address", "127.0.0.1:0"]) as scheduler:
        try:
            with dask_workers(address) as workers:
                workers.client._timeout = 1  # for which it tries to connect again, in place of 30 seconds
                threading.Timer(1, scheduler.kill).start()
                for _ in range(2):  # while it is waited for, and afterwards
                    with pytest.raises(RunError, match="scheduler has stopped"):
                        list(workers.map(abs, [1, 2], "Waiting"))
        finally:
            scheduler.kill()


def test_a_filter_keeps_the_rows_that_it_does_on_one_machine(cluster, shrink):
    write_parts(ROWS)
    data = DATA | {"filter": "tier == 'pro' and fee > 50"}
    expected = figures(judged(ROWS.filter(ROWS["fee"] > 50, tier="pro"), DATA, **SECTIONS))
    shrink(500)
    same(figures(on(cluster, data=data)), expected)


def test_workers_read_the_types_of_pandas(cluster):
    import pandas as pd

    rows = ROWS.drop("id").to_pandas().rename_axis("id")
    rows = rows.assign(at=pd.Timestamp("2026-02-01 01:00+05:30"), tier=pd.Period("2026-01", "M"))
    os.mkdir("parts")
    rows.to_parquet("parts/0.parquet")
    data = DATA | {"time": "at", "period": "1mo"}
    result = on(cluster, data=data)
    assert value(result, "rows", period="2026-01-01") == value(result, "rows", tier="2026-01") == 3000


def test_drift_in_every_column_is_that_of_one_machine(cluster, shrink):
    write_parts(ROWS.drop("old"))
    binary(1000, seed=1).write_csv("before.csv")
    config = read_config(settings(DATA | {"weight": "w"}, reference={"path": "before.csv"}, drift={}))
    expected = run_steps(config).to_dict()
    assert value(expected, "missing[old]") == 1
    shrink(500)
    with dask_workers(cluster.scheduler_address) as workers:
        same(figures(run_steps(config, workers=workers).to_dict()), figures(expected))


def test_estimates_are_those_of_one_machine(cluster, shrink):
    write_parts(ROWS)
    binary(3000, 1).write_csv("reference.csv")
    gates = asking("estimated_roc_auc", "estimated_savings")
    config = read_config(settings(DATA, **SECTIONS | {"gates": gates, "reference": {"path": "reference.csv"}}))
    expected = figures(run_steps(config).to_dict())
    shrink(500)
    with dask_workers(cluster.scheduler_address) as workers:
        same(figures(run_steps(config, workers=workers).to_dict()), expected)


def test_the_explanation_is_that_of_one_machine(cluster, shrink):
    write_parts(ROWS.with_columns(p=pl.when(tier="pro").then(1 - pl.col("p")).otherwise("p")))
    binary(1000, seed=1).write_csv("before.csv")
    sections = {"explain": {"metric": "brier", "columns": ["tier", "fee"]}, "reference": {"path": "before.csv"}}
    config = read_config(settings({"path": "parts"}, **sections))
    expected = run_steps(config)
    shrink(500)
    with dask_workers(cluster.scheduler_address) as workers:
        found = run_steps(config, workers=workers)
    assert [each.rule for each in found.segments] == [each.rule for each in expected.segments] == ["tier == 'pro'"]
    assert [each.mix for each in found.changes] == pytest.approx([each.mix for each in expected.changes])


def test_ids_are_checked_across_partitions(cluster, shrink):
    write_parts(pl.concat([ROWS, ROWS[:1]]))
    shrink(500)
    assert "2 rows with an id that is not unique" in complaint(on(cluster))


def test_a_worker_may_be_killed_midway(cluster, shrink):
    write_parts(ROWS)
    expected, killed = figures(judged(ROWS, DATA, **SECTIONS)), []
    with Client(cluster) as client:
        victim = next(iter(client.run(os.getpid).values()))

    class Killing:
        remote = True

        def __init__(self, workers):
            self.workers = workers

        def map(self, work, items, doing):
            for result in self.workers.map(work, items, doing):
                if doing == "Measuring" and not killed:
                    killed.append(os.kill(victim, signal.SIGKILL))
                yield result

    shrink(200)
    same(figures(on(cluster, Killing)), expected)
    assert killed


def test_the_flow_starts_a_local_cluster(prefect, tmp_path):
    write_parts(ROWS)
    done = process("run", write_audit(tmp_path, None, DATA, compute={"dask": "local"}, **SECTIONS), "--json")
    assert done.returncode == 0, done.stderr
    same(figures(json.loads(done.stdout)), figures(judged(ROWS, DATA, **SECTIONS)))


@pytest.mark.parametrize(
    ("during", "becomes"), [("validate", "shorter"), ("measure", "as long"), ("measure", "deleted")]
)
def test_an_object_that_changes_midway(cluster, any_bucket, during, becomes):
    bucket, key = any_bucket, "at=06%3A00/a b#é+.parquet"

    def upload(rows):
        rows.write_parquet(content := io.BytesIO(), compression="uncompressed", statistics=False)
        bucket.put(key, content.getvalue())

    def step(name, work):
        if name == during and becomes == "deleted":
            bucket.delete(key)
        elif name == during:
            upload(ROWS[:100] if becomes == "shorter" else ROWS.with_columns(p=1 - pl.col("p")))
        return work()

    upload(ROWS)
    with Client(cluster) as client:
        client.run(lambda variables: os.environ.update(variables), bucket.variables)
    config = read_config(settings({"path": f"{bucket.url}/{key}"}))
    with dask_workers(cluster.scheduler_address) as workers:
        assert value(run_steps(config, workers=workers).to_dict(), "rows") == len(ROWS)
        with pytest.raises(RunError, match="changed while it was being read") as caught:
            run_steps(config, step=step, workers=workers)
    assert caught.value.code == "file_changed"
