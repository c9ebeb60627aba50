defaults:
  - bce
  - ssim
