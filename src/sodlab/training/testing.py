"""Scoring a trained module on a test set."""

from pathlib import Path

from sodlab.console import Progress
from sodlab.data.module import scoring_loader
from sodlab.data.pictures import write_map
from sodlab.data.sets import Inventory
from sodlab.metrics import SCORES
from sodlab.metrics.protocols import protocol_named
from sodlab.metrics.tally import Tally, measure
from sodlab.runs.results import DetailedResult
from sodlab.scoring.summary import mask_digest, summarise
from sodlab.training.module import SaliencyModule, at_mask_sizes


def score_on(
    module: SaliencyModule,
    test_set: Inventory,
    *,
    label: str,
    protocol: str,
    image_size: int | None,
    batch_size: int,
    workers: int,
    maps_folder: Path | None = None,
) -> DetailedResult:
    """Take every score at each mask's own size, on the module's device.

    The module must be in evaluation mode. With `maps_folder`, the maps are saved there.
    """
    rules, tallies, names, resized = protocol_named(protocol), [], [], 0
    digests: list[bytes] = []
    with Progress(f"Testing on {label}", len(test_set.samples)) as progress:
        for batch in scoring_loader(test_set.samples, image_size, batch_size, workers):
            maps = module.predict_maps(batch.inputs)
            fitted, masks = at_mask_sizes(maps, batch.masks)
            tallies += measure([fitted], masks, SCORES, rules)
            names += batch.names
            digests += map(mask_digest, batch.masks)
            resized += sum(one.shape != mask.shape for one, mask in zip(maps, masks, strict=True))
            if maps_folder:
                for name, one in zip(batch.names, maps, strict=True):
                    write_map(maps_folder / f"{name}.png", one.cpu().numpy())
            progress.advance(len(maps))
    return summarise(
        Tally.joined(tallies),
        names,
        digests,
        fingerprint=test_set.fingerprint,
        expected_n=test_set.official_count,
        resized_maps=resized,
        hide_f=test_set.hide_f,
    )
