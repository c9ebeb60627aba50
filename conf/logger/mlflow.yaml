_target_: sodlab.training.MLFlowLogger
tracking_uri: null
experiment_name: null
tags: {}
save_checkpoint: false
log_images: false
log_environment: false
