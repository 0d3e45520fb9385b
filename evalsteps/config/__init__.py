"""The config: its shape (`sections`), what must agree across sections (`checks`), and reading it (`reading`)."""

from evalsteps.config.gate import Gate
from evalsteps.config.model import Model
from evalsteps.config.reading import ConfigLike, read_config
from evalsteps.config.sections import Config

__all__ = ["Config", "ConfigLike", "Gate", "Model", "read_config"]
