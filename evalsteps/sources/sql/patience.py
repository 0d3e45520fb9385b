"""How many seconds a database may keep a run waiting. A query that is at work has until the run's own timeout."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

FOR_A_GREETING = 15
FOR_A_WAREHOUSE = 600  # to connect, since it may first have to start, or wait for a sign-in
FOR_A_LOCK = 60

Connection = TypeVar("Connection")


def within(seconds: float, connect: Callable[[], Connection]) -> Connection:
    """Raises TimeoutError. A driver's own limit, where it has one, ends once the server has accepted the socket."""
    outcome: Future[Connection] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(connect())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()  # Python would wait for a pool's thread at exit
    if not wait([outcome], seconds).done:
        raise TimeoutError(f"no answer in {seconds:g} seconds")
    return outcome.result()
