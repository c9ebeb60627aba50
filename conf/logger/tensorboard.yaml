_target_: sodlab.training.TensorBoardLogger
