import json
import os
import pty
import subprocess
import sys
import tomllib
from pathlib import Path

import polars as pl
import pytest

import evalsteps
from evalsteps import GateFailed, InvalidData, evaluate

from helpers import EVALSTEPS, binary, cells, judged, multiclass, process, regression, settings, write_audit

GATES = [{"metric": "recall", "min": 0.7}]
GOOD, BAD = cells(tp=90, fn=10, tn=100), cells(tp=50, fn=50, tn=100)
INVALID = GOOD.with_columns(p=7.0)
FILES = ["junit.xml", "report.html", "result.json", "summary.md"]
SMALL_DISK = """
import resource, evalsteps.cli, evalsteps.support.spill
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
evalsteps.support.spill.MEMORY_BYTES = 0
evalsteps.cli.main()
"""


@pytest.mark.parametrize(("rows", "code", "status"), [(GOOD, 0, "pass"), (BAD, 1, "fail"), (INVALID, 3, "invalid")])
def test_exit_code_json_and_files(rows, code, status, command, tmp_path):
    config = write_audit(tmp_path, rows, gates=GATES)
    assert command("check", config).code == code
    assert sorted(os.listdir()) == ["audit.toml", "data.csv"]
    done = command("check", config, "--json", "--out", "out")
    assert (done.code, json.loads(done.out, parse_constant=pytest.fail)["status"]) == (code, status)
    assert sorted(os.listdir("out")) == FILES
    assert Path("out/result.json").read_text() == done.out


def test_a_warning_exits_0(command, tmp_path):
    done = command("check", write_audit(tmp_path, BAD, gates=[GATES[0] | {"severity": "warn"}]))
    assert done.code == 0
    assert done.out.startswith("PASSED WITH WARNINGS")


@pytest.mark.parametrize(
    "arguments",
    [
        ["chekc"],
        ["check"],
        ["check", "none.toml"],
        ["check", "."],
        ["check", "audit.toml", "--data", ""],
        ["check", "audit.toml", "--as-of", "yesterday"],
    ],
)
def test_a_wrong_command_exits_2_without_a_traceback(arguments, command, tmp_path):
    write_audit(tmp_path, GOOD)
    done = command(*arguments)
    assert (done.code, done.out) == (2, "")
    assert "Error" in done.err and "Traceback" not in done.err


def test_a_stale_pass_does_not_survive_a_broken_config(command, tmp_path):
    config = write_audit(tmp_path, GOOD, gates=GATES)
    command("check", config, "--out", "out")
    Path("out/mine.txt").touch()
    config.write_text("[data")
    assert command("check", config, "--out", "out").code == 2
    assert os.listdir("out") == ["mine.txt"]


@pytest.mark.parametrize("mistake", [["--out", "out", "--as-of", "1/2/2026"], ["--jsno", "--out=out"]])
def test_a_stale_pass_does_not_survive_a_wrong_command(mistake, command, tmp_path):
    command("check", config := write_audit(tmp_path, GOOD), "--out", "out")
    assert (command("check", config, *mistake).code, os.listdir("out")) == (2, [])


def test_output_that_cannot_be_written_exits_4(command, tmp_path):
    done = command("check", write_audit(tmp_path, BAD, gates=GATES), "--out", "data.csv/out")
    assert done.code == 4
    assert "cannot write to data.csv/out" in done.err


def test_a_bug_exits_4_and_never_1(command, tmp_path, monkeypatch):
    monkeypatch.setattr("evalsteps.pipeline.judged_window.judge", None)
    done = command("check", write_audit(tmp_path, BAD, gates=GATES), "--json")
    assert (done.code, json.loads(done.out)["status"]) == (4, "error")


def test_a_full_disk_exits_4_with_the_cause_and_leaves_no_file(tmp_path):
    config = write_audit(tmp_path, binary(5000))
    (spills := tmp_path / "spills").mkdir()
    arguments = [sys.executable, "-B", "-c", SMALL_DISK, "check", config]
    done = subprocess.run(arguments, capture_output=True, text=True, env=os.environ | {"TMPDIR": str(spills)})
    assert done.returncode == 4
    assert "The disk is full" in done.stderr and str(spills) in done.stderr
    assert os.listdir(spills) == []


def test_the_config_has_its_own_folder_and_data_has_the_working_one(command, tmp_path):
    (folder := tmp_path / "elsewhere").mkdir()
    config = write_audit(folder, GOOD, gates=GATES)
    BAD.write_csv("data.csv")
    assert (command("check", config).code, command("check", config, "--data", "data.csv").code) == (0, 1)


