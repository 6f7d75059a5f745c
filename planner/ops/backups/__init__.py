"""Backups: all that an installation holds, as one file that restores into SQLite or PostgreSQL."""
