"""What `muster report` reads and draws."""
