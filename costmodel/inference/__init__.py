"""Serving: a job, its layouts, the cost of an engine's step, the loads put on it, and the plan."""
