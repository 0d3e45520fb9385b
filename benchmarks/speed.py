"""Times whole processes side by side: speed.py FOLDER [--rows N] [--repeats N] [--only NAME...] [--small CONFIG]

The data is generated into FOLDER once. At the default size it takes about 8 GB there.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from multiprocessing import get_context
from pathlib import Path

HERE = Path(__file__).parent
WORKLOAD = (HERE / "churn.toml").read_text()
CAMPAIGN = '[campaign]\nvalue = "annual_fee"\noffer = "0.2 * annual_fee"\nacceptance = 0.6\nbudget = {budget}\n\n'


def generate(folder, rows):
    import polars as pl
    from make_churn import make

    from evalsteps.cli.demo import write_demo

    write_demo(folder / "small")
    if (folder / "done").exists():
        return
    frame = make(rows)
    frame.write_parquet(folder / "churn.parquet")
    frame.write_csv(folder / "churn.csv")
    store = pl.format("s{}", pl.col("customer_id") % 997)
    frame.with_columns(region=store).write_parquet(folder / "slices.parquet")
    (folder / "parts").mkdir(exist_ok=True)
    for part in range(10):
        make(rows, part, part * rows).write_parquet(folder / "parts" / f"{part}.parquet")
    parts = pl.scan_parquet(folder / "parts")
    parts.sink_parquet(folder / "large.parquet")
    parts.with_columns(customer_id=pl.format("customer-{}", "customer_id")).sink_parquet(folder / "text_ids.parquet")
    (folder / "done").touch()


def commands(folder, rows, small):
    def check(name, data="churn.parquet", config=WORKLOAD):
        (path := folder / f"{name.replace(' ', '_')}.toml").write_text(config)
        return name, [sys.executable, "-m", "evalsteps", "check", path, "--json", "--data", folder / data]

    def python(name, code):
        return name, [sys.executable, "-c", code, folder]

    costs = WORKLOAD[WORKLOAD.index("[costs]") : WORKLOAD.index("[[baselines]]")]
    review = WORKLOAD.replace(costs, CAMPAIGN.format(budget=5 * rows)).replace(
        "threshold = 0.2", 'policy = "expected_cost"'
    )
    plain = [sys.executable, "-m", "evalsteps", "check", small or folder / "small" / "retention.toml"]
    return dict(
        [
            python("read", "import polars, sys; polars.read_parquet(sys.argv[1] + '/churn.parquet')"),
            check("evalsteps"),
            ("tuned script", [sys.executable, HERE / "tuned_script.py", folder / "churn.parquet"]),
            ("sklearn script", [sys.executable, HERE / "sklearn_script.py", folder / "churn.parquet"]),
            python("read csv", "import polars, sys; polars.read_csv(sys.argv[1] + '/churn.csv')"),
            check("csv", "churn.csv"),
            check("1000 slices", "slices.parquet"),
            check("campaign", config=review),
            check("10x one file", "large.parquet"),
            check("10x ten files", "parts"),
            check("10x text ids", "text_ids.parquet"),
            python("import", "import polars, pandera.polars"),
            ("small", plain),
            ("small with reports", [*plain, "--out", folder / "out"]),
        ]
    )


def measure(command):
    """Seconds, and the most resident memory in GB."""
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    said = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1) or b"Traceback" in said:
        sys.exit(said.decode())
    return time.perf_counter() - started, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--small", help="a config on a small file; default: the demo's")
    options = parser.parse_args()
    folder = options.folder.absolute() / str(options.rows)
    folder.mkdir(parents=True, exist_ok=True)
    # In a process of its own: a child's peak memory starts from its parent's.
    maker = get_context("spawn").Process(target=generate, args=(folder, options.rows))
    maker.start()
    maker.join()
    wanted = {n: c for n, c in commands(folder, options.rows, options.small).items() if n in (options.only or [n])}
    # Round by round, so that a busy minute slows every entry alike.
    rounds = [{name: measure(command) for name, command in wanted.items()} for _ in range(options.repeats)]
    print("| Process | Seconds (median) | Least to most | GB |\n|---|--:|--:|--:|")
    for name in wanted:
        seconds, memory = zip(*(each[name] for each in rounds), strict=True)
        spread = f"{min(seconds):.1f} to {max(seconds):.1f}"
        print(f"| {name} | {statistics.median(seconds):.1f} | {spread} | {max(memory):.2f} |")


if __name__ == "__main__":
    main()
