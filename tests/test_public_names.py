"""A released name stays for good, so the public surface changes only on purpose."""

from importlib import import_module
from pathlib import Path

import sodlab

PUBLIC = {
    "sodlab": "load",
    "sodlab.augment": """
        ANDA IDA Albumentations BatchStep CosineSchedule Epoch FixedComposites FolderInpainter
        GridMask HorizontalFlip Kornia LinearSchedule OnlineComposites OnnxInpainter
        OpenCVInpainter Policy Schedule Step StepSchedule value_at
    """,
    "sodlab.data": "FolderSet Inventory SaliencySet Sample SyntheticSet",
    "sodlab.errors": "SodlabError",
    "sodlab.losses": "BCE SSIM IoU Loss Structure Term WeightedSum",
    "sodlab.metrics": "SCORES SaliencyMetrics SaliencyScore saliency_score saliency_scores",
    "sodlab.models": """
        DSS HED BASNet BASNetBackbone Backbone Logits Network PoolNet PoolNetBackbone UNet
    """,
    "sodlab.training": """
        BASNetModule ConstantRate CosineRate DSSModule PoolNetModule Rate SaliencyModule StepRate
        TensorBoardTracker TrackedRun Tracker UNetModule WandbTracker
    """,
}


def test_exactly_these_names_are_public():
    root, found = Path(sodlab.__file__).parent, {}
    for file in root.rglob("*.py"):
        if "\n__all__ = " in file.read_text(encoding="utf-8"):
            parts = file.relative_to(root.parent).with_suffix("").parts
            module = import_module(".".join(parts).removesuffix(".__init__"))
            found[module.__name__] = {name for name in module.__all__ if hasattr(module, name)}
    assert found == {module: set(names.split()) for module, names in PUBLIC.items()}
