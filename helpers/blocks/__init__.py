"""What each optional block of a job file adds to a plan."""
