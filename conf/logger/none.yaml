_target_: sodlab.training.NoLogger
