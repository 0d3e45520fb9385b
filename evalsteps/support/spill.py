"""Room for what does not fit in memory.

The files have no name, so the system removes them however the process ends, SIGKILL included.
"""

import errno
import io
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, BinaryIO, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalsteps.support.errors import RunError

MEMORY_BYTES = 384 << 20


class Spill:
    """A run's allowance of memory, and one temporary file for the rest."""

    def __init__(self, within: "Spill | None" = None) -> None:
        """One `within` another draws on that one's allowance, and gives its share back when it ends."""
        self._within = within
        self._lock = threading.Lock()
        self._file: BinaryIO | None = None
        self._held = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._within:
            with self._within._lock:
                self._within._held -= self._held
        with self._lock, suppress(OSError):
            if self._file:
                self._file.close()

    def fits(self, size: float) -> bool:
        """Claims room in memory, if there is any left."""
        with self._lock:
            if not (self._within.fits(size) if self._within else self._held + size <= MEMORY_BYTES):
                return False
            self._held += int(size)
            return True

    def put(self, content: bytes | memoryview) -> "Extent":
        with self._lock, _naming_the_disk():
            self._file = self._file or tempfile.TemporaryFile(prefix="evalsteps-")  # noqa: SIM115
            start = self._file.seek(0, io.SEEK_END)
            size = self._file.write(content)
            self._file.flush()
            return Extent(self, start, size)

    def put_frame(self, frame: pl.DataFrame) -> "Extent":
        buffer = io.BytesIO()
        frame.write_ipc_stream(buffer)  # a tenth of the file format's cost for each call
        return self.put(buffer.getbuffer())

    def store(self, array: NDArray[Any]) -> "StoredArray":
        return StoredArray(array if self.fits(array.nbytes) else self.put(array.data.cast("B")), array.dtype)

    def read(self, start: int, size: int) -> bytes:
        assert self._file is not None
        with self._lock, _naming_the_disk():
            self._file.seek(start)
            return self._file.read(size)


@dataclass(frozen=True)
class Extent:
    """A stretch of the spill file."""

    spill: Spill
    start: int
    size: int

    def read(self, skip: int = 0, size: int | None = None) -> bytes:
        return self.spill.read(self.start + skip, self.size - skip if size is None else size)

    def read_frame(self) -> pl.DataFrame:
        return pl.read_ipc_stream(self.read())


@dataclass(frozen=True)
class StoredArray:
    """An array in memory while there is room, and else on disk."""

    content: NDArray[Any] | Extent
    dtype: np.dtype[Any]

    def read(self, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        if isinstance(self.content, np.ndarray):
            return self.content[start:stop]
        size = None if stop is None else (stop - start) * self.dtype.itemsize
        return np.frombuffer(self.content.read(start * self.dtype.itemsize, size), self.dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        # Another machine cannot see this one's spill file.
        return StoredArray, (self.read(), self.dtype)


@contextmanager
def scratch_file(content: Iterable[bytes]) -> Iterator[BinaryIO]:
    """A file that holds `content`, for readers that need to seek."""
    with _naming_the_disk():
        file = tempfile.TemporaryFile(prefix="evalsteps-")  # noqa: SIM115
    try:
        for block in content:
            with _naming_the_disk():
                file.write(block)
        with _naming_the_disk():
            file.seek(0)
        yield file
    finally:
        with suppress(OSError):
            file.close()


@contextmanager
def _naming_the_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"cannot write temporary files in {tempfile.tempdir or 'any folder'}: {error.strerror}."
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            advice = "The disk is full: free some space, or set TMPDIR to another folder"
            raise RunError(f"{cause} {advice}", code="disk_full") from None
        raise RunError(f"{cause} Set TMPDIR to another folder", code="no_temporary_folder") from None
