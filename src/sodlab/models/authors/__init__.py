"""The checkpoints that papers' authors have released: a file per paper, with its layouts."""

from sodlab.models.authors import basnet, poolnet
from sodlab.models.authors.layout import Layout

LAYOUTS: dict[str, Layout] = {
    **basnet.LAYOUTS,
    **poolnet.LAYOUTS,
}
"""By the name that `sodlab import-weights` takes."""
