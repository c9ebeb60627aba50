_target_: sodlab.training.TriangularRate
steps: 32
