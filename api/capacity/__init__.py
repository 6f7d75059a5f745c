"""Pools, requests, their reports and their exports."""
