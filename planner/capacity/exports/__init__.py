"""Bookings as text for an operator to apply, so that Ridgeline holds no cluster credentials."""
