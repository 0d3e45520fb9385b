"""From a path, a folder, a glob or an s3:// URL to the files it stands for."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import BinaryIO
from urllib.parse import unquote

from wcmatch import glob as wcglob

from evalsteps.result import Note
from evalsteps.support import s3
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.errors import RunError
from evalsteps.support.spill import scratch_file
from evalsteps.support.words import listing, nearest

_WILDCARD = re.compile(r"[*?\[]")
_KEY_GLOB = wcglob.GLOBSTAR | wcglob.DOTGLOB | wcglob.BRACE | wcglob.FORCEUNIX
_NOT_TABLES = (".md", ".toml", ".yaml", ".yml", ".log", ".crc", ".html", ".xml", ".pdf", ".png", ".py", ".ipynb")


@dataclass(frozen=True)
class File:
    location: str
    name: str  # from the folder, or from the fixed start of the glob
    size: int
    modified: str

    @property
    def is_remote(self) -> bool:
        return s3.is_url(self.location)

    @property
    def partition(self) -> dict[str, str | None]:
        """The key=value folders above the file."""
        values: dict[str, str | None] = {}
        for folder in PurePosixPath(self.name).parts[:-1]:
            key, equals, value = folder.partition("=")
            if equals:
                values[unquote(key)] = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        return values

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        if self.is_remote:
            with scratch_file(s3.download(self.location)) as copy:
                yield copy
            return
        try:
            file = open(self.location, "rb")  # noqa: SIM115
        except OSError as error:
            raise RunError(f"cannot read {self.location}: {error.strerror}", code="cannot_read") from None
        with file:
            if file.seekable():
                yield file
            else:
                with scratch_file(iter(lambda: file.read(1 << 20), b"")) as copy:
                    yield copy


def find_files(path: str, folder: Path) -> tuple[list[File], list[Note]]:
    files, is_one = _remote(path) if s3.is_url(path) else _local(os.path.expanduser(path), folder)
    if is_one:
        return files, []
    _refuse_unsafe_folders(path, files)
    visible = [file for file in files if not _is_hidden(file.name)]
    tables = [file for file in visible if _is_table(file.name)]
    if not tables:
        raise bad_data(f"there are no data files at {path}", code="no_files")
    others = [file.name for file in visible if not _is_table(file.name)]
    notes = [Note("files_skipped", f"Not read, going by their names: {listing(others)}.")] if others else []
    return sorted(tables, key=lambda file: file.name), notes


def describe(location: str, name: str) -> File:
    status = os.stat(location)
    return File(location, name, status.st_size, datetime.fromtimestamp(status.st_mtime, UTC).isoformat())


def _local(path: str, folder: Path) -> tuple[list[File], bool]:
    """The files, and whether `path` names a single one."""
    target = (folder / path).absolute()
    try:
        if target.is_dir():
            root = target
            found = _walk(target)
        elif target.exists():
            return [describe(str(target), target.name)], True
        elif _WILDCARD.search(path):
            root = (folder / _fixed_start(path)).absolute()
            found = _matching_files(path, folder)
        else:
            raise _no_such_file(target)
        return [describe(str(file), file.relative_to(root).as_posix()) for file in found], False
    except FileNotFoundError as error:
        raise bad_data(f"there is no file {error.filename}; is it a broken link?", code="missing_file") from None
    except OSError as error:
        raise RunError(f"cannot read {error.filename}: {error.strerror}", code="cannot_read") from None


def _matching_files(pattern: str, folder: Path) -> list[Path]:
    """A folder that matches stands for all files in it."""
    found = []
    for name in glob.glob(pattern, root_dir=folder, recursive=True):
        match = (folder / name).absolute()
        found += _walk(match) if match.is_dir() else [match]
    return list(dict.fromkeys(found))


def _no_such_file(target: Path) -> BadData:
    message = f"there is no file {target}."
    neighbours = os.listdir(target.parent) if target.parent.is_dir() else []
    if near := nearest(target.name, neighbours):
        message += f" Did you mean {near!r}?"
    return bad_data(message, code="missing_file")


def _walk(folder: Path) -> list[Path]:
    def fail(error: OSError) -> None:
        raise error

    return [
        Path(parent, name) for parent, _, names in os.walk(folder, onerror=fail, followlinks=True) for name in names
    ]


def _remote(url: str) -> tuple[list[File], bool]:
    root = _fixed_start(url) if _WILDCARD.search(url) else url.rstrip("/") + "/"
    listed = s3.list_objects(_WILDCARD.split(url)[0])
    if listed is None:
        raise bad_data(f"there is no bucket for {url}", code="missing_bucket")
    objects = {each.url: each for each in listed if not each.url.endswith("/")}  # the others stand for folders
    if url in objects:
        return [File(url, url.rpartition("/")[2], objects[url].size, objects[url].modified)], True
    found = [objects[each] for each in _matching_urls(url, list(objects))]
    return [File(each.url, each.url[len(root) :], each.size, each.modified) for each in found], False


def _matching_urls(pattern: str, urls: Sequence[str]) -> list[str]:
    """A folder that matches stands for all objects in it."""
    # These characters are special to wcmatch, and ordinary in a key.
    pattern = re.sub(r"[\\{},^]", r"\\\g<0>", pattern.rstrip("/"))
    # In wcmatch ** crosses folders only between slashes. Here it also does as part of a name, as in **.csv.
    pattern = re.sub(r"(?<!/)\*\*/", "{,*/**/}", pattern)
    pattern = re.sub(r"(?<!/)\*\*|\*\*(?=[^/])", "{*,*/**/*}", pattern)
    return wcglob.globfilter(urls, [pattern, f"{pattern}/**"], flags=_KEY_GLOB)


def _fixed_start(pattern: str) -> str:
    """The folders above the first wildcard."""
    start = _WILDCARD.split(pattern)[0]
    return start[: max(start.rfind("/"), start.rfind(os.sep)) + 1]


def _is_hidden(name: str) -> bool:
    return any(part.startswith((".", "_", "~$")) and "=" not in part for part in PurePosixPath(name).parts)


def _is_table(name: str) -> bool:
    """Anything that may hold rows is read, and refused if it cannot be: skipping it would lose them quietly."""
    path = PurePosixPath(name)
    return path.suffix.lower() not in _NOT_TABLES and path.stem.upper() not in ("README", "LICENSE")


def _refuse_unsafe_folders(path: str, files: Sequence[File]) -> None:
    folders = {part for file in files for part in PurePosixPath(file.name).parts[:-1]}
    if "_delta_log" in folders:
        raise bad_data(
            f"{path} is a Delta table, whose files include deleted rows; export it to Parquet first", code="delta_table"
        )
    if "_temporary" in folders:
        raise bad_data(
            f"{path} holds a _temporary folder: the job that writes it has failed or is still running",
            code="unfinished_job",
        )
