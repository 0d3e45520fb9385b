"""Checks files that are small or odd, and could take any amount of memory or time: limits.py FOLDER [NAME...]

Each check is killed once it passes 1 GB or a minute. For Linux.
"""

import gzip
import json
import os
import subprocess
import sys
import time
from pathlib import Path

MOST_GB, MOST_SECONDS = 1, 60
CONFIG = '[model]\nscore = "p"\n\n[data]\nlabel = "y"\n'
START = b"y,p,note\n0,0.1,a\n1,0.9,"
MIB = 1 << 20


def unused_keys(path):
    with path.open("w") as file:
        for at in range(100_000):
            unused = {f"feature_{key}": (at * key) % 997 / 10 for key in range(200)}
            print(json.dumps({"y": at % 2, "p": at % 100 / 100} | unused), file=file)


def long_line(path):
    with gzip.open(path, "wb", compresslevel=1) as file:
        file.writelines([START, *[b"x" * MIB] * 1024])


def commas(path):
    import zstandard

    with zstandard.open(path, "wb") as file:
        for block in [START, *[b"," * MIB] * 300]:
            file.write(block)


def stray_cell(path):
    import xlsxwriter

    with xlsxwriter.Workbook(path) as book:
        table = book.add_worksheet()
        for at, row in enumerate([("y", "p"), (0, 0.1), (1, 0.9)]):
            table.write_row(at, 0, row)
        book.add_worksheet().write("AX1048576", "x")


def far_date(path):
    days = [*(f"2026-01-{at % 28 + 1:02}" for at in range(40)), "9999-12-31"]
    path.write_text("y,p,day\n" + "".join(f"{at % 2},0.5,{day}\n" for at, day in enumerate(days)))


CASES = {
    "unused_keys.jsonl": unused_keys,
    "long_line.csv.gz": long_line,
    "commas.csv.zst": commas,
    "stray_cell.xlsx": stray_cell,
    "far_date.csv": far_date,
    "long_cell.csv": lambda path: path.write_bytes(START + b"x" * 33 * MIB),
    "long_quoted_cell.csv": lambda path: path.write_bytes(b"Title\n" + START + b'"%b"' % (b"x\n" * 17 * MIB)),
}


def peak_gb(process):
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return max((int(line.split()[1]) / 1e6 for line in lines if line.startswith("VmHWM")), default=0)


def check(path):
    """Seconds, GB, and the last line that it printed."""
    config = path.with_name("limits.toml")
    config.write_text(CONFIG + ('time = "day"\nperiod = "1d"\n' if path.name == "far_date.csv" else ""))
    command = [sys.executable, "-m", "evalsteps", "check", config, "--json", "--data", path]
    started, gb = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            gb = max(gb, peak_gb(process))
            if gb > MOST_GB or time.perf_counter() - started > MOST_SECONDS:
                process.kill()
            time.sleep(0.02)
        said = process.stderr.read().strip().rpartition(os.linesep)[2]
    return time.perf_counter() - started, gb, "killed" if process.returncode < 0 else said


def main(folder, names):
    folder.mkdir(parents=True, exist_ok=True)
    print("| File | Seconds | GB | Outcome |\n|---|--:|--:|---|")
    for name in names or CASES:
        if not (folder / name).exists():
            CASES[name](folder / name)
        seconds, gb, said = check(folder / name)
        print(f"| {name} | {seconds:.1f} | {gb:.2f} | {said} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2:])
