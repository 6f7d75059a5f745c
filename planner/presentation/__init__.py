"""Results in words, for the terminal and the pages alike. Needs no Django."""
