"""From a job to a run directory: what every run needs."""
