_target_: sodlab.training.StepRate
drop_at: 0.75
factor: 0.1
