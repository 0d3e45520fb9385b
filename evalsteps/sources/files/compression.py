"""Unpacking gzip and zstd, block by block."""

import gzip
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from evalsteps.support.bad_data import bad_data

_GZIP_BLOCK = 1 << 20
_ZSTD_BLOCK = 1 << 10  # small, since all that it unpacks to is in memory at once, which may be 32 MiB


def gunzip(file: BinaryIO) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=file, mode="rb") as stream:
            while block := stream.read(_GZIP_BLOCK):
                yield block
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise bad_data(f"the gzip file is cut off or damaged ({error})", code="damaged_file") from None


def unzstd(file: BinaryIO) -> Iterator[bytes]:
    import zstandard

    # zstandard's stream reader ends quietly on a cut-off file, so each frame's end is checked here.
    frame = None
    try:
        while block := file.read(_ZSTD_BLOCK):
            while block:
                frame = frame or zstandard.ZstdDecompressor().decompressobj()
                yield frame.decompress(block)
                if not frame.eof:
                    break
                block = frame.unused_data  # the start of the next frame
                frame = None
    except zstandard.ZstdError as error:
        raise bad_data(f"the zstd file is damaged ({error})", code="damaged_file") from None
    if frame is not None:
        raise bad_data("the zstd file is cut off", code="damaged_file")
