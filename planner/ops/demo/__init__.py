"""The example scenarios and the demo fleet that a new installation shows, and their removal."""
