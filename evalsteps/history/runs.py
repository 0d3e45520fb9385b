"""Past runs: one folder each, never changed. A small entry.json beside each result keeps long histories quick."""

import hashlib
import json
import re
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from evalsteps.config import Config, Gate
from evalsteps.reports.content import MARKS, margin, mark
from evalsteps.reports.files import RESULT
from evalsteps.result import FORMAT, Note, Result
from evalsteps.result.encoding import decode
from evalsteps.result.trend import TrendRun
from evalsteps.result.untyped import BREACHES, Row, overall
from evalsteps.support import s3
from evalsteps.support.errors import ConfigError, RunError
from evalsteps.support.storage import Bucket, Folder, Store

DEFAULT_PATH = ".evalsteps"
ENTRY = "entry.json"
TREND_RUNS = 60
_UNREADABLE = (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError)
_FIGURE_KEYS = ("value", "low", "high")
_GATE_KEYS = ("name", "metric", "slice", "status", "severity", *_FIGURE_KEYS, "min", "max", "unit")
_SETTINGS = {"costs": ("costs", "campaign", "baselines", "columns"), "gates": ("gates",), "policy": ("model",)}


def store_of(name: str, path: str | None, folder: Path) -> Store:
    slug = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-")[:80]
    if slug != name:
        slug += "-" * bool(slug) + hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    if path and s3.is_url(path):
        return Bucket(f"{path.rstrip('/')}/{slug}")
    return Folder(folder / Path(path or DEFAULT_PATH).expanduser() / slug)


def require_history(config: Config) -> None:
    """A container without its volume must not be a first run for ever."""
    path = config.history.path
    if not path or not any(gate.versus == "previous" for gate in config.gates):
        return
    store = store_of(config.name, path, config.folder)
    if not (store.root.parent.is_dir() if isinstance(store, Folder) else s3.bucket_exists(path)):
        raise ConfigError(
            f'history.path: {path} does not exist, and versus = "previous" needs it. Mount it, or create it if this '
            "really is the first run"
        )


def entry_of(result: Result) -> Row:
    """What lists and trends need of a run."""
    document, gates = result.document, dict[str, list[Row]]()
    for gate in document["gates"]:
        gates.setdefault(gate["name"], []).append(gate)
    figures = {name: {key: row[key] for key in _FIGURE_KEYS} for name, row in overall(result).items()}
    config = document.get("config", {})
    return {
        **{key: document[key] for key in ("format", "name", "status", "as_of", "created")},
        "rows": int(figures.get("rows", {}).get("value") or 0),
        "reason": result.reason,
        "gates": [_worst(entries) for entries in gates.values()],
        "metrics": figures,
        "settings": {
            kind: hashlib.sha256(json.dumps([config.get(key) for key in keys], sort_keys=True).encode()).hexdigest()[
                :12
            ]
            for kind, keys in (_SETTINGS.items() if config else ())
        },
    }


def _worst(entries: list[Row]) -> Row:
    worst = min(entries, key=lambda gate: (MARKS.index(mark(gate)), margin(gate)))
    return {key: worst[key] for key in _GATE_KEYS}


def _well_formed(entry: Row) -> Row:
    """Raises one of _UNREADABLE otherwise."""
    return {key: entry[key] for key in ("format", "name", "status", "as_of", "created", "rows", "reason")} | {
        "gates": [{key: gate[key] for key in _GATE_KEYS} for gate in entry["gates"]],
        "metrics": {name: {key: row[key] for key in _FIGURE_KEYS} for name, row in entry["metrics"].items()},
        "settings": dict(entry["settings"]),
    }


def _breached(gate: Gate, entry: Row) -> bool:
    own = [each for each in entry["gates"] if each["name"] == gate.title]
    if not own and gate.name is None:  # its name has changed with its settings, which must not excuse a breach
        own = [each for each in entry["gates"] if each["metric"] == gate.metric and " vs previous " in each["name"]]
    return any(each["status"] in BREACHES for each in own)


def with_changes(entries: list[Row]) -> list[Row]:
    """Marks where costs, gates or the policy differ from the run before. `entries` are oldest first."""
    marked, last = [], dict[str, str]()
    for entry in entries:
        changed = [kind for kind, digest in entry["settings"].items() if last.get(kind, digest) != digest]
        marked.append(entry | {"changed": changed})
        last = entry["settings"] or last
    return marked


