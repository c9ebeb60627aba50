accelerator: auto
precision: auto
accumulate_grad_batches: 1
gradient_clip_val: null
log_every_n_steps: 20
