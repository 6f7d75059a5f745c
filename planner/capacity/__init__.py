"""Pools, the requests made of them, bookings and usage."""
