# The constants of DSS's code. Deviations are in pixels, and in levels of 255.
crf:
  _target_: sodlab.inference.DenseCRF
  iterations: 1
  smoothness_weight: 3.0
  smoothness_sigma: 3.0
  appearance_weight: 5.0
  appearance_sigma: 60.0
  colour_sigma: 5.0
