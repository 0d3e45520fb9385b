"""Times whole processes side by side: speed.py FOLDER [--rows N] [--repeats N] [--only NAME...]

The data that the chosen cases need is generated into FOLDER once. For all, at the default size, it is about 11 GB.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent
WORKLOAD = (HERE / "churn.toml").read_text()
CAMPAIGN = '[campaign]\nvalue = "annual_fee"\noffer = "0.2 * annual_fee"\nacceptance = 0.6\nbudget = {budget}\n\n'
JOIN_AND_DRIFT = """
[[gates]]
metric = "psi[*]"
max = 0.1

[labels]
path = "{labels}"

[reference]
path = "reference.parquet"

[drift]
columns = ["score", "champion", "logins", "annual_fee", "tier", "region"]
"""
CLASSES = """
name = "classes"
task = "multiclass"
data = {path = "classes.parquet", id = "id", label = "label", slices = ["region"]}
gates = [{metric = "roc_auc_macro", min = 0.7}]

[model.scores]
""" + "".join(f'c{at} = "c{at}"\n' for at in range(100))


def commands(folder, rows, small, earlier):
    """By name: the command, and the data that it needs."""

    def check(name, data="churn.parquet", config=WORKLOAD, beside=(), python=sys.executable):
        (path := folder / f"{name.replace(' ', '_')}.toml").write_text(config)
        return name, (
            [python, "-P", "-m", "evalsteps", "check", path, "--json", "--data", folder / data],
            [data, *beside],
        )

    def python(name, *arguments, data=None):
        return name, ([sys.executable, *arguments, *([folder / data] if data else [])], [data] if data else [])

    def joined(name, size):
        labels = f"{size}_labels.parquet"
        config = WORKLOAD + JOIN_AND_DRIFT.format(labels=labels)
        return check(name, f"{size}_scores.parquet", config, beside=[labels, "reference.parquet"])

    costs = WORKLOAD[WORKLOAD.index("[costs]") : WORKLOAD.index("[[baselines]]")]
    review = WORKLOAD.replace(costs, CAMPAIGN.format(budget=5 * rows)).replace(
        "threshold = 0.2", 'policy = "expected_cost"'
    )
    plain = [sys.executable, "-m", "evalsteps", "check", small or folder / "small" / "retention.toml"]
    return dict(
        [
            python("read", "-c", "import polars, sys; polars.read_parquet(sys.argv[1])", data="churn.parquet"),
            check("evalsteps"),
            *([check("earlier release", python=earlier)] if earlier else []),
            python("tuned script", HERE / "tuned_script.py", data="churn.parquet"),
            python("sklearn script", HERE / "sklearn_script.py", data="churn.parquet"),
            python("read csv", "-c", "import polars, sys; polars.read_csv(sys.argv[1])", data="churn.csv"),
            check("csv", "churn.csv"),
            check("1000 slices", "slices.parquet"),
            check("campaign", config=review),
            check("100 classes", "classes.parquet", CLASSES),
            joined("join and drift", "1x"),
            check("10x one file", "large.parquet"),
            check("10x ten files", "parts"),
            check("10x text ids", "text_ids.parquet"),
            joined("10x join and drift", "10x"),
            python("import", "-c", "import polars, pandera.polars"),
            ("small", (plain, ["small"])),
            ("small with reports", ([*plain, "--out", folder / "out"], ["small"])),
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
    parser.add_argument("--earlier", help="the python of an environment with another release, to compare with")
    options = parser.parse_args()
    folder = options.folder.absolute() / str(options.rows)
    folder.mkdir(parents=True, exist_ok=True)
    known = commands(folder, options.rows, options.small, options.earlier)
    if unknown := set(options.only or ()) - set(known):
        parser.error(f"no case is named {', '.join(unknown)}; there are {', '.join(known)}")
    wanted = {name: known[name][0] for name in options.only or known}
    data = [each for name in wanted for each in known[name][1]]
    # In a process of its own: a child's peak memory starts from its parent's.
    subprocess.run([sys.executable, HERE / "speed_data.py", folder, str(options.rows), *data], check=True)
    # Round by round, so that a busy minute slows every entry alike.
    rounds = [{name: measure(command) for name, command in wanted.items()} for _ in range(options.repeats)]
    print("| Process | Seconds (median) | Least to most | GB |\n|---|--:|--:|--:|")
    for name in wanted:
        seconds, memory = zip(*(each[name] for each in rounds), strict=True)
        spread = f"{min(seconds):.1f} to {max(seconds):.1f}"
        print(f"| {name} | {statistics.median(seconds):.1f} | {spread} | {max(memory):.2f} |")


if __name__ == "__main__":
    main()
