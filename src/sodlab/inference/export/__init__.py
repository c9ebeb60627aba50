"""A trained network as one ONNX file, from 8-bit images to saliency at their own size."""
