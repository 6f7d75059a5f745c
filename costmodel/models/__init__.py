"""A model is a list of layers, and a layer yields operators."""
