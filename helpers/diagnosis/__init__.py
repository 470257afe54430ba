"""From a log to the cause of a death."""
