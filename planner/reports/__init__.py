"""Flat tables for dashboards and spreadsheets."""
