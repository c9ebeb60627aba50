_target_: sodlab.training.PolyRate
power: 0.9
warmup: 0.0
