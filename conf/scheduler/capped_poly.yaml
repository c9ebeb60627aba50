# InSPyReNet's.
_target_: sodlab.training.CappedPolyRate
power: 0.9
warmup: 0.1137  # 12,000 of the updates in 60 epochs of DUTS-TR, at a batch of 6
start: 0.1
floor: 1.0e-3
