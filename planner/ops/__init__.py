"""Running an installation: its database, its processes, backups and the demo."""
