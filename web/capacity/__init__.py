"""The capacity pages."""
