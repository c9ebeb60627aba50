# LaMa (Suvorov et al., WACV 2022), as OpenCV publishes it.
defaults:
  - onnx
  - _self_

hub_file: opencv/inpainting_lama/inpainting_lama_2025jan.onnx
