import pytest

from sodlab.errors import SodlabError
from sodlab.scoring.layout import find_layout


@pytest.fixture
def layout_of(tmp_path):
    """Lays out empty files, and returns each map's mask by set and method."""

    def find(files, maps="maps", masks="masks", **options):
        for file in files.split():
            (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / file).touch()
        layout = find_layout(tmp_path / maps, tmp_path / masks, **options)
        return {(s.name, method.name): method.maps for s in layout.sets for method in s.methods}

    return find


def test_files_pair_by_name_not_by_position(layout_of):
    found = layout_of(
        "masks/1.png masks/10.png masks/a.v1.png masks/.DS_Store masks/notes.txt "
        "maps/0.png maps/1.jpg maps/10.PNG maps/a.v1.bmp maps/._1.png"
    )
    assert found == {
        ("masks", "maps"): {"1.png": "1.jpg", "10.png": "10.PNG", "a.v1.png": "a.v1.bmp"}
    }


def test_each_method_of_a_tree_has_its_own_suffix_and_sets(layout_of, capsys):
    found = layout_of(
        "masks/A/1.png masks/B/2.png masks/C/3.png "
        "maps/FT/A/1_FT.png maps/FT/b/2_FT.png maps/ours/A/1.png maps/ours/D/4.png"
    )
    assert found == {
        ("A", "FT"): {"1.png": "1_FT.png"},
        ("A", "ours"): {"1.png": "1.png"},
        ("B", "FT"): {"2.png": "2_FT.png"},
    }
    assert "has no folder for their set: ours/D" in capsys.readouterr().err


def test_a_single_folder_takes_the_methods_name_from_above_the_sets(layout_of):
    assert list(layout_of("gt/SOD/1.png DSS/SOD/1.png", "DSS/SOD", "gt/SOD")) == [("SOD", "DSS")]


def test_a_suffix_chooses_among_the_methods_of_one_folder(layout_of):
    files = "masks/1.png masks/2.png maps/1_FT.png maps/2_FT.png maps/1_HC.png maps/2_HC.png"
    with pytest.raises(SodlabError, match=r"pair in two ways.*--suffix"):
        layout_of(files)
    assert layout_of(files, suffix="_HC")["masks", "maps"] == {
        "1.png": "1_HC.png",
        "2.png": "2_HC.png",
    }


def test_equally_nested_folders_are_one_set_with_a_note(layout_of, capsys):
    found = layout_of("masks/cats/1.png masks/dogs/1.png maps/cats/1.png maps/dogs/1.png")
    assert found == {("masks", "maps"): {name: name for name in ("cats/1.png", "dogs/1.png")}}
    note = capsys.readouterr().err
    assert "scored as one set, as categories and co-saliency groups should be" in note
    assert "Warning" not in note


def test_masks_inside_the_maps_folder_are_not_maps(layout_of):
    assert layout_of("maps/1.png maps/gt/1.png", masks="maps/gt") == {
        ("gt", "maps"): {"1.png": "1.png"}
    }


def test_spare_maps_are_named(layout_of, capsys):
    layout_of("masks/1.png maps/1.png maps/2.png")
    assert "have no mask, and are left out: 2.png" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ("masks/1.png", "no folder .*maps. Check MAPS"),
        ("maps/1.png masks/1.txt", "No masks were found"),
        ("maps/1.txt masks/1.png", "No maps were found"),
        ("maps/a.png masks/b.png", "No map in .* such as b.png"),
        ("maps/1.png maps/3.png masks/1.png masks/2.png", "1 of 2 masks.*: 2.png.*--allow-missing"),
        ("maps/1.png maps/1.jpg masks/1.png", "maps claim one name: 1.jpg, 1.png"),
        ("maps/1.png masks/1.jpg masks/1.png", "masks claim one name: 1.jpg, 1.png"),
        ("maps/A/1.png masks/A/1.png masks/B/2.png", "B/2.png.*MAPS/<method>/<set>"),
        ("maps/FT/1.png maps/HC/1.png masks/1.png", "MAPS/<method>/<set>"),
    ],
)
def test_faults_show_before_any_file_is_read(layout_of, files, message):
    with pytest.raises(SodlabError, match=message):
        layout_of(files)


@pytest.mark.parametrize("masks", ["data/ECSSD", "data/ECSSD/ground_truth_mask"])
def test_one_folder_is_named_after_its_method_and_set(layout_of, masks):
    found = layout_of(f"maps/HC/ECSSD/1.png {masks}/1.png", "maps/HC/ECSSD", masks)
    assert list(found) == [("ECSSD", "HC")]
