"""Meta-measures: how often a score prefers a map that ignores the image (Margolin et al., 2014)."""

import zlib
from collections.abc import Sequence

import numpy as np
import torch

from sodlab.baselines.priors import centre
from sodlab.console import Progress
from sodlab.data.threads import map_in_threads
from sodlab.errors import SodlabError
from sodlab.metrics.comparison import IMAGE_SCORES
from sodlab.metrics.names import higher_is_better
from sodlab.metrics.protocols import Protocol
from sodlab.metrics.tally import Tally, measure
from sodlab.scoring.folders import SavedMapScorer, image_name

_BLIND_MAPS = ("centre", "noise")
_NOISE_MEAN, _NOISE_DEVIATION = 0.5, 0.15
# A mean of equal scores may differ from them by its rounding.
_TIE = 1e-9


def per_image_scores(scores: Sequence[str], named: Sequence[str]) -> tuple[str, ...]:
    """Return those of the scores that each image has. Another is refused if it was `named`."""
    if whole := [score for score in scores if score in named and score not in IMAGE_SCORES]:
        raise SodlabError(
            f"Meta-measures count images, but only a whole set has {', '.join(whole)}. Give "
            "--scores that each image has, such as s_measure, mean_f or adaptive_e."
        )
    return tuple(score for score in scores if score in IMAGE_SCORES)


def blind_wins(
    scorer: SavedMapScorer, scores: tuple[str, ...], protocol: Protocol
) -> dict[str, dict[str, np.ndarray]]:
    """Return, by score and blind map, (n,) bool: where that map beats the methods' mean score.

    The n images are those of which every method has a map.
    """
    mask_set, methods = scorer.mask_set, scorer.mask_set.methods
    files = [file for file in mask_set.masks if all(file in method.maps for method in methods)]
    if not files:
        raise SodlabError(f"No mask in {mask_set.folder} has a map from every method. Add maps.")
    tables = [detailed.images for detailed in scorer.score(scores, protocol).values()]
    places = [{name: at for at, name in enumerate(table["name"])} for table in tables]
    rows = [[place[image_name(file)] for file in files] for place in places]
    blind = _score_blind_maps(scorer, files, scores, protocol)

    wins = {}
    for score in scores:
        values = [np.array(table[score])[own] for table, own in zip(tables, rows, strict=True)]
        sign, mean = 1 if higher_is_better(score) else -1, np.mean(values, axis=0)
        wins[score] = {
            name: sign * (tally.per_image()[score].numpy() - mean) > _TIE
            for name, tally in blind.items()
        }
    return wins


def _score_blind_maps(
    scorer: SavedMapScorer, files: Sequence[str], scores: tuple[str, ...], protocol: Protocol
) -> dict[str, Tally]:
    def work(file: str) -> list[Tally]:
        mask = scorer.read_mask(file)
        random = np.random.RandomState(zlib.crc32(ascii(image_name(file)).encode()))
        noise = random.normal(_NOISE_MEAN, _NOISE_DEVIATION, mask.shape).clip(0, 1)
        levels = (np.rint(255 * blind).astype(np.uint8) for blind in (centre(mask), noise))
        maps = [[torch.from_numpy(blind)] for blind in levels]
        return measure(maps, [torch.from_numpy(mask)], scores, protocol)

    by_image = []
    with Progress("Scoring blind maps", len(files)) as progress:
        for tallies in map_in_threads(work, files):
            by_image.append(tallies)
            progress.advance()
    by_map = map(Tally.concatenate, zip(*by_image, strict=True))
    return dict(zip(_BLIND_MAPS, by_map, strict=True))
