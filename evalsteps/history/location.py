"""Where an audit keeps its history."""

import hashlib
import re
from pathlib import Path

from evalsteps.support.cloud import objects, urls
from evalsteps.support.storage import Bucket, Folder, Store

DEFAULT_PATH = ".evalsteps"


def store_of(name: str, path: str | None, folder: Path) -> Store:
    """A relative `path` starts at `folder`."""
    if path and urls.is_url(path):
        return Bucket(f"{path.rstrip('/')}/{folder_name(name)}")
    return Folder(_local_root(path or DEFAULT_PATH, folder) / folder_name(name))


def exists(path: str, folder: Path) -> bool:
    if urls.is_url(path):
        return objects.bucket_exists(f"{path.rstrip('/')}/")
    return _local_root(path, folder).is_dir()


def _local_root(path: str, folder: Path) -> Path:
    return folder / Path(path).expanduser()


def folder_name(name: str) -> str:
    """A name that had to be changed gets a hash, so that two audits never share a folder."""
    slug = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-")[:80]
    if slug == name:
        return slug
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return f"{slug}-{digest}" if slug else digest
