_target_: sodlab.training.TensorBoardTracker
