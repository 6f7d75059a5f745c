"""Plans side by side, against a baseline. The compare page and the comparison report both draw on this."""
