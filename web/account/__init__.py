"""A user's own settings and tokens, and for admins the users, teams and catalog entries."""
