"""The Python side of lib/commands/."""
