"""Finds runs, and reads their directories and their true state."""
