import os
from itertools import permutations

import pytest

from sodlab.data import FolderSet
from sodlab.data.io import listing
from sodlab.data.io.listing import list_pictures
from sodlab.errors import SodlabError
from sodlab.scoring.layout import find_layout
from tests.data.files import save_set


def test_pipes_devices_and_links_to_themselves_are_passed_over(tmp_path):
    (tmp_path / "a.png").touch()
    os.mkfifo(tmp_path / "pipe.png")
    links = {"b.png": "a.png", "to_pipe.png": "pipe.png", "device.png": os.devnull}
    links |= {"self.png": "self.png", "self": "self", "x.png": "y.png", "y.png": "x.png"}
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    assert list_pictures(tmp_path) == ["a.png", "b.png"]


def test_a_link_to_a_lost_file_does_not_shrink_a_set(tmp_path):
    folders = save_set(tmp_path, "a")
    for folder in folders.values():
        (folder / "b.png").symlink_to("gone.png")
    assert "b.png" in FolderSet(**folders).inspect("dataset").faults[0]


def test_each_folder_is_listed_once_under_its_own_name(tmp_path):
    for name in "abcdef":
        (tmp_path / name).mkdir()
        (tmp_path / name / "1.png").touch()
    for here, there in permutations("abcdef", 2):
        (tmp_path / here / there).symlink_to(tmp_path / there)
    (tmp_path / "0").symlink_to("f")
    assert list_pictures(tmp_path) == [f"{name}/1.png" for name in "abcdef"]
    assert list_pictures(tmp_path / "a") == ["1.png", *(f"{name}/1.png" for name in "bcdef")]


def test_two_folders_of_images_may_share_their_masks_through_a_link(tmp_path):
    folders = save_set(tmp_path, ["clear/1", "fog/1"])
    (tmp_path / "masks/fog/1.png").unlink()
    (tmp_path / "masks/fog").rmdir()
    (tmp_path / "masks/fog").symlink_to("clear")
    samples = FolderSet(**folders).inspect("dataset").samples
    assert [sample.name for sample in samples] == ["clear/1", "fog/1"]
    assert find_layout(*folders.values()).sets[0].masks == ["clear/1.png", "fog/1.png"]


def test_absurd_trees_are_refused(tmp_path, monkeypatch):
    deepest = tmp_path.joinpath(*"d" * 100)
    deepest.mkdir(parents=True)
    (deepest / "a.png").touch()
    assert len(list_pictures(tmp_path)) == 1
    (deepest / "d").mkdir()
    with pytest.raises(SodlabError, match="more than 100 deep"):
        list_pictures(tmp_path)
    monkeypatch.setattr(listing, "MAX_ENTRIES", 50)
    with pytest.raises(SodlabError, match="more than 50 files"):
        list_pictures(tmp_path)
