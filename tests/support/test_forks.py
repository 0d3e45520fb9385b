import subprocess
import sys

import pytest

SCRIPT = """
import multiprocessing, os, sys
import polars as pl

CONFIG = {"data": {"label": "y", "timezone": "Europe/Berlin", "time": "at"}, "model": {"score": "p"}}

def work():
    import evalsteps
    try:
        print(evalsteps.evaluate(CONFIG, "a.csv").status, flush=True)
    except evalsteps.RunError as error:
        print(error.code, "spawn" in str(error), flush=True)

if __name__ == "__main__":
    before, method = sys.argv[1:]
    if before == "polars":
        pl.DataFrame({"a": [1, 2]}).select(pl.col("a") + 1)
    elif before == "config":
        from evalsteps.config import read_config
        read_config(CONFIG)
    if method != "os":
        child = multiprocessing.get_context(method).Process(target=work)
        child.start()
        child.join()
    elif os.fork():
        os.wait()
    else:
        work()
        os._exit(0)
"""


@pytest.mark.parametrize(
    ("before", "method", "says"),
    [
        ("polars", "fork", "forked_process True"),
        pytest.param(
            "polars", "os", "forked_process True", marks=pytest.mark.skipif(sys.platform != "linux", reason="Linux")
        ),
        ("config", "fork", "pass"),
        ("polars", "spawn", "pass"),
    ],
)
@pytest.mark.slow
def test_a_worker_process_never_hangs(before, method, says, tmp_path):
    (tmp_path / "a.csv").write_text("y,p,at\n1,0.9,2026-01-01\n0,0.1,2026-01-01\n")
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, "script.py", before, method], capture_output=True, text=True, timeout=120)
    assert done.stdout.strip() == says, done.stderr
