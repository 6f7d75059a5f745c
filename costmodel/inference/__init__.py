"""Serving. `job` turns a spec into a workload, `step` prices it, `search` chooses, and `plan` reports."""
