"""Plans side by side, against a baseline, for the compare page, the comparison report and the terminal.

Only `comparison` reads the database. The other modules work without Django.
"""
