"""Reads a Hugging Face `config.json` into a model."""
