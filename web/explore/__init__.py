"""The Explore pages: calculators that answer at once, and the hardware and model catalogs."""
