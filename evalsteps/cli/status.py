"""`evalsteps status`: many audits at a glance, in the terminal, as JSON and as a page."""

import datetime
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from evalsteps.cli import abandon_stdout
from evalsteps.history.standing import standings
from evalsteps.reports.overview import lines
from evalsteps.reports.overview.prometheus import exposition
from evalsteps.result.standing import Standing
from evalsteps.support.errors import ConfigError
from evalsteps.support.files import write_atomically, writing_to
from evalsteps.support.words import one_line


def show_status(paths: Sequence[Path], as_json: bool, out: Path | None, prometheus: bool = False) -> int:
    if out and out.suffix.lower() == ".toml":  # as in `status --out *.toml`
        raise ConfigError(f"--out would overwrite {out}; name a page, such as status.html")
    now = datetime.datetime.now(datetime.UTC)
    found, bases = standings(paths, now, trend_runs=1 if (as_json or prometheus) and not out else lines.TREND_RUNS)
    note_bases(bases)
    if out:
        _write_page(found, now, out)
    try:
        if prometheus:
            sys.stdout.buffer.write(exposition(found).encode(errors="replace"))
        else:
            _print(found, as_json, out)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has seen enough, as `head` does, and the exit code stands
        abandon_stdout()
    return max(standing.exit_code for standing in found)


def note_bases(bases: Sequence[Path]) -> None:
    for base in bases:
        print(one_line(f"Left out {base}, which is only a base of other configs."), file=sys.stderr)


def _write_page(found: Sequence[Standing], now: datetime.datetime, out: Path) -> None:
    from evalsteps.reports.overview.page import page

    with writing_to(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(out, page(found, now, out.parent).encode(errors="replace"))


def _print(found: Sequence[Standing], as_json: bool, out: Path | None) -> None:
    if as_json:
        print("[" + ",\n ".join(json.dumps(lines.for_programs(standing)) for standing in found) + "]")
        return
    from evalsteps.reports.overview.terminal import show

    show(found, sys.stdout)
    if out:
        print(f"\nPage: {one_line(str(out))}")
