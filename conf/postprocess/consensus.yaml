# Co-saliency. The images of one folder are a group.
consensus:
  _target_: sodlab.inference.Consensus
  grid: 14
