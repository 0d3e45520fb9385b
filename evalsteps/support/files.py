"""Writing files so that each appears whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evalsteps.support.errors import RunError


def write_atomically(path: Path, content: bytes) -> None:
    with atomically(path) as partial, partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def atomically(path: Path, keep: bool = True) -> Iterator[Path]:
    """A path to write to, which becomes `path` if all goes well."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        if keep:
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def writing_to(target: Path) -> Iterator[None]:
    """Turns the system's errors into ours, which name the target."""
    try:
        yield
    except OSError as error:
        raise RunError(f"cannot write to {target}: {error.strerror or error}", code="unwritable") from None
