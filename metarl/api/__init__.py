"""What both the command line and Python call: single jobs, sweeps and envs."""
