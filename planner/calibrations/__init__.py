"""Runs measured on a cluster, and the corrections fitted to them."""
