"""Scenarios, which are edited, and their plans, which are not."""
