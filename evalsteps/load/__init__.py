"""From a file, a folder, a query or a frame to a `Dataset`. What cannot be read for certain raises `BadData`."""

from evalsteps.load.dataset import Dataset
from evalsteps.load.in_memory import readable_again
from evalsteps.load.request import Request, wanted_by
from evalsteps.load.sources import load, refuse_changed_files

__all__ = ["Dataset", "Request", "load", "readable_again", "refuse_changed_files", "wanted_by"]
