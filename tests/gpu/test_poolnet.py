"""PoolNet, with its speed-ups, learns on the GPU what the authors' plain loop does."""

import pytest
import torch

from benchmarks.training_runs import bare_loop, in_memory
from sodlab.doctor.networks import relative_error
from sodlab.engine.data import planned_datamodule
from sodlab.engine.initial_module import initial_module
from tests.gpu.sizes import network
from tests.plain import written_plainly
from tests.tiny import load, tiny_settings, train_tiny

pytestmark = pytest.mark.gpu


def test_a_grouped_run_moves_the_weights_as_single_images_do(device, tmp_path):
    # Each update takes the whole set, so the order of its images does not matter.
    changes = [change for change in network("poolnet") if not change.startswith("image_size")]
    changes += ["image_size=null", "group_by_size=true", "dataset.count=8", "batch_size=8"]
    changes += ["augment=none", "val_fraction=0", "checkpoint=last", "test_sets=[]", "epochs=3"]
    changes += ["optimizer=sgd", "optimizer.lr=1e-5", "optimizer.weight_decay=0"]
    changes += ["scheduler=constant"]
    settings = tiny_settings(tmp_path, *changes)
    first = initial_module(settings, planned_datamodule(settings), None, resumes=False)
    trained = load(train_tiny(tmp_path, *changes))["state_dict"]

    plain, loss = written_plainly(first.network).to(device), first.loss.to(device)
    ((images, masks),) = in_memory(settings, 8)
    singles = list(zip(images.contiguous().split(1), masks.split(1), strict=True))
    optimizer = torch.optim.SGD(plain.parameters(), 1e-5, momentum=0.9)
    bare_loop(lambda image, mask: loss(plain(image).final, mask).total, optimizer, singles * 3, 8)

    def movement(weights, part):
        before = dict(first.network.get_submodule(part).named_parameters(part))
        return torch.cat([(weights(name).cpu() - before[name]).flatten() for name in before])

    for part in ("backbone", "laterals", "pyramid", "merges", "last", "head"):
        found = movement(lambda name: trained[f"network.{name}"], part)
        # TF32 flips about one ReLU in a thousand, which moves gradients by a few percent.
        assert relative_error(found, movement(plain.get_parameter, part)) < 0.2, part
