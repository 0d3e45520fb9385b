"""The commands and their options. Each imports what it needs when it runs, so that --help is quick."""

import datetime
import json
import math
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from evalsteps.cli import quick_imports
from evalsteps.support.errors import EXIT_CODES
from evalsteps.version import VERSION

_PATH = click.Path(path_type=Path)
_CONFIG = click.argument("config", type=_PATH)
_CONFIGS = click.argument("configs", type=_PATH, nargs=-1, required=True, metavar="CONFIG...")
_DATA = click.option(
    "--data", metavar="PATH", help="Read this file, folder, glob or bucket URL instead of the config's source."
)
_day_option = partial(
    click.option,
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="DATE",
    callback=lambda context, option, value: value.date() if value else None,
)
_AS_OF = _day_option("--as-of", help="The day that windows end with, as YYYY-MM-DD. Default: today.")


def _verdict_options(command: Callable[..., int]) -> Any:
    out = click.option(
        "--out", type=_PATH, metavar="DIR", help="Write result.json, report.html, summary.md and junit.xml here."
    )
    as_json = click.option("--json", "as_json", is_flag=True, help="Print result.json, and nothing else.")
    verbose = click.option("--verbose", "-v", is_flag=True, help="Also print the tables, and every gate and note.")
    for decorate in reversed([_CONFIG, _DATA, out, _AS_OF, as_json, verbose]):
        command = decorate(command)
    return command


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="evalsteps", message="%(prog)s %(version)s")
def commands() -> None:
    """Judge a model's predictions by what its decisions cost.

    \b
    Exit codes:
      0  passed, perhaps with warnings
      1  a gate is breached
      2  the command or the config is wrong
      3  the data is invalid
      4  the run could not be done
    """


@commands.command()
@_verdict_options
def run(config: Path, **options: Any) -> int:
    """Evaluate in a Prefect flow, record the run, and alert."""
    from evalsteps.cli import verdicts

    return verdicts.run(config, **options)


@commands.command()
@_verdict_options
def check(config: Path, **options: Any) -> int:
    """The same verdict without Prefect, a history entry or alerts."""
    from evalsteps.cli import verdicts

    return verdicts.check(config, **options)


@commands.command()
@_CONFIGS
@click.option(
    "--port", type=click.IntRange(1, 65535), help="For the local server. Default: 4200, or else any free one."
)
def serve(configs: tuple[Path, ...], port: int | None) -> None:
    """Run each config on its schedule."""
    with quick_imports():
        from evalsteps.cli.status import note_bases
        from evalsteps.flows.serving import serve_configs
        from evalsteps.history.bases import bases_among

    bases = bases_among(configs)
    note_bases(bases)
    serve_configs([path for path in configs if path not in bases], port)


