"""The imports pages."""
