_target_: sodlab.training.CosineRate
warmup: 0.15
