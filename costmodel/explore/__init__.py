"""One module for each of the small kinds of spec."""
