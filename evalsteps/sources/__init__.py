"""From a file, a folder, a query or a frame to a `Dataset`. What cannot be read for certain raises `BadData`."""

from evalsteps.sources.dataset import Dataset
from evalsteps.sources.loading import load, refuse_changed_files
from evalsteps.sources.request import Request, wanted_by
from evalsteps.sources.typed.in_memory import readable_again

__all__ = ["Dataset", "Request", "load", "readable_again", "refuse_changed_files", "wanted_by"]
