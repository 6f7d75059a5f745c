"""Released migrations name the default by this path."""

from planner.core.moments import now

__all__ = ["now"]
