"""What every part of the planner uses: errors, times, names, stored JSON, logs, and the settings' helpers."""
