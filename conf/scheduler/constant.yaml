_target_: sodlab.training.ConstantRate
