"""The forms of text that muster reads and writes: YAML, shell, durations, tables."""
