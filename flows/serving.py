"""Each config on its schedule, as a Prefect deployment."""

import os
import signal
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import prefect
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron
from prefect.settings import PREFECT_API_URL, temporary_settings
from prefect.types.entrypoint import EntrypointType

from evalsteps.config import Config
from evalsteps.flows.audit_flow import audit
from evalsteps.flows.launch import preflight, unreachable
from evalsteps.flows.server import free_port, is_configured, local_server, some_server
from evalsteps.flows.steps import slug
from evalsteps.pipeline.broken_config import alert_on_error
from evalsteps.support.errors import ConfigError, RunError
from evalsteps.support.words import one_line

DEFAULT_PORT = 4200


def serve_configs(paths: Sequence[Path], port: int | None) -> None:
    configs = [preflight(path) for path in paths]
    for name, count in Counter(slug(config.name) for config in configs).items():
        if count > 1:
            raise ConfigError(f"{count} configs are named {name!r}; each needs a name of its own")
    deployments = [_deployment(path, config) for path, config in zip(paths, configs, strict=True)]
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
            for each in configs:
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
            alert_on_error(path, faults[0])
        raise faults[0]


def _deployment(path: Path, config: Config) -> RunnerDeployment:
    if not config.schedule.cron:
        raise ConfigError(f'{path}: serve needs a schedule, such as cron = "0 6 * * 1" under [schedule]')
    return RunnerDeployment.from_flow(
        audit,
        name=slug(config.name),
        schedule=Cron(config.schedule.cron, timezone=config.schedule.timezone),
        parameters={"config_path": str(path.absolute())},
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
