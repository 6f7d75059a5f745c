"""Imports and exports accelerators, prices and clusters as files. The entry points are in `services`."""
