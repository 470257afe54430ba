"""From a command line to a job: its layers read, merged and resolved."""
