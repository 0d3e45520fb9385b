import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import evalsteps
from evalsteps import Result, evaluate
from evalsteps.reports.files import write_reports

from helpers import ROOT, cells, write_audit

SOURCES = [
    file.relative_to(ROOT).as_posix()
    for folder in ("evalsteps", "flows", "schemas")
    for file in (ROOT / folder).rglob("*.py")
    if file.resolve() == file
]
PUBLIC = {
    "evalsteps": "Config ConfigError EvalstepsError GateFailed InvalidData Result RunError __version__ backtest "
    "evaluate",
    "evalsteps.flows": "audit quality_gate",
    "evalsteps.schemas": "Example Problem binary_schema find_problems multiclass_schema regression_schema",
}


@pytest.mark.slow
def test_a_wheel_works_beside_a_users_own_flows_and_schemas(tmp_path):
    unwanted = shutil.ignore_patterns(".*", "*.egg-info", "__pycache__", "build", "tests")
    shutil.copytree(ROOT, "clone", symlinks=True, ignore=unwanted)
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--target", "site", "./clone"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    for name in ("flows", "schemas"):
        Path(name).mkdir()
        Path(name, "__init__.py").write_text("raise SystemExit('that is the folder of the user')")
    write_audit(tmp_path, cells(tp=20, tn=20))
    program = f"""
import importlib, sys
sys.path.insert(0, "site")
for name, public in {PUBLIC}.items():
    module = importlib.import_module(name)
    assert module.__file__.startswith({str(tmp_path)!r}) and module.__all__ == public.split(), name
    assert all(hasattr(module, each) for each in module.__all__)
from evalsteps.cli import main
main()
"""
    subprocess.run([sys.executable, "-c", program, "check", "audit.toml", "--out", "out"], check=True)
    assert "<svg" in Path("out/report.html").read_text()
    installed = {file.relative_to("site/evalsteps").as_posix() for file in Path("site/evalsteps").rglob("*.py")}
    assert installed == {file.removeprefix("evalsteps/") for file in SOURCES}


@pytest.mark.parametrize("number", range(1, evalsteps.result.FORMAT + 1))
def test_what_a_release_stored_still_opens(number, command, tmp_path):
    """The stored run found 80 of 100 positives."""
    shutil.copytree(Path(__file__).parent / "stored" / f"format-{number}", "history/weekly")
    gate = {"metric": "recall", "versus": "previous", "worse_by_at_most": 0.05}
    config = write_audit(tmp_path, cells(tp=70, fn=30), name="weekly", history={"path": "history"}, gates=[gate])
    assert evaluate(config).to_dict()["gates"][0]["value"] == pytest.approx(-0.1)
    (entry,) = json.loads(command("history", config, "--json").out)
    assert (entry["status"], entry["rows"], entry["metrics"]["recall"]["value"]) == ("pass", 200, 0.8)
    stored = json.loads(Path(entry["location"], "result.json").read_text())
    assert b"The model adds 200" in write_reports(Result(stored), None)["report.html"]
