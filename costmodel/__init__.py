"""Ridgeline's cost model. What this module exports is public; everything below it is internal."""

from costmodel.dispatch import estimate
from costmodel.errors import SpecError

__version__ = "0.1.0"
__all__ = ["SpecError", "__version__", "estimate"]
