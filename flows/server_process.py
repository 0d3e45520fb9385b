"""A Prefect server that ends with the process that started it, however that one ends. Run as a script."""

import os
import signal
import sys
import threading
import time

GRACE_SECONDS = 5


def _end_with_parent() -> None:
    # The parent holds the other end of this pipe, and the system closes it even after SIGKILL.
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os._exit(0)


def main(port: int, temporary: bool) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    import uvicorn
    from prefect.server.api.server import create_app

    uvicorn.run(create_app(ephemeral=temporary, final=True), host="127.0.0.1", port=port, log_level="error")


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2] == "temporary")
