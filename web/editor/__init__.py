"""Writing a scenario: by form or as YAML, with a live estimate."""
