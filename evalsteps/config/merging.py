"""A config laid over its bases: the settings that result, and which file each came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import takewhile
from pathlib import Path
from typing import Any

from evalsteps.config.files import EXTENDS, ConfigLayer
from evalsteps.config.mistakes import Mistake, Place

_SOURCES = ("data", "labels", "reference", "training")
# Keys that exclude each other. TOML cannot unset a key, so choosing one way drops the base's other ways.
_WAYS: list[tuple[Place, list[set[str]]]] = [
    ((), [{"costs"}, {"campaign"}]),
    ((), [{"model"}, {"candidates"}]),
    *(((section,), [{"path"}, {"url_env", "query"}]) for section in _SOURCES),
    (("model",), [{"threshold"}, {"top"}, {"policy"}, {"prediction"}]),
    (("model", "threshold"), [{"recall"}, {"precision"}, {"fpr"}]),
    (("trial",), [{"strata"}, {"propensity"}]),
]


@dataclass(frozen=True)
class Merged:
    layers: Sequence[ConfigLayer]  # the config itself first, then its bases, the nearest first

    @property
    def own(self) -> ConfigLayer:
        return self.layers[0]

    @cached_property
    def settings(self) -> dict[str, Any]:
        """A base's name is left out: audits that shared it would share their history and their alerts' state."""
        inherited = [_without(base.settings, {"name"}) for base in reversed(self.layers[1:])]
        return _without(reduce(_laid_over, [*inherited, self.own.settings]), {EXTENDS})

    @property
    def folders(self) -> dict[str, Path]:
        """Where the relative paths of each source, of the schema and of the history start."""
        places = {section: [(section, "path"), (section, "url_env")] for section in _SOURCES}
        places |= {"schema": [("data", "schema")], "history": [("history", "path")]}
        return {what: (self._writers(*among) or [self.own])[0].folder for what, among in places.items()}

    def located(self, mistake: Mistake) -> str:
        """Says which base a mistake is written in, and numbers a table of a list as its own file does."""
        place = tuple(takewhile(lambda part: isinstance(part, str), mistake.place))
        value: Any = _at(self.settings, place) if place else None
        within = mistake.place[len(place) :]
        if within and _is_list(value) and int(within[0]) < len(value):
            item = value[int(within[0])]
            positions = ((layer, _position_in(layer, place, item)) for layer in self._writers(place))
            writer, position = next((layer, at) for layer, at in positions if at is not None)
            writers, mistake = [writer], replace(mistake, place=(*place, position, *within[1:]))
        elif isinstance(value, Mapping) or _is_list_of_tables(value):
            writers = self._writers(place)
        else:
            writers = self._writers(place)[:1] if value is not None else []
        if all(layer is self.own for layer in writers):
            return str(mistake)
        return f"in {' and '.join(layer.title for layer in writers)}, {mistake}"

    def _writers(self, *places: Place) -> list[ConfigLayer]:
        return [layer for layer in self.layers if any(_at(layer.settings, place) is not None for place in places)]


def _laid_over(base: Mapping[str, Any], own: Mapping[str, Any], place: Place = ()) -> dict[str, Any]:
    merged = _without(base, _displaced(place, {key for key, value in own.items() if value is not None}))
    for key, value in own.items():
        inherited = merged.get(key)
        if isinstance(inherited, Mapping) and isinstance(value, Mapping):
            merged[key] = _laid_over(inherited, value, (*place, key))
        elif _is_list_of_tables(inherited) and _is_list(value):
            merged[key] = _added_up(base[key], value)
        elif not place and isinstance(inherited, Mapping) and _is_list(value):
            continue  # [gates] for [[gates]] in the base: it is kept to be refused, or its gate would vanish
        else:
            merged[key] = value
    return merged


def _displaced(place: Place, stated: set[str]) -> set[str]:
    """The champion and each candidate have the keys of the model."""
    if place[:1] == ("champion",):
        place = ("model", *place[1:])
    elif place[:1] == ("candidates",) and len(place) > 1:
        place = ("model", *place[2:])
    chosen = [ways for at, ways in _WAYS if at == place and any(way & stated for way in ways)]
    displaced = {key for ways in chosen for way in ways if not way & stated for key in way}
    return displaced | {"choose_by"} if "candidates" in displaced else displaced


def _added_up(inherited: Sequence[Any], own: Sequence[Any]) -> list[Any]:
    """A table takes the place of its namesake. A name that one file has twice stays twice, and is refused later."""
    tables = list(inherited)
    positions = {_identity(table): at for at, table in enumerate(inherited) if _identity(table)}
    for table in own:
        if _identity(table) in positions:
            tables[positions.pop(_identity(table))] = table
        else:
            tables.append(table)
    return tables


def _identity(table: Any) -> str | None:
    """An alert has no name, and goes by its channel."""
    names = [table.get(key) for key in ("name", "url_env", "block")] if isinstance(table, Mapping) else []
    return next((name for name in names if isinstance(name, str)), None)


def _position_in(layer: ConfigLayer, place: Place, item: Any) -> int | None:
    items = _at(layer.settings, place)
    return next((at for at, each in enumerate(items) if each is item), None) if _is_list(items) else None


def _at(settings: Any, place: Place) -> Any:
    for key in place:
        settings = settings.get(key) if isinstance(settings, Mapping) else None
    return settings


def _without(table: Mapping[str, Any], keys: set[str]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key not in keys}


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _is_list_of_tables(value: Any) -> bool:
    return _is_list(value) and any(isinstance(each, Mapping) for each in value)
