"""A project on the pools' calendars: placing its stages, filing them, and deciding them together."""
