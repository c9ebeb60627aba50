import os

import pytest

from sodlab.data.findings import Findings
from sodlab.data.io.pairing.split_list import MAX_LIST_BYTES, read_split
from sodlab.errors import SodlabError

NAMES = ["a", "my dog", "sub/é.v1", "unlisted"]
IMAGES = [f"{name}.jpg" for name in NAMES]
MASKS = [f"{name}{suffix}.png" for name in NAMES for suffix in ("", "_edge")]


def read(tmp_path, text):
    findings = Findings("dataset")
    (tmp_path / "list.txt").write_bytes(text.encode())
    return read_split(tmp_path / "list.txt", IMAGES, MASKS, findings), findings


SAVED = {
    "unix": lambda lines: "\n".join(lines) + "\n",
    "windows": lambda lines: "\ufeff" + "\r\n\r\n".join(lines).replace("/", "\\") + " \r\n\r\n",
    "old mac": lambda lines: "\r".join(lines),
    "annotated": lambda lines: "\n".join(["image_path,Mask,comment", "# training", *lines, ",,"]),
}


@pytest.mark.parametrize("system", SAVED)
@pytest.mark.parametrize(
    "line", ["{}", "{}.jpg", "{}.JPG", "{}.png", "./{}.jpg", "C:/My Data/images/{}.jpg", '"{}",']
)
def test_lists_of_names(tmp_path, line, system):
    chosen, findings = read(tmp_path, SAVED[system]([line.format(name) for name in NAMES[:3]]))
    assert chosen == {image: [] for image in IMAGES[:3]}
    assert findings == Findings("dataset")


@pytest.mark.parametrize("system", SAVED)
@pytest.mark.parametrize(
    "line",
    [
        "DUTS-TR-Image/{0}.jpg DUTS-TR-Mask/{0}.png",
        "Image/{0}.jpg Mask/{0}.png Mask/{0}_edge.png",
        "{0}.jpg\t{0}.png",
        "{0}.jpg;{0}.png;",
        '"my images/{0}.jpg", "my masks/{0}.png"',
        "images/{0} masks/{0}",
    ],
)
def test_lists_of_pairs(tmp_path, line, system):
    chosen, findings = read(tmp_path, SAVED[system]([line.format(name) for name in NAMES[:3]]))
    assert chosen == {f"{name}.jpg": [f"{name}.png"] for name in NAMES[:3]}
    assert findings == Findings("dataset")


@pytest.mark.parametrize(
    "line",
    [
        "gone",
        "images/gone.jpg masks/a.png",
        "images/a.jpg masks/gone.png",
        "a.jpg,my dog.jpg",
        "a -1",
        "images/a masks/a masks/a_edge",
        "name",
        "a " * 5000,
    ],
    ids=lambda line: line[:40],
)
def test_a_line_that_finds_nothing_is_named(tmp_path, line):
    chosen, findings = read(tmp_path, f"unlisted\n\n{line}\n")
    assert list(chosen) == ["unlisted.jpg"]
    (fault,) = findings.faults
    assert f"line 3 '{line[:30]}" in fault


@pytest.mark.parametrize("header", ["mask,image", '"Mask path";"Image path"', "gt_file\timg,notes"])
def test_a_header_may_put_the_masks_first(tmp_path, header):
    lines = [f"masks/{name}_edge.png,images/{name}.jpg" for name in NAMES]
    chosen, findings = read(tmp_path, "\n".join([header, *lines]))
    assert chosen == {f"{name}.jpg": [f"{name}_edge.png"] for name in NAMES}
    assert findings == Findings("dataset")
    assert "`mask,image`" in read(tmp_path, "\n".join(lines))[1].faults[0]


def test_a_repeated_image_is_a_fault(tmp_path):
    (fault,) = read(tmp_path, "a\nA.jpg\n")[1].faults
    assert "repeat an image (1): line 2" in fault


def test_slipped_columns_are_pointed_out(tmp_path):
    chosen, findings = read(tmp_path, "a.jpg unlisted.png\n")
    assert chosen == {"a.jpg": ["unlisted.png"]}
    assert "name of another image (1): line 1" in findings.notes[0]


def test_lists_that_cannot_be_read_say_why(tmp_path):
    (tmp_path / "utf16.txt").write_text("a\n", encoding="utf-16")
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(MAX_LIST_BYTES + 1)
    os.mkfifo(tmp_path / "pipe.txt")
    causes = {
        "utf16": "Save it as UTF-8",
        "huge": "more than",
        "gone": "No such",
        "pipe": "regular",
    }
    for name, cause in causes.items():
        with pytest.raises(SodlabError, match=rf"{name}\.txt.*{cause}"):
            read_split(tmp_path / f"{name}.txt", IMAGES, MASKS, Findings("dataset"))
