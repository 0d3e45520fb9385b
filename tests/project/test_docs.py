"""Each page's code blocks, run in order in the demo's folder."""

import io
import os
import pickle
import re
import runpy
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
import yaml
from pydantic import BaseModel
from pytest import approx
from sklearn.metrics import mean_squared_log_error

from evalsteps import evaluate, metrics
from evalsteps.cli import run_command
from evalsteps.cli.demo.retention import customers, write_demo
from evalsteps.config import auditing, sections
from evalsteps.sources import formats

from helpers import ROOT, binary, cells, eventually, judged, notes, regression, row

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
# .ci/run uses the Makefile itself, and the benchmarks have a test on fewer rows.
RUN_ELSEWHERE = ("make ", "python benchmarks/")
WITH_PREFECT = ("README.md", "large-data.md", "first-audit.md", "audits.md", "alerts.md")


@pytest.fixture(autouse=True)
def demo_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    write_demo(tmp_path)
    with closing(sqlite3.connect("warehouse.db")) as database, database:
        database.execute("CREATE TABLE predictions (churned, score)")
        database.executemany("INSERT INTO predictions VALUES (?, ?)", customers(100).select("churned", "score").rows())


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", PAGES[page].read_text(), re.DOTALL | re.MULTILINE)


def output_of(*arguments, code=0):
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=300)
    assert done.returncode == code, f"{arguments[-1]}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def printed_by(function, *arguments):
    with redirect_stdout(io.StringIO()) as printed:
        return function(*arguments), printed.getvalue()


def plain_commands(text):
    """The lines of a block that needs neither a shell nor Prefect, which saves starting a process for each."""
    lines = text.replace("\\\n", "").splitlines()
    plain = r"evalsteps (check|targets|history|backtest|metrics)[\w ./-]*( \|\| test \$\? = 1)?"
    return lines if all(re.fullmatch(plain, line) for line in lines) else []


def output_in_process(line):
    command, _, expected = line.partition(" || ")
    code, said = printed_by(run_command, command.split()[1:])
    assert code == (1 if expected else 0), f"{line}\n{said}"
    return said


