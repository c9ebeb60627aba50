"""Dividing any backbone into stages, for freezing and for layer-wise decay of the rate.

A stage is what one level of the pyramid depends on and no finer one does, which autograd tells.
In a plain vision transformer, each block is a stage.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from sodlab.errors import SodlabError, first_line
from sodlab.models.backbone import Backbone
from sodlab.models.layers import new_parameters
from sodlab.models.norms import BatchNorm


class Stages(NamedTuple):
    """Where a backbone's parameters and batch norms lie, counted from 1 at the input.

    Attributes:
        total: How many stages there are.
        unit: What a user calls them: `stages` or `blocks`.
        of_parameter: By name, the stage of each parameter that trains and that a stage depends
            on. A transformer's embeddings have 0.
        of_norm: The same for batch norms.
    """

    total: int
    unit: str
    of_parameter: dict[str, int]
    of_norm: dict[str, int]


def find_stages(backbone: Backbone, size: tuple[int, int] = (224, 224)) -> Stages:
    """Trace a backbone on the CPU, with an image of a height and width that it takes.

    Example:
        >>> stages = find_stages(Backbone("test_resnet", pretrained=False))
        >>> stages.total, stages.of_parameter["trunk.layer1.0.conv1.weight"]
        (5, 2)
    """
    norms = {name: part for name, part in backbone.named_modules() if isinstance(part, BatchNorm)}
    blocks = _transformer_blocks(backbone)
    made_by: dict[nn.Module, Any] = {}
    embedding: list[Any] = []

    def note(layer: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
        made_by[layer] = (output if isinstance(output, Tensor) else output[0]).grad_fn
        if blocks and layer is blocks[0]:
            embedding.extend(part.grad_fn for part in inputs if isinstance(part, Tensor))

    with ExitStack() as hooks, modes_kept(backbone), torch.enable_grad():
        for layer in (*norms.values(), *blocks):
            hooks.enter_context(layer.register_forward_hook(note))
        try:
            levels = backbone.eval()(
                torch.ones(1, 3 + backbone.cue_channels, *size, requires_grad=True)
            )
        except (AssertionError, RuntimeError) as error:
            raise SodlabError(
                f"The backbone cannot take an image of {size[1]}×{size[0]} ({first_line(error)}). "
                "Choose another image_size or backbone."
            ) from error
        backbone.train()  # by which some models forget what they have cached for evaluation

    ends = [made_by.get(block) for block in blocks] or [level.grad_fn for level in levels]
    of_node = _first_stage_of_nodes([embedding, *([end] for end in ends)])
    of_leaf = {node.variable: at for node, at in of_node.items() if hasattr(node, "variable")}
    return Stages(
        len(ends),
        "blocks" if blocks else "stages",
        {name: of_leaf[p] for name, p in backbone.named_parameters() if p in of_leaf},
        {name: of_node[made_by[n]] for name, n in norms.items() if made_by.get(n) in of_node},
    )


def decay_rate_by_stage(backbone: Backbone, decay: float, size: tuple[int, int]) -> None:
    """Set `lr_scales`: 1 for the last stage, and `decay` times as much for each before it.

    Example:
        >>> backbone = Backbone("test_resnet", pretrained=False)
        >>> decay_rate_by_stage(backbone, 0.5, (64, 64))
        >>> dict(backbone.lr_scales)["trunk.layer3.0.conv1.weight"]
        0.5
    """
    stages, new = find_stages(backbone, size), new_parameters(backbone)
    backbone.lr_scales = tuple(
        (name, decay ** (stages.total - stage))
        for name, stage in stages.of_parameter.items()
        if backbone.get_parameter(name) not in new
    )


@contextmanager
def modes_kept(network: nn.Module) -> Iterator[None]:
    """Give each layer, or the one that has taken its name, its training mode back afterwards."""
    modes = {name: layer.training for name, layer in network.named_modules()}
    yield
    for name, layer in network.named_modules():
        layer.training = modes.get(name, layer.training)


def _transformer_blocks(backbone: Backbone) -> Sequence[nn.Module]:
    """Return the blocks of a timm model that keeps one resolution throughout; else nothing."""
    for model in backbone.modules():
        features, blocks = getattr(model, "feature_info", None), getattr(model, "blocks", None)
        is_timms = isinstance(features, list) and isinstance(blocks, nn.Sequential | nn.ModuleList)
        if is_timms and len({feature["reduction"] for feature in features or ()}) == 1:
            return list(blocks or ())
    return []


def _first_stage_of_nodes(ends: Sequence[Sequence[Any]]) -> dict[Any, int]:
    """Return, for each node of autograd's graph, the first stage to whose `ends` it leads."""
    stages: dict[Any, int] = {}
    for stage, nodes in enumerate(ends):
        waiting = list(nodes)
        while waiting:
            if (node := waiting.pop()) is not None and node not in stages:
                stages[node] = stage
                waiting += [earlier for earlier, _ in node.next_functions]
    return stages
