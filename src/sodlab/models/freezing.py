"""Freezing a backbone, or its first stages.

A stage is all that one level of the pyramid depends on, which autograd tells for any backbone.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from sodlab.errors import SodlabError, first_line
from sodlab.models.backbone import Backbone
from sodlab.models.norms import BatchNorm, freeze_norm


def freeze_backbone(
    backbone: Backbone,
    stages: bool | int = True,
    norms: bool | None = None,
    size: tuple[int, int] = (224, 224),
) -> None:
    """Take a backbone's parameters out of training.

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
        parameters, within = list(backbone.parameters()), list(every_norm)
    else:
        parameters, within = _first_stages(backbone, stages, every_norm, size)
    for parameter in parameters:
        parameter.requires_grad_(False)

    backbone.frozen_norms = tuple(every_norm if norms else within if norms is None else ())
    for name in backbone.frozen_norms:
        if name in within:
            every_norm[name].eval()
        else:
            freeze_norm(every_norm[name])


@contextmanager
def modes_kept(network: nn.Module) -> Iterator[None]:
    """Give each layer, or the one that has taken its name, its training mode back afterwards."""
    modes = {name: layer.training for name, layer in network.named_modules()}
    yield
    for name, layer in network.named_modules():
        layer.training = modes.get(name, layer.training)


def _first_stages(
    backbone: Backbone, count: int, norms: dict[str, BatchNorm], size: tuple[int, int]
) -> tuple[list[nn.Parameter], list[str]]:
    """Return the parameters, and the names of the norms, that so many stages depend on."""
    if not count:
        return [], []
    blocks = _transformer_blocks(backbone)
    if count > (most := len(blocks or backbone.channels)):
        raise SodlabError(
            f"backbone.freeze is {count}, but the backbone has {most} "
            f"{'blocks' if blocks else 'stages'}. Lower it, or set backbone.freeze=true."
        )
    made_by: dict[nn.Module, Any] = {}

    def note(layer: nn.Module, inputs: object, output: Any) -> None:
        made_by[layer] = (output if isinstance(output, Tensor) else output[0]).grad_fn

    with ExitStack() as hooks, modes_kept(backbone), torch.enable_grad():
        for layer in (*norms.values(), *blocks):
            hooks.enter_context(layer.register_forward_hook(note))
        try:
            levels = backbone.eval()(torch.ones(1, 3, *size, requires_grad=True))
        except (AssertionError, RuntimeError) as error:
            raise SodlabError(
                f"The backbone cannot take an image of {size[1]}×{size[0]} ({first_line(error)}). "
                "Choose another image_size or backbone."
            ) from error
        backbone.train()  # by which some models forget what they have cached for evaluation

    ends = [made_by.get(block) for block in blocks] or [level.grad_fn for level in levels]
    graph = _graph_below(ends[:count])
    leaves = {node.variable for node in graph if hasattr(node, "variable")}
    return (
        [parameter for parameter in backbone.parameters() if parameter in leaves],
        [name for name, norm in norms.items() if made_by.get(norm) in graph],
    )


def _transformer_blocks(backbone: Backbone) -> Sequence[nn.Module]:
    """Return the blocks of a timm model that keeps one resolution throughout; else nothing."""
    for model in backbone.modules():
        features, blocks = getattr(model, "feature_info", None), getattr(model, "blocks", None)
        is_timms = isinstance(features, list) and isinstance(blocks, nn.Sequential | nn.ModuleList)
        if is_timms and len({feature["reduction"] for feature in features or ()}) == 1:
            return list(blocks or ())
    return []


def _graph_below(ends: Sequence[Any]) -> set[Any]:
    """Return every node of autograd's graph that leads to one of the `ends`."""
    graph, waiting = set(), list(ends)
    while waiting:
        if (node := waiting.pop()) is not None and node not in graph:
            graph.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return graph
