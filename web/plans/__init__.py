"""Reading a plan."""
