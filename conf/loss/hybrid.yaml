defaults:
  - bce
  - ssim
  - iou
