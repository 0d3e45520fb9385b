"""Each config on its schedule, as a Prefect deployment."""

import os
import signal
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import prefect
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron
from prefect.settings import PREFECT_API_URL, temporary_settings
from prefect.types.entrypoint import EntrypointType

from evalsteps.config.auditing import Schedule
from evalsteps.flows.audit_flow import audit
from evalsteps.flows.crashes import say
from evalsteps.flows.launch import alert_on_config, preflight, unreachable
from evalsteps.flows.server import free_port, is_configured, local_server, some_server
from evalsteps.flows.steps import slug
from evalsteps.pipeline.broken_config import alert_on_error, last_known
from evalsteps.support.errors import ConfigError, RunError
from evalsteps.support.words import one_line

DEFAULT_PORT = 4200


@dataclass(frozen=True)
class _Served:
    path: Path
    name: str
    schedule: Schedule
    works: bool  # its config


def serve_configs(paths: Sequence[Path], port: int | None) -> None:
    audits = _to_be_served(paths)
    deployments = [_deployment(each) for each in audits]
    if port and not is_configured() and free_port(port) != port:
        raise RunError(
            f"port {port} is taken; choose another with --port, or set PREFECT_API_URL to use that server",
            code="port_taken",
        )
    faults: list[RunError] = []

    def on_death() -> None:
        message = "Prefect's server has stopped, so no audit runs until `evalsteps serve` is restarted"
        faults.append(RunError(message, code="prefect_stopped"))
        os.kill(os.getpid(), signal.SIGTERM)

    try:
        with _server(port, on_death):
            for each in audits:
                print(one_line(f"Serving {each.name}: {each.schedule.cron} ({each.schedule.timezone})"), flush=True)
            # Pausing on the way out would also stop the process that is replacing this one.
            prefect.serve(*deployments, print_starting_message=False, pause_on_shutdown=False)
    except Exception as error:
        faults.append(unreachable(error))
    except (SystemExit, KeyboardInterrupt):
        if not faults:
            raise
    if faults:
        for path in paths:
            say(*alert_on_error(path, faults[0]))
        raise faults[0]


def _to_be_served(paths: Sequence[Path]) -> list[_Served]:
    """A broken config alerts, and stops no other. It is served too if its schedule is known, so that it can recover."""
    found, errors = [], []
    for path in paths:
        try:
            config = preflight(path)
            found.append(_Served(path, config.name, config.schedule, works=True))
        except ConfigError as error:
            errors.append(error)
            known = last_known(path)
            found.append(_Served(path, known.name, known.schedule, works=False))
    names = Counter(slug(each.name) for each in found if each.works)
    served = []
    for each in found:
        if not each.works:
            served += [each] if each.schedule.cron and slug(each.name) not in names else []
        elif mistake := _why_not(each, names[slug(each.name)]):
            errors.append(ConfigError(f"{each.path}: {mistake}"))
            alert_on_config(each.path, errors[-1])
        else:
            served.append(each)
    if not any(each.works for each in served):
        raise ConfigError("\n".join(map(str, errors)))
    say(*(f"Error: {one_line(str(error))}" for error in errors))
    return served


def _why_not(served: _Served, namesakes: int) -> str | None:
    if namesakes > 1:
        return f"{namesakes} configs are named {slug(served.name)!r}; each needs a name of its own"
    return None if served.schedule.cron else 'serve needs a schedule, such as cron = "0 6 * * 1" under [schedule]'


def _deployment(served: _Served) -> RunnerDeployment:
    return RunnerDeployment.from_flow(
        audit,
        name=slug(served.name),
        schedule=Cron(str(served.schedule.cron), timezone=served.schedule.timezone),
        parameters={"config_path": str(served.path.absolute())},
        # A run that is due while another is still going waits for it.
        concurrency_limit=ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.ENQUEUE),
        entrypoint_type=EntrypointType.MODULE_PATH,
    )


@contextmanager
def _server(port: int | None, on_death: Callable[[], None]) -> Iterator[None]:
    if is_configured():
        with some_server():
            yield
        return
    chosen = free_port(port or DEFAULT_PORT)
    with local_server(chosen, temporary=False, on_death=on_death) as url, temporary_settings({PREFECT_API_URL: url}):
        os.environ["PREFECT_API_URL"] = url  # each run is a process of its own
        print(f"Prefect's UI: {url.removesuffix('/api')}", flush=True)
        yield
