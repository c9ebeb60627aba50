# @package hydra
# Replaces Hydra's default, a dated folder per launch: sodlab names run folders itself.
run:
  dir: .
sweep:
  dir: ${path:${output_root}}/.sweeps/${now:%Y-%m-%d_%H-%M-%S-%f}
  subdir: ${hydra.job.num}