@commands.command()
@_CONFIG
@_DATA
@click.option("--out", type=_PATH, metavar="FILE", required=True, help="A .csv, .parquet or .xlsx file.")
@_AS_OF
@click.option(
    "--holdout",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="SHARE",
    help="Mark this share of the list, such as 0.1, as a random control group.",
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**64 - 1),
    metavar="N",
    help="For the holdout. Default: 0. Take a new one for each campaign.",
)
@click.option("--control-out", type=_PATH, metavar="FILE", help="Write the control group here, and not to --out.")
@click.option("--rivals", is_flag=True, help="Also list whom the champion and the rules target, for the trial.")
@click.option("--exclude", multiple=True, metavar="FILE", help="Ids whose places go to the next best. Repeatable.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="A column to copy into the list. Repeatable.")
def targets(
    config: Path, data: str | None, as_of: datetime.date | None, holdout: float | None, seed: int | None, **options: Any
) -> int:
    """List the customers to treat, best first. Needs no labels."""
    with quick_imports():
        from evalsteps.campaigns.holdout import Holdout
        from evalsteps.cli.target_list import list_targets
        from evalsteps.pipeline.targets import ListOptions

    given = {"--seed": seed is not None, "--control-out": options["control_out"], "--rivals": options["rivals"]}
    if holdout is None and (option := next(filter(given.get, given), None)):
        raise click.UsageError(f"{option} needs --holdout")
    if holdout is not None and math.isnan(holdout):
        raise click.UsageError("--holdout must be a share between 0 and 1")
    return list_targets(
        config, data, as_of, ListOptions(holdout=Holdout(holdout, seed or 0) if holdout else None, **options)
    )


@commands.command()
@_CONFIG
@click.option("--json", "as_json", is_flag=True, help="Print a list, oldest first.")
@click.option(
    "--last", type=click.IntRange(1), metavar="N", help="Only the latest N runs. Default: 30, or with --json all."
)
@click.option("--out", type=_PATH, metavar="FILE", help="Instead write all runs' figures to a .csv or a .parquet file.")
def history(config: Path, as_json: bool, last: int | None, out: Path | None) -> None:
    """Show past runs."""
    from evalsteps.cli.listings import show_history

    if out and (as_json or out.suffix.lower() not in (".csv", ".parquet")):
        raise click.UsageError("--out must end in .csv or .parquet, and does not go with --json")
    show_history(config, as_json, last, out)


@commands.command()
@_CONFIG
@_day_option("--from", "first", required=True, help="The first as-of day, as YYYY-MM-DD.")
@_day_option("--to", "last", help="The last one. Default: today.")
@click.option("--every", default="1w", metavar="SPAN", help="From run to run, in d, w, mo, q or y. Default: 1w.")
@click.option("--json", "as_json", is_flag=True, help="Print backtest.json, and nothing else.")
@click.option("--out", type=_PATH, metavar="DIR", help="Write backtest.json and backtest.html here.")
def backtest(
    config: Path, first: datetime.date, last: datetime.date | None, every: str, as_json: bool, out: Path | None
) -> None:
    """Replay an audit over its past, and offer limits that would stay quiet."""
    with quick_imports():
        from evalsteps.cli.backtests import show_backtest

    show_backtest(config, first, last, every, as_json, out)


@commands.command()
@_CONFIGS
@click.option("--json", "as_json", is_flag=True, help="Print a list, worst first.")
@click.option("--out", type=_PATH, metavar="FILE", help="Also write the overview as one HTML page.")
@click.option("--prometheus", is_flag=True, help="Print figures in Prometheus' text format.")
def status(configs: tuple[Path, ...], as_json: bool, out: Path | None, prometheus: bool) -> int:
    """Show each audit's latest verdict, worst first.

    Exits 4 if one is overdue, never ran or could not run, and otherwise as the worst latest run did.
    """
    with quick_imports():
        from evalsteps.cli.status import show_status

    if as_json and prometheus:
        raise click.UsageError("give --json or --prometheus, not both")
    return show_status(configs, as_json, out, prometheus)


@commands.command()
@click.argument("data")
def init(data: str) -> int:
    """Print a commented config that runs on a file."""
    with quick_imports():
        from evalsteps.cli.init.starter import starter_config
    from evalsteps.support.bad_data import BadData
    from evalsteps.support.words import one_line

    try:
        starter = starter_config(data)
    except BadData as error:
        click.echo("\n".join(f"Error: {one_line(problem.message)}" for problem in error.problems), err=True)
        return EXIT_CODES["invalid"]
    sys.stdout.flush()
    sys.stdout.buffer.write(starter.text.encode())
    for cause in starter.to_do:
        click.echo(f"The config does not run yet: {one_line(cause)}", err=True)
    return 0


@commands.command()
@click.argument("folder", type=_PATH, default="evalsteps-demo", metavar="[DIR]")
def demo(folder: Path) -> int:
    """Write a retention example and an audit with a planted fault, and run both."""
    from evalsteps.cli import verdicts
    from evalsteps.cli.demo.audit import AS_OF
    from evalsteps.cli.demo.retention import write_demo

    write_demo(folder)
    os.environ.setdefault("PREFECT_LOGGING_LEVEL", "WARNING")  # a first look needs no line for each task
    review, audit, out = folder / "retention.toml", folder / "audit.toml", folder / "audit-out"
    click.echo(f"Wrote {review} and its data. Running: evalsteps run {review} --out {folder / 'out'}", err=True)
    of_review = verdicts.run(review, data=None, out=folder / "out", as_of=None, as_json=False)
    click.echo(f"\nNow an audit with a planted fault: evalsteps check {audit} --as-of {AS_OF} --out {out}", err=True)
    return max(of_review, verdicts.check(audit, data=None, out=out, as_of=AS_OF, as_json=False))


@commands.command()
def schema() -> None:
    """Print the config's JSON Schema, for an editor's completion."""
    from evalsteps.config.json_schema import json_schema

    click.echo(json.dumps(json_schema(), indent=2))


@commands.command()
def metrics() -> None:
    """List the metrics, their direction and their meaning."""
    from evalsteps.cli.listings import show_metrics

    show_metrics()