def follow(page):
    said = ""
    for language, text in blocks(page):
        if file := re.match(r"# (add to )?(\w+\.(toml|py))\n", text):
            with open(file[2], "a" if file[1] else "w") as written:
                written.write(text)
        elif language == "text":
            assert " ".join(text.split()) in " ".join(said.split())
        elif text.startswith("evalsteps serve"):
            with subprocess.Popen(text.split(), stdout=subprocess.PIPE, text=True) as serving:
                first = serving.stdout.readline()
                serving.send_signal(signal.SIGTERM)
            assert first.startswith("Serving")
        elif language == "python" and "prefect" not in text:
            said = printed_by(exec, text, {"__name__": "__main__"})[1]
        elif commands := plain_commands(text):
            said = "".join(map(output_in_process, commands))
        elif not text.startswith(RUN_ELSEWHERE):
            said = output_of(*{"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}[language], text)


@pytest.mark.parametrize("page", [page for page in PAGES if page not in WITH_PREFECT])
def test_a_page_runs_as_written(page):
    follow(page)


@pytest.mark.slow
@pytest.mark.xdist_group("prefect")
@pytest.mark.parametrize("page", ["README.md", "large-data.md"])
def test_a_page_that_runs_the_flow_runs_as_written(page, prefect):
    follow(page)


@pytest.mark.slow
@pytest.mark.xdist_group("prefect")
def test_the_pages_on_audits_and_alerts_run_as_written(prefect, receiver, monkeypatch):
    monkeypatch.setenv("OPS_ALERT_URL", f"json://{receiver.address}/ops")
    monkeypatch.setenv("OPS_WEBHOOK_URL", f"http://{receiver.address}/hook")
    follow("first-audit.md")
    follow("audits.md")
    assert len(list(Path("history/churn-weekly").glob("*/result.json"))) == 2
    assert receiver.at("/ops") == []
    follow("alerts.md")
    run = prefect.ask("/flow_runs/", {"flow_id": prefect.ask("/flows/name/audit")["id"], "name": "doomed"})
    prefect.ask(f"/flow_runs/{run['id']}/set_state", {"state": {"type": "CRASHED"}, "force": True})
    assert "The audit doomed crashed." in eventually(lambda: receiver.at("/hook"))[0]


def example(name):
    """What the architecture page's block that declares `name` declares."""
    (text,) = (text for _, text in blocks("architecture.md") if re.search(rf"^(def )?{name}\b", text, re.MULTILINE))
    exec(text, declared := {})
    return declared[name]


def test_a_metric_added_as_the_page_says(monkeypatch):
    monkeypatch.setitem(metrics.FIXED, "regression", (*metrics.FIXED["regression"], example("MSLE")))
    rows, gate = regression(), {"metric": "msle", "versus": "naive", "better_by_at_least": 0, "by": "tier"}
    # The prediction of the unlabelled row has no logarithm.
    more = pl.concat([rows, rows.head(1).with_columns(y=None, p=-5.0)], how="vertical_relaxed")
    result = judged(more, {"min_label_coverage": 0.9}, task="regression", gates=[gate])
    found = row(result, "msle")
    assert found["low"] < found["value"] == approx(mean_squared_log_error(rows["y"], rows["p"]))
    assert [each["status"] for each in result["gates"]] == ["pass"] * 3


def test_an_analysis_added_as_the_page_says(monkeypatch, shrink):
    monkeypatch.setattr("evalsteps.pipeline.planner.ANALYSES", [example("certainty_for")])
    shrink()
    rows = binary(1000, digits=0)
    wrong = rows.filter(pl.col("p") == 1 - pl.col("y")).height
    assert wrong and notes(judged(rows))["certain_and_wrong"].startswith(f"{wrong} rows")


def test_a_source_added_as_the_page_says(monkeypatch):
    monkeypatch.setattr("evalsteps.sources.formats.FORMATS", [*formats.FORMATS, example("AVRO")])
    cells(tp=30, fn=10).write_avro("rows.avro")
    assert row(judged("rows.avro"), "recall")["value"] == 0.75


def test_every_config_key_is_documented():
    models = [
        each
        for each in [*vars(sections).values(), *vars(auditing).values()]
        if isinstance(each, type) and issubclass(each, BaseModel)
    ]
    keys = {field.alias or name for model in models for name, field in model.model_fields.items()}
    assert keys - set(re.findall(r"`\[*(\w+)\]*`", PAGES["config.md"].read_text())) == set()


def test_the_readme_leads_to_every_page():
    assert set(re.findall(r"\(docs/([\w-]+\.md)", PAGES["README.md"].read_text())) == PAGES.keys() - {"README.md"}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^#)]*)#?([^)]*)\)", PAGES[page].read_text()):
        target = PAGES[page].parent / path if path else PAGES[page]
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


@pytest.mark.slow
@pytest.mark.xdist_group("prefect")
def test_the_training_flow_publishes_only_past_its_gate(prefect):
    example = str(ROOT / "examples" / "training_flow.py")
    output_of(sys.executable, "-c", f"import runpy; runpy.run_path({example!r})['training'](0.99)", code=1)
    assert "99" in prefect.ask("/artifacts/churn-training/latest")["data"]
    assert not Path("model.pickle").exists()
    output_of(sys.executable, example)
    shipped = pickle.loads(Path("model.pickle").read_bytes())
    assert type(shipped["model"]).__name__ == "HistGradientBoostingClassifier" and 0 < shipped["threshold"] < 0.5


def test_the_github_gate_fails_and_leaves_its_summary(monkeypatch):
    steps = yaml.safe_load((ROOT / "examples" / "github-actions.yml").read_text())["jobs"]["gate"]["steps"]
    commands = {step["name"]: step["run"] for step in steps if "run" in step}
    Path("gate.toml").write_text(Path("retention.toml").read_text().replace("min = 0.05", "min = 0.5"))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "job.md")
    output_of("bash", "-ec", commands["Gate"], code=1)
    output_of("bash", "-ec", commands["Summary"])
    assert "retention: failed" in Path("job.md").read_text()


@pytest.mark.slow
def test_the_speed_benchmark_runs():
    wanted = ["evalsteps", "csv", "campaign", "1000 slices", "10x text ids"]
    script = ROOT / "benchmarks" / "speed.py"
    table = output_of(sys.executable, script, "data", "--rows", "4000", "--repeats", "1", "--only", *wanted)
    assert all(f"| {name} |" in table for name in wanted)


def test_the_benchmark_of_scaling_writes_partitions_that_are_pruned(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    scaling = runpy.run_path(str(ROOT / "benchmarks" / "scaling.py"))
    Path("check.toml").write_text(scaling["partitions"](9, 2, Path()))
    assert len(evaluate("check.toml", as_of=scaling["DAY"]).inputs) == 7


@pytest.mark.slow
def test_the_benchmark_of_limits_runs():
    table = output_of(sys.executable, ROOT / "benchmarks" / "limits.py", "data", "stray_cell.xlsx", "far_date.csv")
    assert table.count("| pass") == 2


def test_the_benchmark_of_many_audits_writes_histories_that_pass(command):
    prepare = runpy.run_path(str(ROOT / "benchmarks" / "many_audits.py"))["prepare"]
    prepare(SimpleNamespace(audits=2, runs=3, slices=2))
    assert "3 audits passed" in command("status", "audit-0.toml", "audit-1.toml", "previous.toml").out


@pytest.mark.slow
def test_the_benchmark_of_doubts_finds_each_fault_and_no_other(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["doubts.py", "--runs", "2", "--rows", "2000"])
    runpy.run_path(str(ROOT / "benchmarks/doubts.py"), run_name="__main__")
    _, *cases = capsys.readouterr().out.splitlines()
    assert cases and all(case.endswith("0 false,   1 found") for case in cases)


@pytest.mark.slow
def test_the_benchmark_of_estimates_runs():
    table = output_of(sys.executable, ROOT / "benchmarks" / "estimates.py", "coverage", "1")
    assert "| roc_auc |" in table and "Refuted" in table
