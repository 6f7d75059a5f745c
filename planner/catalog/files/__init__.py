"""Accelerators, prices and clusters as files. `services` is the way in."""
