# The average is what is validated and tested. It spans about 1 / (1 - decay) updates.
ema:
  _target_: pytorch_lightning.callbacks.EMAWeightAveraging
  decay: 0.99
