"""A scenario with one of these names has a plan that misbehaves."""

POISON = "Kills its worker"
ENDLESS = "Never ends"
