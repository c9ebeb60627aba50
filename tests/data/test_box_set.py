import pickle

import numpy as np
import pytest
from PIL import Image

from sodlab.data import BoxSet
from sodlab.errors import SodlabError
from tests.scoring.files import save
from tests.tiny import overrides

HEADER = "image,xmin,ymin,xmax,ymax"
VOC = """<annotation><size><width>{width}</width><height>6</height></size>
<object><part><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>8</xmax><ymax>6</ymax></bndbox></part>
<bndbox><xmin>3</xmin><ymin>2</ymin><xmax>5</xmax><ymax>4</ymax></bndbox></object></annotation>"""


@pytest.fixture
def images(tmp_path):
    return save(tmp_path / "images", {"pets/cat.png": np.zeros((6, 8, 3), np.uint8)})


def from_csv(images, *lines, **settings):
    boxes = images.with_name("boxes.csv")
    boxes.write_text("\r\n".join(lines), encoding="utf-8-sig")
    return BoxSet(images=images, boxes=boxes, **settings).inspect("dataset")


def from_voc(images, text):
    images.with_name("voc").mkdir()
    (images.with_name("voc") / "cat.xml").write_text(text)
    return BoxSet(images=images, boxes=images.with_name("voc")).inspect("dataset")


def test_both_formats_give_the_same_set(images):
    listed = from_csv(images, "Filename, class, xmin, ymin, xmax, ymax", r"pets\cat.jpg,x,2,1,5,4")
    voc = from_voc(images, VOC.format(width=8))
    sample = pickle.loads(pickle.dumps(listed.samples[0]))
    assert (sample.name, sample.image().shape, listed.faults) == ("pets/cat", (6, 8, 3), [])
    np.testing.assert_array_equal(sample.mask(), np.pad(np.full((3, 3), 255), ((1, 2), (2, 3))))
    assert listed.fingerprint == voc.fingerprint
    assert listed.fingerprint == from_csv(images, f",{HEADER}", "0,cat,2.0,1,5,4").fingerprint
    assert listed.fingerprint != from_csv(images, HEADER, "cat,2,1,5,5").fingerprint


@pytest.mark.parametrize("separator", ",;\t")
def test_a_table_is_read_as_a_spreadsheet_saves_it(images, separator):
    (images / "pets/cat.png").rename(images / "my  cat.png")
    header = f"{HEADER},annotator"
    rows = "Boxes,,", header, "my  cat,0,0,2,6,Al", ",,,,,", header, "my  cat,4,0,6,6,al "
    found = from_csv(images, *(row.replace(",", separator) for row in rows))
    assert found.samples[0].mask()[0].tolist() == [255, 255, 0, 0, 255, 255, 0, 0]


def test_a_level_is_the_share_of_annotators_who_marked_the_pixel(images):
    rows = ["cat,0,0,2,6,a", "cat,1,0,3,6,a", "cat,-1,0,2,6,b", "cat,0,0,1,6,c", "cat,,,,,d"]
    found = from_csv(images, f"{HEADER},annotator", *rows)
    assert found.samples[0].mask()[0, :4].tolist() == [191, 128, 64, 0]
    assert found.fingerprint == from_csv(images, f"{HEADER},annotator", *rows[::-1]).fingerprint


@pytest.mark.parametrize("sides", ["8,6", "8.0,6.0", "3,3", "0,0", ","])
def test_width_and_height_may_be_the_images_or_the_boxes_or_unknown(images, sides):
    found = from_csv(images, f"{HEADER},width,height", f"cat,2,1,5,4,{sides}")
    assert not found.faults
    assert found.fingerprint == from_csv(images, HEADER, "cat,2,1,5,4").fingerprint


def test_an_image_without_a_label_is_never_taken_as_empty(images):
    save(images, {"dog.png": np.zeros((6, 8), np.uint8)})
    assert "++dataset.skip_unlabelled=true" in from_csv(images, HEADER, "cat,2,1,5,4").faults[0]
    found = from_csv(images, HEADER, "cat,2,1,5,4", skip_unlabelled=True)
    assert (len(found.samples), found.faults) == (1, [])
    assert not from_csv(images, HEADER, "cat,2,1,5,4", "dog,,,,").samples[0].mask().any()


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["image,x,y,w,h"], "no line that names the columns image, xmin"),
        ([HEADER], "has no rows"),
        ([HEADER, "cat,2,5,1,5,4"], "a cell has no column"),
        ([f"{HEADER},annotator", "cat,2,1,5,4,a", "cat,0,0,2,2,"], "names no annotator"),
        ([HEADER, "cat,2,1,5,4", ",0,0,2,2"], "names no image"),
        ([HEADER, "cat,2,1,5"], "Line 2 of"),
        ([HEADER, "cat,2,1,inf,4"], "Give four numbers"),
        ([HEADER, "cat,0.1,0.2,0.8,0.9"], "shares of the image"),
        ([HEADER, "cat,4,3,3,2"], "not its width and height"),
        ([HEADER, "cat,2,1,12,4"], "reaches 4 pixels beyond"),
        ([f"{HEADER},width,height", "cat,2,1,5,4,16,12"], "drawn at 16×12"),
        ([f"{HEADER},image_width,image_height", "cat,2,1,5,4,6,8"], "drawn at 6×8"),
        ([f"{HEADER},width,height", "cat,2,1,5,4,8,6", "cat,2,1,5,4,9,6"], "a second size"),
        ([f"{HEADER},width,height", "cat,2,1,5,4,wide,6"], "width and height wide and 6"),
        ([HEADER, "cow,2,1,5,4"], "(1): cow"),
        ([HEADER, "cat,2,1,5,4", "pets/cat,2,1,5,4"], "(1): pets/cat"),
    ],
)
def test_faults_of_a_csv_file(images, lines, message):
    assert message in from_csv(images, *lines).faults[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [(VOC.format(width=16), "drawn at 16×6"), ("<annotation>", "cannot be read"), ("<a/>", "VOC")],
)
def test_faults_of_an_xml_file(images, text, message):
    assert message in from_voc(images, text).faults[0]


def test_an_image_that_changes_is_refused(images):
    (sample,) = from_csv(images, HEADER, "cat,2,1,5,4").samples
    Image.fromarray(np.full((6, 8), 9, np.uint8)).save(sample.image_path)
    with pytest.raises(SodlabError, match="has changed"):
        sample.image()


@pytest.mark.slow
def test_a_network_trains_on_boxes_and_a_baseline_is_scored_on_them(sodlab, tmp_path):
    pictures = np.random.default_rng(0).integers(0, 256, (12, 32, 32, 3), np.uint8)
    save(tmp_path / "photos", {f"{at}.png": picture for at, picture in enumerate(pictures)})
    (tmp_path / "b.csv").write_text("\n".join([HEADER, *(f"{at},8,8,24,24" for at in range(12))]))
    own = "+test_sets.mine={_target_:sodlab.data.BoxSet,images:photos,boxes:b.csv}"
    assert "0.2500" in sodlab("evaluate", "zeros", own).out
    tiny = [word for word in overrides() if not word.startswith("dataset")]
    outcome = sodlab(
        "train", *tiny, "dataset=boxes", "dataset.images=photos", "dataset.boxes=b.csv"
    )
    assert outcome.status == 0, outcome.err
