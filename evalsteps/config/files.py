"""A config's files: the one that was named, and the bases that it extends."""

import io
import os
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalsteps.support.decoding import UNICODE, detect_encoding
from evalsteps.support.errors import ConfigError

MAX_BYTES = 1 << 20
EXTENDS = "extends"


@dataclass(frozen=True)
class ConfigLayer:
    """What one file says by itself. Settings that are passed from Python have no path."""

    path: Path | None
    settings: Mapping[str, Any]

    @property
    def title(self) -> str:
        return "the config" if self.path is None else str(self.path)

    @property
    def folder(self) -> Path:
        """Where its relative paths start."""
        return Path() if self.path is None else self.path.absolute().parent

    def base_path(self) -> Path | None:
        if self.settings.get(EXTENDS) is None:
            return None
        written = self.settings[EXTENDS]
        text = os.fspath(written) if isinstance(written, os.PathLike) else written
        if not isinstance(text, str) or not text.strip() or "://" in text or "\0" in text:
            raise ConfigError(f'{self.title}: extends must be the path of one file, such as "base.toml"')
        return (Path() if self.path is None else self.path.parent) / os.path.expanduser(text)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"cannot read the config {path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise ConfigError(f"{path} is larger than 1 MiB, the limit for a config. Is it the data file?")
    try:
        text = content.decode(detect_encoding(io.BytesIO(content), UNICODE)).removeprefix("\ufeff")
        return tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path} is not UTF-8 (line {line}); save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML: {error}") from None


def bases_of(layer: ConfigLayer, read: Callable[[Path], Mapping[str, Any]] = read_toml) -> Iterator[ConfigLayer]:
    """The files that this one extends, the nearest first."""
    chain = [layer]
    while (path := chain[-1].base_path()) is not None:
        if os.path.realpath(path) in (os.path.realpath(each.path) for each in chain if each.path):
            circle = " extends ".join([*(each.title for each in chain), str(path)])
            raise ConfigError(f"{layer.title}: extends goes in a circle: {circle}")
        try:
            chain.append(ConfigLayer(path, read(path)))
        except ConfigError as error:
            raise ConfigError(f"{chain[-1].title}: extends: {error}") from None
        yield chain[-1]
