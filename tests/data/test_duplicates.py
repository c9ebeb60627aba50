import io

import numpy as np
from PIL import Image

from sodlab.data.checks.duplicates import DuplicateIndex
from sodlab.data.thumbnails import thumbnail
from tests.data.files import photograph

SIZE = (120, 160)


def index_of(images):
    return DuplicateIndex([thumbnail(image) for image in images])


def resaved(image, size):
    file = io.BytesIO()
    Image.fromarray(image).resize(size).save(file, "JPEG", quality=60)
    return np.asarray(Image.open(file))


def test_altered_copies_are_found_among_strangers():
    photos = [photograph(seed, SIZE) for seed in range(300)]
    copies = [
        resaved(photos[7], (80, 60)),
        resaved(photos[20], (224, 224)),
        photograph(999, SIZE),
        photos[100][:, ::-1].copy(),
        np.asarray(Image.fromarray(photos[299]).convert("L").convert("RGB")),
        resaved(np.rot90(photos[5]), (90, 120)),
        resaved(photos[6][::-1], (80, 60)),
    ]
    found = dict(index_of(copies).copies_in(index_of(photos)))
    assert found == {0: 7, 1: 20, 3: 100, 4: 299, 5: 5, 6: 6}


def test_within_a_set_each_copy_is_reported_once():
    index = index_of([photograph(seed, SIZE) for seed in (0, 1, 0, 2, 0)])
    assert list(index.copies_in(index)) == [(2, 0), (4, 0)]


def test_a_shared_frame_or_a_plain_colour_is_no_copy():
    faint = [photograph(seed, SIZE) // 8 for seed in range(20)]
    framed = [np.pad(image, [(8, 8), (8, 8), (0, 0)], constant_values=255) for image in faint]
    index = index_of([*framed, *(np.full((*SIZE, 3), level, np.uint8) for level in (0, 90, 255))])
    assert list(index.copies_in(index)) == []
