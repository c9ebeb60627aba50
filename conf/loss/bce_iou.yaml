defaults:
  - bce
  - iou
