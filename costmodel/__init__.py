"""Ridgeline's cost model. What this module exports is public; everything below it is internal."""

from costmodel.core.errors import SpecError
from costmodel.library import estimate

__version__ = "0.4.0"
__all__ = ["SpecError", "__version__", "estimate"]
