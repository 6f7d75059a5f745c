"""Training. `job` turns a spec into a workload, `step` prices it, `search` and `sizing` choose, and `plan` reports."""
