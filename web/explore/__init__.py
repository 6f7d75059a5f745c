"""Small questions answered at once, and the catalogs."""
