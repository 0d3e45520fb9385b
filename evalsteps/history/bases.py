"""Which of several configs are only the bases of others: a shell's `*.toml` names those too."""

import os
from collections.abc import Sequence
from pathlib import Path

from evalsteps.config import read_config
from evalsteps.config.salvage import Salvaged, salvage
from evalsteps.history.location import store_of
from evalsteps.history.runs import History
from evalsteps.support.errors import ConfigError, EvalstepsError


def bases_among(paths: Sequence[Path]) -> list[Path]:
    """The configs that another of them extends, and that are no audits themselves."""
    salvaged = {path: salvage(path) for path in paths}
    bases = {os.path.realpath(path): set(map(os.path.realpath, found.bases)) for path, found in salvaged.items()}

    def is_extended(file: str) -> bool:
        """Files that extend each other are all broken, and none of them may be left out."""
        return any(file in its_bases and other not in bases[file] for other, its_bases in bases.items())

    return [path for path in paths if is_extended(os.path.realpath(path)) and not _is_audit(path, salvaged[path])]


def _is_audit(path: Path, found: Salvaged) -> bool:
    """Whether the file is a whole config with a name, or has run."""
    if found.is_named and _is_whole(path):
        return True
    try:
        return bool(History(store_of(found.name, found.history_path, found.history_folder)).folders())
    except EvalstepsError:  # it may have run
        return found.is_named


def _is_whole(path: Path) -> bool:
    try:
        read_config(path)
    except ConfigError:
        return False
    return True
