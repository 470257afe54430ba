"""What is known of where a job runs: site profiles, instance types, this machine and its Slurm."""
