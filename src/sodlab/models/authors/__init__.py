"""The checkpoints that papers' authors have released: a file per paper, with its layouts."""

from sodlab.models.authors import basnet, birefnet, f3net, inspyrenet, poolnet, u2net
from sodlab.models.authors.layout import Layout

LAYOUTS: dict[str, Layout] = {
    **basnet.LAYOUTS,
    **poolnet.LAYOUTS,
    **u2net.LAYOUTS,
    **f3net.LAYOUTS,
    **inspyrenet.LAYOUTS,
    **birefnet.LAYOUTS,
}
"""By the name that `sodlab import-weights` takes."""
