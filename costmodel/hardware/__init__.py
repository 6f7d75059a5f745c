"""An accelerator, the time of an operator on it, and the time of a collective between several."""
