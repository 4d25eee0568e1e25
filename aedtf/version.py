"""The installed version. It has its own module, because reading it would slow every import."""

import importlib.metadata

__version__ = importlib.metadata.version("aedtf")
