"""From a command line to a process per job: Hydra's entry, workers, signals and GPU claims."""
