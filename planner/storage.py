"""Released migrations name the field by this path."""

from planner.core.storage import ExactJSONField

__all__ = ["ExactJSONField"]
