"""Freezing a backbone, or its first stages."""

from torch import nn

from sodlab.errors import SodlabError
from sodlab.models.backbone import Backbone
from sodlab.models.layers import new_parameters
from sodlab.models.norms import BatchNorm, freeze_norm
from sodlab.models.stages import find_stages


def freeze_backbone(
    backbone: Backbone,
    stages: bool | int = True,
    norms: bool | None = None,
    size: tuple[int, int] = (224, 224),
) -> None:
    """Take a backbone's parameters out of training. What sodlab has added to it goes on training.

    No gradient is computed for the frozen part, nor passed through it.

    Args:
        backbone: On the CPU, unless all of it is frozen.
        stages: `True` for all, or how many levels of the pyramid, from the finest. In a plain
            vision transformer it counts blocks. What comes before them is frozen too.
        norms: Which batch norms keep their statistics: those of the frozen stages (`None`), none
            (`False`), or all, with their parameters (`True`).
        size: A height and width that the backbone takes.

    Example:
        >>> backbone = Backbone("test_resnet", pretrained=False)
        >>> freeze_backbone(backbone, stages=1)
        >>> [name for name, weight in backbone.trunk.named_parameters() if weight.requires_grad][0]
        'layer1.0.conv1.weight'
    """
    every_norm = {
        name: layer for name, layer in backbone.named_modules() if isinstance(layer, BatchNorm)
    }
    if stages is True:
        parameters, within = set(backbone.parameters()), list(every_norm)
    else:
        parameters, within = _first_stages(backbone, stages, size)
    for parameter in parameters - new_parameters(backbone):
        parameter.requires_grad_(False)

    backbone.frozen_norms = tuple(every_norm if norms else within if norms is None else ())
    for name in backbone.frozen_norms:
        if name in within:
            every_norm[name].eval()
        else:
            freeze_norm(every_norm[name])


def _first_stages(
    backbone: Backbone, count: int, size: tuple[int, int]
) -> tuple[set[nn.Parameter], list[str]]:
    """Return the parameters, and the names of the norms, that so many stages depend on."""
    if not count:
        return set(), []
    stages = find_stages(backbone, size)
    if count > stages.total:
        raise SodlabError(
            f"backbone.freeze is {count}, but the backbone has {stages.total} {stages.unit}. "
            "Lower it, or set backbone.freeze=true."
        )
    return (
        {backbone.get_parameter(name) for name, at in stages.of_parameter.items() if at <= count},
        [name for name, at in stages.of_norm.items() if at <= count],
    )
