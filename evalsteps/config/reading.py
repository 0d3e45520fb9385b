"""From a file, a dict or a `Config` to a checked `Config`, or to one error that lists every mistake."""

import os
import typing
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from evalsteps.config.checks.across import mistakes
from evalsteps.config.files import EXTENDS, ConfigLayer, bases_of, read_toml
from evalsteps.config.merging import Merged
from evalsteps.config.mistakes import TODO, Mistake, about, under
from evalsteps.config.sections import Config, Labels, Reference, Training
from evalsteps.support.errors import ConfigError
from evalsteps.support.words import suggestion

ConfigLike = str | os.PathLike[str] | Mapping[str, Any] | Config

_NAMELESS = about("history.path", "needs a name at the top: runs are kept under it, and a file may be renamed")
_NAMELESS_CHILD = Mistake("a config with a history.path needs a name of its own at the top; a base's is not inherited")
_PLAIN_WORDS = {
    "tuple_type": "must be a list",
    "dict_type": "must be a table",
    "model_type": "must be a table",
    "string_type": "must be text in quotes",
    "float_type": "must be a number, without quotes",
}
_FORMS = {
    "separator": "one character, and not a quote",
    "schema": '"module:Name", such as "checks:Predictions"',
    "block": '"type/name", such as "slack-webhook/ops"',
    "dask": '"local", or the address of a scheduler such as "tcp://scheduler:8786"',
}


def read_config(source: ConfigLike, given: Mapping[str, Any] | None = None) -> Config:
    """`given` has, by section, the rows that are passed from Python. That section may then be left out."""
    merged, passed = _merged(source), {section for section, rows in (given or {}).items() if rows is not None}
    if isinstance(source, Config):
        config = source
        is_named = "name" in source.model_fields_set
    else:
        config = _validate(merged)
        is_named = "name" in merged.settings
    for section, empty in (("reference", Reference), ("labels", Labels), ("training", Training)):
        if section in passed and section not in config.sources:
            config = config.model_copy(update={section: empty()})
    found = [*_source_mistakes(config, passed), *mistakes(config)]
    if config.history.path and not is_named:
        found.append(_NAMELESS_CHILD if len(merged.layers) > 1 else _NAMELESS)
    if found:
        raise _error(merged, found)
    return config


def _source_mistakes(config: Config, passed: Collection[str]) -> Iterator[Mistake]:
    for section, source in (("reference", config.reference), ("training", config.training)):
        if source and not (section in passed or source.path or source.url_env):
            yield under(section, f"give path, or url_env with query; from Python, pass {section}=")
    labels, with_labels = config.labels, "labels" in passed
    if labels is None or labels.apart:
        return
    if with_labels and not (labels.on or config.data.id):
        yield under("labels", "set data.id, or on, to say which prediction each label belongs to")
    if not with_labels and (labels.on or not (labels.mature_after or labels.first_due)):
        yield under("labels", "give path, or url_env with query; from Python, pass labels=")


def _merged(source: ConfigLike) -> Merged:
    if isinstance(source, Config):
        own = ConfigLayer(None, {})
    elif isinstance(source, Mapping):
        own = ConfigLayer(None, source)
    elif isinstance(source, str | os.PathLike):
        own = ConfigLayer(Path(source), read_toml(Path(source)))
    else:
        raise ConfigError(f"a config is a path, a dict or a Config, not {type(source).__name__}")
    return Merged([own, *bases_of(own)])


def _validate(merged: Merged) -> Config:
    default_name = {"name": merged.own.path.stem} if merged.own.path else {}
    try:
        config = Config.model_validate(default_name | merged.settings)
    except ValidationError as error:
        raise _error(merged, [_describe(each) for each in error.errors()]) from None
    config._folder = merged.own.folder
    config._folders = merged.folders
    return config


def _error(merged: Merged, found: Sequence[Mistake]) -> ConfigError:
    origin = merged.own.title
    distinct = list(dict.fromkeys(map(merged.located, found)))
    if len(distinct) == 1:
        return ConfigError(f"{origin}: {distinct[0]}")
    return ConfigError(f"{origin} has {len(distinct)} mistakes:" + "".join(f"\n  {each}" for each in distinct[:30]))


def _describe(error: ErrorDetails) -> Mistake:
    location = error["loc"]
    kind = error["type"]
    if kind == "extra_forbidden" and location == (TODO,):
        questions = error["input"] if isinstance(error["input"], list | tuple) else [error["input"]]
        return under(location, f"{'; '.join(map(str, questions))}. Settle that, and delete the {TODO}.")
    if kind == "extra_forbidden":
        return under(location, f"unknown key. {_where_it_belongs(str(location[-1]), _section_at(location[:-1]))}")
    if kind == "missing":
        return about(location, "is missing")
    if kind == "tuple_type" and len(location) == 1:
        return about(location, f"must be a list of tables; write [[{location[0]}]], with double brackets")
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if kind == "string_pattern_mismatch":
        message = f"must be {_FORMS[str(location[-1])]}"
    return under(location, _PLAIN_WORDS.get(kind, message))


def _where_it_belongs(key: str, section: type[BaseModel]) -> str:
    known = [field.alias or name for name, field in section.model_fields.items()]
    nearest = suggestion(key, [*known, EXTENDS] if section is Config else known)
    if key in (*Config.model_fields, EXTENDS):
        return f"{key} belongs at the top level, above the first [section]. {nearest}"
    homes = [name for name in Config.model_fields if key in _section_at((name,)).model_fields]
    return f"It belongs under [{homes[0]}]. {nearest}" if homes else nearest


def _section_at(location: Sequence[int | str]) -> type[BaseModel]:
    """The model of the section that `location` starts in, which may be wrapped, as in `tuple[Gate, ...] | None`."""
    pending: list[Any] = [Config.model_fields[str(location[0])].annotation] if location else []
    while pending:
        candidate = pending.pop()
        if isinstance(candidate, type) and issubclass(candidate, BaseModel):
            return candidate
        pending.extend(typing.get_args(candidate))
    return Config
