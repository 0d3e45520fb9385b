"""The runs that `versus = "previous"` compares with."""

from collections.abc import Iterator

from evalsteps.config import Config, Gate
from evalsteps.history import location
from evalsteps.history.runs import History
from evalsteps.result import Result
from evalsteps.result.entry import Entry
from evalsteps.support.errors import ConfigError


def require_history(config: Config) -> None:
    """A container without its volume must not be a first run for ever."""
    path = config.history.path
    is_needed = any(gate.versus == "previous" for gate in config.gates)
    if path and is_needed and not location.exists(path, config.folder):
        raise ConfigError(
            f'history.path: {path} does not exist, and versus = "previous" needs it. Mount it, or create it if this '
            "really is the first run"
        )


def previous_runs(history: History, gate: Gate, as_of: str) -> Iterator[Result]:
    """The runs with the gate's metric that did not breach it, latest first: a bad run never becomes the norm."""
    for run in history.newest_first(as_of):
        figure = run.entry.metrics.get(gate.metric)
        if figure is None or figure.value is None or _breached(gate, run.entry):
            continue
        result = history.result_in(run.folder)
        if result is not None:
            yield result


def _breached(gate: Gate, entry: Entry) -> bool:
    outcomes = [each for each in entry.gates if each.name == gate.title]
    if not outcomes and gate.name is None:  # its title has changed with its settings, which must not excuse a breach
        outcomes = [each for each in entry.gates if each.metric == gate.metric and each.versus == "previous"]
    return any(each.is_breach for each in outcomes)
