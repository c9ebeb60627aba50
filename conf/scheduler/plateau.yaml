# Follows val/${monitor}, in that score's direction.
_target_: torch.optim.lr_scheduler.ReduceLROnPlateau
factor: 0.1
patience: 2
