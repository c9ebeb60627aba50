"""Classical saliency methods that need no training, to compare a network's scores with.

Each is a function from an (H, W, 3) uint8 RGB image to (H, W) saliency in [0, 1].
`docs/baselines.md` gives their definitions and scores.
"""

from functools import partial

from sodlab.baselines.boundary_connectivity import boundary_connectivity
from sodlab.baselines.cluster_cosaliency import cluster_cosaliency
from sodlab.baselines.frequency_tuned import frequency_tuned
from sodlab.baselines.histogram_contrast import histogram_contrast
from sodlab.baselines.itti import itti
from sodlab.baselines.liu import liu, liu_box, liu_cut
from sodlab.baselines.manifold_ranking import manifold_ranking
from sodlab.baselines.predictor import GroupMethod, Method
from sodlab.baselines.priors import centre, zeros
from sodlab.baselines.region_contrast import region_contrast

BASELINES: dict[str, Method] = {
    "zeros": zeros,
    "centre": centre,
    "ft": frequency_tuned,
    "ft_squared": partial(frequency_tuned, squared=True),
    "hc": histogram_contrast,
    "rc": region_contrast,
    "rc_2011": partial(region_contrast, priors=False),
    "mr": manifold_ranking,
    "rbd": boundary_connectivity,
    "itti": itti,
    "liu": liu,
    "liu_cut": liu_cut,
    "liu_box": liu_box,
    "cbcs": GroupMethod(cluster_cosaliency),
}
