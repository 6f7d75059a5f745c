"""The one table of this app. The pages use it too, so the planner defines it."""

from planner.idempotency import IdempotencyRecord

__all__ = ["IdempotencyRecord"]
