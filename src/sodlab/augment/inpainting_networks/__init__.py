"""The inpainting networks of the IDA and ANDA papers, for inference alone.

`deepfill` and `pconv` are plain PyTorch. `released` loads the files of their authors.
"""
