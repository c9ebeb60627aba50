# Replaces Hydra's default, which would leave a log file in the working directory.
version: 1
disable_existing_loggers: false
root: null
