"""What this machine remembers of its audits, for the days on which their config or their history is out of reach."""

import hashlib
import os
from pathlib import Path


def local_file(kind: str, subject: str) -> Path:
    """A file for each `subject`, in Prefect's home, which a machine that runs audits can write to already."""
    home = Path(os.environ.get("PREFECT_HOME") or "~/.prefect").expanduser()
    return home / "evalsteps" / f"{kind}-{hashlib.sha256(os.fsencode(subject)).hexdigest()[:32]}"
