"""Predictors, their post-processing, the pictures that are made of their maps, and export.

Importing it loads no torch.
"""

from sodlab.inference.postprocess.base import PostProcessor, Predict
from sodlab.inference.postprocess.consensus import Consensus
from sodlab.inference.postprocess.crf import DenseCRF
from sodlab.inference.postprocess.flip import Flip
from sodlab.inference.postprocess.input_size import InputSize
from sodlab.inference.postprocess.scales import Scales
from sodlab.inference.scan_paths import scan_path

__all__ = [
    "Consensus",
    "DenseCRF",
    "Flip",
    "InputSize",
    "PostProcessor",
    "Predict",
    "Scales",
    "scan_path",
]