def with_trend(result: Result, history: "History") -> Result:
    """Adds the runs so far, for the report to chart. A history that cannot be read does not stop a report."""
    try:
        trend = tuple(decode(TrendRun, run) for run in history.trend(result))
        return result.with_trend(trend, tuple(history.notes))
    except RunError as error:
        return result.with_trend(None, (Note("history_unreadable", f"There is no trend: {error}."),))


@dataclass(frozen=True)
class History:
    store: Store
    unreadable: dict[str, str] = field(default_factory=dict)  # what was passed over, and why

    @classmethod
    def of(cls, config: Config) -> "History":
        return cls(store_of(config.name, config.history.path, config.folder))

    @property
    def notes(self) -> list[Note]:
        shown = list(self.unreadable.items())[:10]
        return [Note("history_unreadable", f"Passed over the run in {where}: {why}.") for where, why in shown]

    def newest_first(self, up_to: str = "9999") -> Iterator[Row]:
        """`up_to` is the last as-of date to include."""
        try:
            runs = iter(sorted((run for run in self.store.runs() if not up_to < run[:10] <= "9999"), reverse=True))
        except OSError as error:
            raise RunError(f"cannot read the history in {self.store.location()}: {error.strerror}") from None
        with ThreadPoolExecutor(16) as pool:
            while some := list(islice(runs, 64)):
                yield from filter(None, (pool.map if isinstance(self.store, Bucket) else map)(self._entry, some))

    def previous(self, gate: Gate, as_of: str) -> Iterator[Result]:
        """The runs with the gate's metric that did not breach it, latest first: a bad run never becomes the norm."""
        for entry in self.newest_first(as_of):
            figure = entry["metrics"].get(gate.metric, {"value": None})
            if _breached(gate, entry) or figure["value"] is None:
                continue
            if (result := self._result(entry["run"])) is not None:
                yield result

    def trend(self, result: Result) -> list[Row]:
        """The runs up to this one, oldest first, with what a chart needs of each."""
        earlier = list(islice(self.newest_first(result.document["as_of"]), TREND_RUNS - 1))
        entries = with_changes([*reversed(earlier), entry_of(result)])
        main = [name for name in ("savings", "roc_auc", "accuracy", "rmse") if name in entries[-1]["metrics"]][:2]
        return [
            {key: entry[key] for key in ("as_of", "created", "status", "rows", "gates", "changed")}
            | {"metrics": {name: entry["metrics"][name] for name in main if name in entry["metrics"]}}
            for entry in entries
        ]

    def record(self, result: Result, files: Mapping[str, bytes]) -> str:
        """Returns the run's folder, whose name sorts by as-of date and then by time."""
        document = result.document
        run = f"{document['as_of']}_{re.sub(r'[-:.]', '', document['created'][:26])}Z_{uuid.uuid4().hex[:8]}"
        entry = json.dumps(entry_of(result) | {"result_bytes": len(files[RESULT])}).encode()
        try:
            self.store.add_run(run, {**files, ENTRY: entry})
        except OSError as error:
            raise RunError(f"cannot write the history in {self.store.location()}: {error.strerror}") from None
        return self.store.location(run)

    def _entry(self, run: str) -> Row | None:
        try:
            entry: Row = json.loads(self.store.read(f"{run}/{ENTRY}"))
            if entry.pop("result_bytes") != self.store.result_size(run) or entry["format"] != FORMAT:
                raise ValueError("it does not describe this result")
            entry = _well_formed(entry)
        except _UNREADABLE:
            result = self._result(run)
            if result is None:
                return None
            entry = entry_of(result)
        return entry | {"run": run, "location": self.store.location(run)}

    def _result(self, run: str) -> Result | None:
        try:
            result = Result(json.loads(self.store.read(f"{run}/{RESULT}")))
            if result.document["format"] == FORMAT:
                entry_of(result)
                return result
            why = f"it has format {result.document['format']}, from a later version of evalsteps"
        except OSError as error:
            why = f"{RESULT} cannot be read ({error.strerror})"
        except _UNREADABLE:
            why = f"{RESULT} is damaged"
        self.unreadable[self.store.location(run)] = why
        return None
