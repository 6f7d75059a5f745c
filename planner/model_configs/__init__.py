"""The catalog of language models."""
