import os
import resource

from evalsteps.support.spill import MEMORY_BYTES, Spill

from helpers import binary, process, write_audit


def test_a_full_disk_exits_4_and_leaves_nothing(tmp_path):
    binary(50_000).write_csv(tmp_path / "a.csv.gz", compression="gzip")
    (scratch := tmp_path / "scratch").mkdir()
    done = process(
        "check",
        write_audit(tmp_path, None, {"path": "a.csv.gz"}),
        env={"TMPDIR": str(scratch), "PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )
    assert done.returncode == 4
    assert "The disk is full" in done.stderr
    assert os.listdir(scratch) == []


def test_a_day_shares_the_runs_allowance_and_gives_it_back():
    half = MEMORY_BYTES // 2
    with Spill() as run:
        assert run.fits(half)
        for _ in range(2):
            with Spill(within=run) as day:
                assert day.fits(half) and not day.fits(1) and not run.fits(1)
