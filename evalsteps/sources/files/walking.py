"""Finding files on disk through folders and globs, where links may lead to one place twice, or in a circle."""

import glob
import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath

_ANY_FOLDERS = re.compile(r"(?<![^/\\])\*\*(?:[/\\]+|$)")  # ** as a whole part of a path
Narrowing = Callable[[Sequence[Path]], list[Path]]  # from folders to those that are worth a look


def is_hidden(name: str) -> bool:
    return any(part.startswith((".", "_", "~$")) and "=" not in part for part in PurePosixPath(name).parts)


def walk(top: Path, needed: Narrowing) -> Iterator[tuple[Path, list[Path]]]:
    """Each needed folder that is not hidden, with its files. It comes once, by its own name rather than a link's."""
    seen = set()
    waiting = deque([top])
    while waiting:
        folder = waiting.popleft()
        real = folder.resolve()
        if real in seen:
            continue
        seen.add(real)
        with os.scandir(folder) as listing:
            entries = sorted((entry for entry in listing if not is_hidden(entry.name)), key=lambda entry: entry.name)
        for inner in needed([Path(entry) for entry in entries if entry.is_dir()]):
            if not inner.is_symlink():
                waiting.appendleft(inner)
            elif not real.is_relative_to(inner.resolve()):  # a link upwards would bring in all that is there
                waiting.append(inner)
        yield folder, [Path(entry) for entry in entries if not entry.is_dir()]


def matches(pattern: str, folder: Path, needed: Narrowing) -> list[Path]:
    """The paths that match a pattern. glob.glob is not used, since its ** follows links in circles."""
    before, *after = _ANY_FOLDERS.split(pattern, maxsplit=1)
    found = [folder / name for name in glob.glob(before, root_dir=folder)] if before else [folder]
    if not after:
        return found
    below = [each for start in found if start.is_dir() for each, _ in walk(start, needed)]
    return [match for each in below for match in matches(after[0], each, needed)]
