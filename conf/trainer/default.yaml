accelerator: auto
devices: 1
precision: auto
sync_batchnorm: false
accumulate_grad_batches: 1
gradient_clip_val: null
log_every_n_steps: 20
checkpoint_minutes: 10