def test_check_imports_neither_prefect_nor_the_chart_library(tmp_path):
    done = process("check", write_audit(tmp_path, GOOD), env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "polars" in imported
    assert not imported & {"prefect", "dask", "vl_convert", "jinja2", "apprise"}


def test_a_progress_bar_shows_on_a_terminal_only():
    program = "import evalsteps.support.workers as w; w.PATIENCE_SECONDS = 0; "
    program += "list(w.Threads().map(abs, [1, 2], 'Busy'))"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stderr == b""
    ours, theirs = pty.openpty()
    subprocess.run([sys.executable, "-c", program], stderr=theirs, env=os.environ | {"TERM": "xterm"}, check=True)
    os.close(theirs)
    assert b"Busy" in os.read(ours, 10_000)
    os.close(ours)


def test_a_closed_pipe_leaves_the_verdict(tmp_path):
    with subprocess.Popen([*EVALSTEPS, "check", write_audit(tmp_path, GOOD)], stdout=subprocess.PIPE) as running:
        running.stdout.close()
    assert running.returncode == 0


def test_version_and_metrics(command):
    assert command("--version").out == f"evalsteps {evalsteps.__version__}\n"
    lines = {tuple(line.split()[:2]) for line in command("metrics").out.splitlines()}
    assert {("roc_auc", "higher"), ("log_loss", "lower"), ("rows", "neither"), ("r2", "higher")} <= lines


@pytest.mark.parametrize(
    ("frame", "guesses"),
    [
        (
            binary().select(pl.col("y").replace_strict({0: "No", 1: "Yes"}).alias("Churn"), "id", "tier", score="p"),
            {"task": "binary", "label": "Churn", "positive": "Yes", "id": ["id"], "score": "score"},
        ),
        (binary().select(**{'the "truth"': "y", "prob\\1": "p"}), {"label": 'the "truth"', "score": "prob\\1"}),
        (multiclass().select("p_cat", "p_dog", "p_owl", label="y"), {"task": "multiclass", "label": "label"}),
        (regression().select(actual="y", predicted="p"), {"task": "regression", "prediction": "predicted"}),
    ],
)
def test_init_prints_a_config_that_runs(frame, guesses, command):
    frame.write_csv("rows.csv")
    printed = command("init", "rows.csv").out
    Path("audit.toml").write_text(printed)
    done = command("check", "audit.toml", "--json")
    config = json.loads(done.out)["config"]
    assert done.code == 0
    assert {key: (config | config["data"] | config["model"]).get(key) for key in guesses} == guesses
    assert "guess" in printed.lower()


@pytest.mark.parametrize("separator", [";", "\t"])
def test_init_reads_decimal_commas_and_its_gate_fails_a_constant(separator, command):
    frame = binary().select("id", "fee", label="y", score="p")
    frame.write_csv("rows.csv", separator=separator, decimal_comma=True)
    Path("audit.toml").write_text(command("init", "rows.csv").out)
    frame.with_columns(score=0.5).write_csv("constant.csv")
    assert (command("check", "audit.toml").code, command("check", "audit.toml", "--data", "constant.csv").code) == (
        0,
        1,
    )


@pytest.mark.parametrize(
    ("outputs", "guesses"),
    [
        ({"score": "p"}, {"task": "binary", "score": "score"}),
        ({"score": "p", "age": pl.col("id") % 60}, {"task": "binary", "score": "score"}),
        ({"decision": pl.when(pl.col("p") > 0.5).then(pl.lit("Yes")).otherwise(pl.lit("No"))}, {"positive": "Yes"}),
        ({"decision": (pl.col("p") > 0.5).cast(int), "sex": pl.format("s{}", pl.col("id") % 2)}, {"task": "binary"}),
        (
            {"decision": pl.format("d{}", pl.col("id") % 2), "sex": pl.format("s{}", pl.col("id") % 2)},
            {"task": "binary"},
        ),
        ({"prediction": pl.format("c{}", pl.col("id") % 4)}, {"task": "multiclass"}),
        ({"forecast": pl.col("p") * 1000.5}, {"task": "regression"}),
    ],
)
def test_init_on_a_file_without_a_label(outputs, guesses, command):
    binary(2000).select("id", "tier", **outputs).write_csv("rows.csv")
    printed = tomllib.loads(command("init", "rows.csv").out)
    (question,) = printed.pop("TODO")
    assert "no label was found" in question
    result = evaluate(printed).to_dict()
    config = result["config"]
    assert "label" not in config["data"] and [each["status"] for each in result["gates"]] == ["pass"]
    assert {key: (config | config["data"] | config["model"]).get(key) for key in guesses} == guesses


def test_init_finds_a_champion_and_costs_and_offers_a_campaign(command):
    rows = binary().rename({"old": "last_model"}).with_columns(pl.col("fee").alias("cost FN"), C_FP=pl.lit(5))
    rows.write_csv("rows.csv")
    printed = command("init", "rows.csv").out
    config = tomllib.loads(printed)
    assert (config["champion"], config["costs"]) == ({"score": "last_model"}, {"fp": "C_FP", "fn": "col('cost FN')"})
    offered = printed[printed.index("# [campaign]") :].split("\n\n")[0]
    campaign = tomllib.loads("\n".join(line.removeprefix("# ") for line in offered.splitlines()))["campaign"]
    assert campaign["value"] == "fee" and judged(rows, campaign=campaign)["status"] == "pass"


def test_init_without_a_file(command):
    done = command("init", "none.csv")
    assert (done.code, done.out) == (3, "")


def test_a_result_from_python():
    passed, failed, invalid = (evaluate(settings(gates=GATES), rows) for rows in (GOOD, BAD, INVALID))
    assert [each.passed for each in (passed, failed, invalid)] == [True, False, False]
    assert passed.metrics.filter(metric="recall", model="model", slice="")["value"].item() == 0.9
    assert invalid.metrics.is_empty()
    passed.raise_for_status()
    for result, error in ((failed, GateFailed), (invalid, InvalidData)):
        with pytest.raises(error) as caught:
            result.raise_for_status()
        assert caught.value.result is result
    with pytest.raises(TypeError, match="passed"):
        bool(failed)
