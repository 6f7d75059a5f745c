"""Bringing in models, catalogs and measured runs, and calibrating a cluster on those runs."""
