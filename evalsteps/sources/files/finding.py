"""From a path, a folder, a glob or a bucket's URL to the files it stands for."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path, PurePosixPath
from typing import BinaryIO
from urllib.parse import unquote

from evalsteps.result import Note
from evalsteps.sources.files.folders import BucketFolders, DiskFolders
from evalsteps.sources.files.side_files import is_side_file
from evalsteps.sources.files.table_formats import refuse_tables
from evalsteps.sources.files.walking import Narrowing, is_hidden, matches, walk
from evalsteps.sources.request import folded
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.cloud import objects
from evalsteps.support.cloud.faults import Refusal
from evalsteps.support.cloud.urls import is_url, split
from evalsteps.support.errors import RunError
from evalsteps.support.spill import scratch_file
from evalsteps.support.words import listing, nearest

_WILDCARD = re.compile(r"[*?\[]")
_NOT_TABLES = (".md", ".toml", ".yaml", ".yml", ".log", ".crc", ".html", ".xml", ".pdf", ".png", ".py", ".ipynb")
Needed = Callable[[Sequence[Mapping[str, str | None]]], list[int]]  # from partitions to the places of those to read


@dataclass(frozen=True)
class File:
    location: str
    name: str  # from the folder, or from the fixed start of the glob
    size: int
    modified: str
    etag: str | None = None  # in object storage

    @property
    def is_remote(self) -> bool:
        return is_url(self.location)

    @property
    def partition(self) -> dict[str, str | None]:
        """The key=value folders above the file."""
        return _partition_of(self.name.rpartition("/")[0])

    @property
    def real_partition(self) -> dict[str, str | None]:
        """The key=value folders above the file that a link leads to."""
        return {} if self.is_remote else _partition_of(Path(os.path.realpath(self.location)).parent.as_posix())

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        if self.is_remote:
            with scratch_file(objects.download(self.location)) as copy:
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


def _partition_of(folders: str) -> dict[str, str | None]:
    pairs = (folder.partition("=") for folder in folders.split("/"))
    return {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, equals, value in pairs
        if equals
    }


def find_files(path: str, folder: Path, needed: Needed) -> tuple[list[File], list[Note]]:
    """A file that is named by itself is read whatever lies around it."""
    files, is_one = _remote(path, needed) if is_url(path) else _local(os.path.expanduser(path), folder, needed)
    if is_one:
        return files, []
    tables, others = [], []
    for file in files:
        if _is_table(file.name) and not is_side_file(file.name, file.size, file.opened):
            tables.append(file)
        else:
            others.append(file.name)

    if not tables:
        raise bad_data(f"there are no data files at {path}", code="no_files")
    _refuse_keys_with_two_values(tables)
    notes = [Note("files_skipped", f"Not read, going by their names: {listing(others)}.")] if others else []
    return sorted(tables, key=lambda file: file.name), notes


def _refuse_keys_with_two_values(files: Sequence[File]) -> None:
    """The rows would go by the inner folder, and pruning by the outer one."""
    for file in files:
        pairs = {
            (folded(key), value) for folder in file.name.split("/")[:-1] for key, value in _partition_of(folder).items()
        }
        if len(dict(pairs)) < len(pairs):
            raise bad_data(f"the folders of {file.name} give a key two values; move the file", code="repeated_key")


def describe(location: str, name: str) -> File:
    status = os.stat(location)
    return File(location, name, status.st_size, datetime.fromtimestamp(status.st_mtime, UTC).isoformat())


def _local(path: str, folder: Path, needed: Needed) -> tuple[list[File], bool]:
    """The files that are not hidden, and whether `path` names a single one."""
    folder = folder.absolute()
    target = folder / path
    try:
        if target.is_dir():
            return _files_at([target], [], target, partial(_needed_places, needed, target)), False
        if target.exists():
            return [describe(str(target), target.name)], True
        if _WILDCARD.search(path):
            root = folder / _fixed_start(path)
            narrowing = partial(_needed_places, needed, root)
            places, searched = (narrowing(matches(each, folder, narrowing)) for each in (path, os.path.dirname(path)))
            return _files_at(places, searched, root, narrowing), False
        raise _no_such_file(target)
    except FileNotFoundError as error:
        raise bad_data(f"there is no file {error.filename}; is it a broken link?", code="broken_link") from None
    except OSError as error:
        raise RunError(f"cannot read {error.filename}: {error.strerror}", code="cannot_read") from None


def _needed_places(needed: Needed, root: Path, places: Sequence[Path]) -> list[Path]:
    """A file goes by its folder, even if its own name has an equals sign."""
    folders = (each if "=" not in each.name or each.is_dir() else each.parent for each in places)
    partitions = [_partition_of(each.relative_to(root).as_posix()) for each in folders]
    return [places[at] for at in needed(partitions)]


def _files_at(places: Sequence[Path], searched: Sequence[Path], root: Path, needed: Narrowing) -> list[File]:
    """A folder among `places` stands for all files in it. `searched` are the folders that they were looked for in."""

    def name_of(path: Path) -> str:
        return path.relative_to(root).as_posix()

    found = []
    folders = [each for each in searched if not is_hidden(name_of(each)) and each.is_dir()]
    for place in places:
        if is_hidden(name_of(place)):
            continue
        if not place.is_dir():
            found.append(place)
            continue
        for folder, inside in walk(place, needed):
            folders.append(folder)
            found += inside
    real = {describe(str(path), name_of(path)): os.path.realpath(path) for path in found}
    # A link may lead into a table, or be part of one.
    tables = {each for file in real if _is_table(file.name) for each in (file.location, real[file])}
    outputs = {each for folder in folders for each in (folder, folder.resolve())}
    refuse_tables([_plain(each) for each in tables], [f"{_plain(each)}/" for each in outputs], DiskFolders())
    return _once_each(real, root)


def _plain(path: str | Path) -> str:
    return Path(os.path.normpath(path)).as_posix().rstrip("/")


def _once_each(real: Mapping[File, str], root: Path) -> list[File]:
    """One name for each file: the one with most key=value folders, and then the file's own before a link's."""
    real_root = root.resolve()

    def preference(file: File) -> tuple[bool, int, bool, str]:
        is_link = real[file] != os.path.join(real_root, file.name)
        return not _is_table(file.name), -len(file.partition), is_link, file.name

    chosen: dict[str, File] = {}
    for file in sorted(real, key=preference):
        chosen.setdefault(real[file], file)
    return list(chosen.values())


def _no_such_file(target: Path) -> BadData:
    message = f"there is no file {target}."
    neighbours = os.listdir(target.parent) if target.parent.is_dir() else []
    if near := nearest(target.name, neighbours):
        message += f" Did you mean {near!r}?"
    return bad_data(message, code="missing_file")


def _remote(url: str, needed: Needed) -> tuple[list[File], bool]:
    is_glob = _WILDCARD.search(url)
    root = _fixed_start(url) if is_glob else url.rstrip("/") + "/"
    try:
        prefix, listed = _listed(url)
    except Refusal as refusal:
        if refusal.is_no_bucket:
            raise bad_data(f"there is no bucket for {url}", code="missing_bucket") from None
        raise
    by_url = {each.url: each for each in listed}

    def file_at(location: str, name: str) -> File:
        return File(location, name, by_url[location].size, by_url[location].modified, by_url[location].etag)

    def visible(urls: Sequence[str]) -> list[str]:
        """Those that are neither hidden nor in a partition that the run can do without."""
        shown = [each for each in urls if not is_hidden(each[len(root) :])]
        return [shown[at] for at in needed([_partition_of(each[len(root) :].rpartition("/")[0]) for each in shown])]

    folders = BucketFolders(prefix, by_url)
    known = set(folders.known)

    def is_file(location: str) -> bool:
        """Tools write an empty object for a folder. It is listed without its slash, so by that name it is not there."""
        return by_url[location].size > 0 or (f"{location}/" not in known and objects.head(location) is not None)

    if url in by_url and is_file(url):
        return [file_at(url, url.rpartition("/")[2])], True
    inside = [each for each in by_url if each.startswith(root)]
    files = [file_at(each, each[len(root) :]) for each in visible(_matching_urls(url, inside)) if is_file(each)]
    searched = _matching_urls(url, folders.known)
    if is_glob:
        searched += _matching_keys(folders.known, [_for_wcmatch(url.rpartition("/")[0])])
    refuse_tables([file.location for file in files if _is_table(file.name)], visible(searched), folders)
    return files, False


def _listed(url: str) -> tuple[str, list[objects.Object]]:
    """A prefix, and the objects with it that `url` may stand for. The folder above is listed only for a glob."""
    if _WILDCARD.search(url):
        prefix = _WILDCARD.split(url)[0]
        return prefix, objects.starting_with(prefix)
    folder = url.rstrip("/") + "/"
    if url == folder or not split(url)[1]:
        return folder, objects.under(folder)
    try:
        one = objects.head(url)
    except Refusal:
        # With rights to a folder's contents alone, its own name is forbidden. For a file, reading it tells why.
        inside = objects.under(folder)
        return (folder, inside) if inside else (url, objects.starting_with(url))
    if one and one.size:
        return url, [one]
    return folder, [*objects.under(folder), *filter(None, [one])]


def _matching_urls(pattern: str, urls: Sequence[str]) -> list[str]:
    """A folder that matches stands for all objects in it."""
    pattern = _for_wcmatch(pattern)
    return _matching_keys(urls, [pattern, f"{pattern}/**"])


def _matching_keys(keys: Iterable[str], patterns: list[str]) -> list[str]:
    from wcmatch import glob  # slow to import, and only buckets need it

    return glob.globfilter(keys, patterns, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.FORCEUNIX)


def _for_wcmatch(pattern: str) -> str:
    # These characters are special to wcmatch, and ordinary in a key.
    pattern = re.sub(r"[\\{},^]", r"\\\g<0>", pattern.rstrip("/"))
    # In wcmatch ** crosses folders only between slashes. Here it also does as part of a name, as in **.csv.
    pattern = re.sub(r"(?<!/)\*\*/", "{,*/**/}", pattern)
    return re.sub(r"(?<!/)\*\*|\*\*(?=[^/])", "{*,*/**/*}", pattern)


def _fixed_start(pattern: str) -> str:
    """The folders above the first wildcard."""
    start = _WILDCARD.split(pattern)[0]
    return start[: max(start.rfind("/"), start.rfind(os.sep)) + 1]


def _is_table(name: str) -> bool:
    """Anything that may hold rows is read, and refused if it cannot be: skipping it would lose them quietly."""
    path = PurePosixPath(name)
    return path.suffix.lower() not in _NOT_TABLES and path.stem.upper() not in ("README", "LICENSE")
