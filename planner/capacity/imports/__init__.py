"""Imports as things: reading, matching and writing a sheet of bookings, the site's import jobs, and undoing."""
