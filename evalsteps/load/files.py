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

from evalsteps.result import Note
from evalsteps.support import s3
from evalsteps.support.bad_data import bad_data
from evalsteps.support.errors import RunError
from evalsteps.support.spill import scratch_file
from evalsteps.support.words import listing, suggestion

_WILDCARD = re.compile(r"[*?\[]")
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
        pairs = [part.split("=", 1) for part in PurePosixPath(self.name).parts[:-1] if "=" in part]
        return {unquote(k): None if v == "__HIVE_DEFAULT_PARTITION__" else unquote(v) for k, v in pairs}

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        if self.is_remote:
            with scratch_file(s3.download(self.location)) as copy:
                yield copy
            return
        try:
            file = open(self.location, "rb")  # noqa: SIM115
        except OSError as error:
            raise RunError(f"cannot read {self.location}: {error.strerror}") from None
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
        raise bad_data(f"there are no data files at {path}")
    others = [file.name for file in visible if not _is_table(file.name)]
    notes = [Note("files_skipped", f"Not read, going by their names: {listing(others)}.")] if others else []
    return sorted(tables, key=lambda file: file.name), notes


def describe(location: str, name: str) -> File:
    status = os.stat(location)
    return File(location, name, status.st_size, datetime.fromtimestamp(status.st_mtime, UTC).isoformat())


def _local(path: str, folder: Path) -> tuple[list[File], bool]:
    target = (folder / path).absolute()
    try:
        if target.is_dir():
            root, found = target, _walk(target)
        elif target.exists():
            return [describe(str(target), target.name)], True
        elif _WILDCARD.search(path):
            root = (folder / _fixed_start(path)).absolute()
            matched = [(folder / each).absolute() for each in glob.glob(path, root_dir=folder, recursive=True)]
            found = list({file: None for each in matched for file in (_walk(each) if each.is_dir() else [each])})
        else:
            neighbours = os.listdir(target.parent) if target.parent.is_dir() else []
            hint = suggestion(target.name, neighbours)
            raise bad_data(f"there is no file {target}. {hint if hint.startswith('Did') else ''}".rstrip())
        return [describe(str(file), file.relative_to(root).as_posix()) for file in found], False
    except FileNotFoundError as error:
        raise bad_data(f"there is no file {error.filename}; is it a broken link?") from None
    except OSError as error:
        raise RunError(f"cannot read {error.filename}: {error.strerror}") from None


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
        raise bad_data(f"there is no bucket for {url}")
    if exact := [each for each in listed if each.url == url and not url.endswith("/")]:
        return [File(url, url.rpartition("/")[2], exact[0].size, exact[0].modified)], True
    pattern = _glob_pattern(url.rstrip("/"))
    found = [each for each in listed if pattern.fullmatch(each.url) and not each.url.endswith("/")]
    return [File(each.url, each.url[len(root) :], each.size, each.modified) for each in found], False


def _glob_pattern(url: str) -> re.Pattern[str]:
    def translate(token: str) -> str:
        if len(token) > 2 and token.startswith("["):
            return "[" + ("^" if token[1] == "!" else "") + re.escape(token[1:-1].lstrip("!")).replace("\\-", "-") + "]"
        return {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}.get(token, re.escape(token))

    return re.compile("".join(map(translate, re.findall(r"\*\*/?|\[[^]/]+\]|.", url))) + "(?:/.*)?")


def _fixed_start(pattern: str) -> str:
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
        raise bad_data(f"{path} is a Delta table, whose files include deleted rows; export it to Parquet first")
    if "_temporary" in folders:
        raise bad_data(f"{path} holds a _temporary folder: the job that writes it has failed or is still running")
