"""Which locations are in object storage, and which URLs are no location at all."""

import re
from dataclasses import dataclass
from typing import Literal

Cloud = Literal["s3", "gcs", "azure"]  # also the names of their extras

_CLOUDS: dict[str, Cloud] = {
    **dict.fromkeys(("s3", "s3a", "s3n"), "s3"),
    **dict.fromkeys(("gs", "gcs"), "gcs"),
    **dict.fromkeys(("az", "azure", "abfs", "abfss", "wasb", "wasbs"), "azure"),
}
_USUAL_SCHEME = {"s3": "s3", "gcs": "gs", "azure": "az"}
# A scheme has two letters or more, unlike a Windows drive. Hadoop's are also written with one slash.
_SCHEME = re.compile(r"[a-z][\w+.-]+(?=://)|(?:dbfs|hdfs)(?=:/)", re.IGNORECASE)
_BUCKET = re.compile(r"[\w.-]+")
_CONTAINER_AT_ACCOUNT = re.compile(r"([a-z0-9$-]{3,63})@([a-z0-9]+)\.(?:dfs|blob)\.core\.windows\.net")
_SIGNED = re.compile(r"[?&](sig|signature|x-amz-[\w-]+|x-goog-[\w-]+|access_token)=", re.IGNORECASE)
_INSTEAD = {
    "http": "download the file first, or name the object by its bucket",
    "https": "download the file first, or name the object by its bucket",
    "hdfs": "copy the files out of HDFS, or mount it",
    "dbfs": "on Databricks, write /dbfs/... or /Volumes/...",
    "file": "leave out file://",
}


@dataclass(frozen=True)
class Place:
    """A bucket, or on Azure a container."""

    cloud: Cloud
    bucket: str
    account: str | None = None  # on Azure, where the URL names it

    def url(self, key: str) -> str:
        """The URL in the spelling that every library knows."""
        return f"{_USUAL_SCHEME[self.cloud]}://{self.bucket}/{key}"


def is_url(location: str) -> bool:
    scheme, mark, _ = location.partition("://")
    return bool(mark) and scheme.lower() in _CLOUDS


def split(url: str) -> tuple[Place, str]:
    """The bucket and the key."""
    scheme, _, rest = url.partition("://")
    host, _, key = rest.partition("/")
    cloud = _CLOUDS[scheme.lower()]
    if cloud == "azure" and (match := _CONTAINER_AT_ACCOUNT.fullmatch(host)):
        return Place(cloud, match[1], match[2]), key
    return Place(cloud, host), key


def fault_in(location: str) -> str | None:
    """What is wrong with a path or URL, to follow its setting's name. It is never quoted: it may hold a secret."""
    match = _SCHEME.match(location)
    if match is None:
        return None
    scheme = match[0].lower()
    if not is_url(location):
        instead = _INSTEAD.get(scheme, "a database goes in url_env")
        return f"must be a path, or an s3://, gs:// or az:// URL, not {scheme}:; {instead}"
    place, key = split(location)
    if not _BUCKET.fullmatch(place.bucket) or _SIGNED.search(location):
        form = f"{scheme}://BUCKET/PATH"
        if place.cloud == "azure":
            form = "az://CONTAINER/PATH or abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH"
            form += " (for another host, set AZURE_STORAGE_ENDPOINT and use the first)"
        return f"must be {form}, without credentials: those come from the environment"
    if key.strip("/") and {"", ".", ".."} & set(key.rstrip("/").split("/")):
        return "must not hold //, /./ or /../ after the bucket; is a variable not set?"
    return None
