_target_: sodlab.training.Tracker
