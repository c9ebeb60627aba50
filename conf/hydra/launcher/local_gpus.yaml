# Parallel jobs on this machine, each on GPUs of its own.
defaults:
  - joblib

n_jobs: ${parallel_jobs:${trainer.devices}}
batch_size: "1"
