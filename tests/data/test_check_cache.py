"""Only the first start decodes a set, and nothing stale is ever recalled."""

import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import sodlab.data
from sodlab.data import FolderSet, Inventory, SaliencySet
from sodlab.data.checks.cache import CheckCache
from sodlab.data.checks.inventories import inspect_sets
from sodlab.data.io.stamps import file_stamp
from sodlab.engine.data import _CHECKING_CODE
from sodlab.errors import SodlabError
from tests.data.files import photograph, save

MASK = np.pad(np.full((8, 8), 255, np.uint8), 8)


def settle(folder):
    while file_stamp(*folder.rglob("*.bmp")) is None:
        time.sleep(0.01)


@pytest.fixture
def inspect(tmp_path, monkeypatch):
    """Inspects four pairs, and returns the inventory with the names of the files it opened."""
    for index in range(4):
        save(tmp_path / f"images/{index}.bmp", photograph(index, (24, 24)))
        save(tmp_path / f"masks/{index}.bmp", MASK)
    opened, real = set(), Image.open

    def watched(file, *arguments, **options):
        opened.add(os.path.basename(file))  # noqa: PTH119
        return real(file, *arguments, **options)

    def run(version="1", **options):
        settle(tmp_path)
        opened.clear()
        sets = {"dataset": FolderSet(images=tmp_path / "images", masks=tmp_path / "masks")}
        with monkeypatch.context() as patch:
            patch.setattr(Image, "open", watched)
            found = inspect_sets(sets, CheckCache(tmp_path, version, **options))
        return found["dataset"], set(opened)

    return run


def test_a_second_start_decodes_only_what_has_changed(inspect, tmp_path):
    first, opened = inspect()
    assert len(opened) == 4
    assert inspect() == (first, set())

    # The same size, inode and time of modification, as `cp -p` leaves them.
    file = tmp_path / "masks/2.bmp"
    before = file.stat()
    save(file, np.roll(MASK, 3))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    changed, opened = inspect()
    assert opened == {"2.bmp"}
    assert changed.fingerprint != first.fingerprint


def test_the_readers_version_covers_all_code_that_a_check_can_reach():
    files = Path(sodlab.data.__file__).parent.rglob("*.py")
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    imported = re.findall(r"(?m)^ *(?:from|import) (sodlab\S*)", source)
    others = {name for name in imported if not name.startswith(_CHECKING_CODE)}
    assert others == {
        f"sodlab.{name}" for name in ("atomic", "console", "errors", "seals", "waiting")
    }


def test_another_reader_or_a_damaged_memory_means_a_new_look(inspect, tmp_path):
    first, everything = inspect(read_only=True)
    assert not (tmp_path / "checks").exists()
    inspect()
    assert inspect("2") == (first, everything)
    (file,) = (tmp_path / "checks").iterdir()
    file.write_bytes(file.read_bytes()[:100])
    assert inspect("2") == (first, everything)


@pytest.mark.parametrize("kind", ["image", "mask"])
def test_a_file_that_changes_after_its_check_is_not_read(inspect, tmp_path, kind):
    read = getattr(inspect()[0].samples[1], kind)
    before, file = read(), tmp_path / f"{kind}s/1.bmp"
    save(file, 255 - before)
    with pytest.raises(SodlabError, match=r"1\.bmp has changed since"):
        read()
    save(file, before)
    assert np.array_equal(read(), before)


@dataclass
class OwnSet(SaliencySet):
    name: str
    levels: np.ndarray
    count: int = 1

    def image(self):
        return photograph(0, (24, 24))

    def mask(self):
        return self.levels

    def inspect(self, key):
        return Inventory([self] * self.count, "content")


@pytest.mark.parametrize(
    ("own", "message"),
    [
        (OwnSet("a", MASK // 255), "only 0 and 1"),
        (OwnSet("a", MASK > 0), r"a must give .* \(24, 24\) bool"),
        (OwnSet("a", MASK, count=2), r"several samples have \(1\): a"),
    ],
)
def test_a_set_of_ones_own_that_would_mislead_is_refused(own, message):
    with pytest.raises(SodlabError, match=message):
        inspect_sets({"dataset": own}, CheckCache())
