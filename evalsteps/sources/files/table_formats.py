"""Folders whose files are not the table's rows: some were deleted or replaced, or are still being written."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from evalsteps.sources.files.folders import Folders, folders_above
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.words import listing

DELTA_LOG = "_delta_log"
_STREAM_LOG, _WITH_SPARK = "_spark_metadata", "spark.read.parquet(path).toPandas()"
_HIVE_VERSION = re.compile(r"/((?:base|delta_\d{7})_\d{7}\w*)/")
_STARTED, _COMMITTED = "_started_", "_committed_"  # Databricks' markers, each followed by a job's id


@dataclass(frozen=True, kw_only=True)
class TableFormat:
    name: str
    code: str
    marker: str  # a folder at the table's root
    holding: str | None = None  # a pattern for a file in it, where the folder's name alone says too little
    read_with: str | None = None  # Python that gives a frame; None if the table is read here, by its root

    def is_at(self, root: str, folders: Folders) -> bool:
        if not folders.has(root, self.marker):
            return False
        pattern = self.holding
        return not pattern or any(re.fullmatch(pattern, name) for name in folders.names(f"{root}{self.marker}/"))


TABLE_FORMATS = [
    TableFormat(name="a Delta table", code="delta_table", marker=DELTA_LOG),
    TableFormat(
        name="a Hudi table",
        code="hudi_table",
        marker=".hoodie",
        read_with='spark.read.format("hudi").load(path).toPandas()',
    ),
    TableFormat(
        name="an Iceberg table",
        code="iceberg_table",
        marker="metadata",
        holding=r"v?\d+(-.+)?(\.gz)?\.metadata\.json(\.gz)?",
        read_with="polars.scan_iceberg(table)",
    ),
]


def refuse_tables(files: Collection[str], searched: Collection[str], folders: Folders) -> None:
    """`files` are about to be read. `searched` are the folders in which any new file would have been found too."""
    names_by_folder: dict[str, set[str]] = defaultdict(set)
    for file in files:
        folder, _, name = file.rpartition("/")
        names_by_folder[f"{folder}/"].add(name)
    roots = sorted({root for folder in names_by_folder for root in (folder, *folders_above(folder))})
    for root in roots:
        for format in TABLE_FORMATS:
            if format.is_at(root, folders):
                cause = f"{root} is {format.name}, whose files include deleted rows"
                if format.read_with is None:
                    raise bad_data(f"{cause}; give the table's root, {root.rstrip('/')}, as the path", code=format.code)
                raise read_it_from_python(cause, format.read_with, format.code)
    for folder in sorted(set(_possible_outputs({*names_by_folder, *searched}))):
        _refuse_unfinished_job(folder, folders)
    for folder, names in sorted(names_by_folder.items()):
        _refuse_uncommitted_files(folder, names, folders)
    _refuse_orphans_of_streams(files, roots, folders)
    _refuse_superseded_folders(names_by_folder)


def read_it_from_python(cause: str, read_with: str, code: str) -> BadData:
    advice = f"export its current rows, or read it in Python with {read_with} and pass that to evalsteps.evaluate"
    return bad_data(f"{cause}; {advice}", code=code)


def _possible_outputs(searched: Iterable[str]) -> Iterator[str]:
    """The folders whose job may write into `searched`: it makes key=value folders, and at most one other."""
    for start in searched:
        other_folders = 0
        for folder in (start, *folders_above(start)):
            yield folder
            other_folders += "=" not in folder.rstrip("/").rpartition("/")[2]
            if other_folders > 1:
                break


def _refuse_unfinished_job(folder: str, folders: Folders) -> None:
    names = set(folders.names(folder, "_"))
    for name in sorted(names):
        if name == "_temporary":
            marker = "Spark's _temporary folder"
        elif name.startswith(_STARTED) and name.replace(_STARTED, _COMMITTED) not in names:
            marker = f"Databricks' {name} without its commit"
        else:
            continue
        cause = f"{folder} holds {marker}: the job that writes it has failed or is still running"
        raise bad_data(cause, code="unfinished_job")


def _refuse_orphans_of_streams(files: Collection[str], roots: Iterable[str], folders: Folders) -> None:
    """A Spark stream logs the files of each batch that it commits. A failed try leaves its files behind."""
    for root in (root for root in roots if folders.has(root, _STREAM_LOG)):
        log = f"{root}{_STREAM_LOG}/"
        text = "".join(
            folders.read(log + name).decode(errors="replace") for name in folders.names(log) if name[0] != "."
        )
        committed = {unquote(name) for name in re.findall(r'"path"\s*:\s*"[^"]*/([^"/]+)"', text)}
        if orphans := {file.rpartition("/")[2] for file in files if file.startswith(root)} - committed:
            cause = f"{root} holds files that its Spark stream never committed ({listing(sorted(orphans), 3)})"
            raise read_it_from_python(cause, _WITH_SPARK, "uncommitted_files")


def _refuse_superseded_folders(folders: Iterable[str]) -> None:
    """In a transactional Hive table, a base_N folder stands instead of the folders before it."""
    versions: dict[str, set[str]] = defaultdict(set)
    for found in filter(None, map(_HIVE_VERSION.search, folders)):
        versions[found.string[: found.start()]].add(found[1])
    for table, names in versions.items():
        if len(names) > 1 and any(name.startswith("base") for name in names):
            cause = f"{table} is a Hive table, whose folders supersede each other ({listing(sorted(names), 3)})"
            raise read_it_from_python(cause, "spark.table(name).toPandas()", "hive_table")


def _refuse_uncommitted_files(folder: str, names: Collection[str], folders: Folders) -> None:
    """Databricks leaves replaced files in place, and lists in each commit what it added and removed."""
    commits = [name for name in folders.names(folder, "_") if name.startswith(_COMMITTED)]
    if not commits:
        return

    def refusal(fault: str) -> BadData:
        cause = f"{folder} was written by Databricks, and {fault}"
        return read_it_from_python(cause, "spark.read on Databricks, then toPandas(),", "databricks_table")

    added: set[str] = set()
    removed: set[str] = set()
    for commit in commits:
        try:
            listed = json.loads(folders.read(folder + commit))
            added.update(listed.get("added", ()))
            removed.update(listed.get("removed", ()))
        except (ValueError, AttributeError, TypeError):
            raise refusal(f"its {commit} cannot be read") from None
    current = added - removed
    unlisted = set(names) - current
    if any(commit.startswith(f"{_COMMITTED}vacuum") for commit in commits):
        # A vacuum deletes old commits, and their files stay current.
        jobs = tuple(f"-tid-{commit.removeprefix(_COMMITTED)}-" for commit in commits)
        unlisted = {name for name in unlisted if name in removed or any(job in name for job in jobs)}
    if unlisted:
        raise refusal(f"holds files that were replaced or never committed ({listing(sorted(unlisted), 3)})")
    if lost := current - set(folders.names(folder)):
        raise refusal(f"lacks files that were committed ({listing(sorted(lost, key=str), 3)})")
