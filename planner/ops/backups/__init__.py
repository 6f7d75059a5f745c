"""All that an installation holds, as one file that SQLite and PostgreSQL both read."""
