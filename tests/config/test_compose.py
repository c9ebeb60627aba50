import pytest

from sodlab.config.assembly import stored_config
from sodlab.config.compose import compose_settings
from sodlab.config.targets import resolve_target
from sodlab.errors import SodlabError


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.mark.slow
def test_defaults(tmp_path, monkeypatch):
    settings = compose_settings([])
    assert (settings.seed, settings.study) == (0, "default")
    assert (settings.data_root, settings.output_root) == (tmp_path / "data", tmp_path / "outputs")
    assert compose_settings(["experiment=quickstart"]).study == "quickstart"
    monkeypatch.setenv("SODLAB_DATA", "/sets")
    assert compose_settings([]).dataset["images"].startswith("/sets/")


def test_the_command_line_overrides_what_a_model_chooses():
    chosen = compose_settings(["model=basnet"])
    assert set(chosen.loss["terms"]) == {"bce", "ssim", "iou"}
    changed = compose_settings(["model=basnet", "loss=bce", "backbone=resnet18"])
    assert set(changed.loss["terms"]) == {"bce"}
    assert changed.backbone["name"].startswith("resnet18")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("epoch=3", "no setting 'epoch'. Did you mean 'epochs'"),
        ("+epoch=3", "no setting 'epoch'. Did you mean 'epochs'"),
        ("experimnt=quickstart", "Did you mean 'experiment'"),
        ("trainer.device=2", "no setting 'trainer.device'. Did you mean 'devices'"),
        ("+optimizer.beta=1", "no setting 'optimizer.beta'.*Did you mean 'betas'"),
        ("model=unett", "no model 'unett'. Did you mean 'unet'"),
        ("experiment=quickstar", "Did you mean 'quickstart'"),
        ("test_sets=[ecsd]", "Did you mean 'ecssd'"),
        ("dataset=folder", "dataset.images is not set"),
        ("quickstart", "not an override"),
        ("data_root=~/données", "\"data_root='~/données'\""),
        ("epochs=0", "epochs is 0, but should be greater than 0"),
        ("dataset.images=[a,b]", r"^dataset.images is \['a', 'b'\], but should be one path\.$"),
        ("output_root={a:b}", r"^output_root is {'a': 'b'}, but should be one path\.$"),
        ("model.widths=wide", r"^model.widths is 'wide', but should be a list\.$"),
        ("+optimizer.betas=[1,2,3]", r"but should be a list of at most 2\.$"),
        ("dataset=null", "dataset needs a choice"),
        ("epochs=true", "epochs is True"),
        ("batch_size=2.5", "batch_size is 2.5"),
        ("optimizer.lr=fast", "optimizer.lr is 'fast'"),
        ("optimizer.lr=nan", "optimizer.lr is nan"),
        ("workers=many", "workers is 'many', but should be 'auto' or a valid integer"),
        ("monitor=s_mesure", "Did you mean 's_measure'"),
        ("protocol=mine", "pysodmetrics"),
        ("val_fraction=0", "Set checkpoint=last"),
        ("epochs=null", "no length"),
        ("trainer.devices=3", "multiple of trainer.devices=3"),
        ("image_size=null", "needs batch_size=1"),
        ("crop_size=512", "image_size at least as large"),
        ("study='../elsewhere'", "below output_root"),
    ],
)
def test_a_mistake_is_named_in_a_few_lines(override, message):
    with pytest.raises(SodlabError, match=message) as error:
        stored_config(compose_settings([override]))
    assert len(str(error.value).splitlines()) <= 3


EXPERIMENT = "# @package _global_\n# café\ndefaults:\n  - quickstart\n\nepochs: 7\nstudy: été\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    "content",
    [
        EXPERIMENT.replace("\n", "\r\n").encode("utf-8-sig"),
        f"\n\n{EXPERIMENT}\n\n".encode(),
        EXPERIMENT.partition("\n")[2].encode(),
    ],
    ids=["windows", "blank lines", "no header"],
)
def test_an_experiment_reads_alike_however_it_was_saved(tmp_path, content):
    write(tmp_path / "experiments/clean.yaml", EXPERIMENT)
    write(tmp_path / "experiments/mine.yaml", content)
    settings = compose_settings(["experiment=mine"])
    assert settings == compose_settings(["experiment=clean"])
    assert (settings.epochs, settings.study, settings.image_size) == (7, "été", 64)


def test_windows_paths_in_yaml_read_like_clean_ones(tmp_path):
    write(tmp_path / "conf/test_sets/a.yaml", "own:\n  images: data/img\n  masks: data/gt\n")
    write(tmp_path / "conf/test_sets/b.yaml", "own:\n  images: data\\img\n  masks: data\\gt\n")
    clean, windows = (stored_config(compose_settings([f"test_sets=[{n}]"])) for n in "ab")
    assert clean == windows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (EXPERIMENT.encode("utf-16"), "Save it as UTF-8"),
        (EXPERIMENT.encode("cp1252"), "Save it as UTF-8"),
        (b"epochs: [1\n", "not a valid YAML"),
        (b"epochs: 1\nepochs: 2\n", "duplicate key"),
        (b"- epochs\n", "not a valid YAML"),
    ],
)
def test_an_unreadable_file_is_named(tmp_path, content, message):
    write(tmp_path / "experiments/mine.yaml", content)
    with pytest.raises(SodlabError, match=rf"(?s)mine\.yaml.*{message}"):
        compose_settings(["experiment=mine"])


def test_the_users_file_replaces_ours_and_says_so(tmp_path, capsys):
    write(tmp_path / "conf/optimizer/adamw.yaml", "_target_: torch.optim.AdamW\nlr: 0.5\n")
    assert compose_settings([]).optimizer["lr"] == 0.5
    assert "adamw.yaml in place of sodlab's own" in capsys.readouterr().err


@pytest.mark.slow
def test_a_sweeps_command_can_show_its_launcher(sodlab):
    shown = ("--cfg", "hydra", "--package", "hydra.launcher")
    outcome = sodlab("train", "-m", "experiment=ida_ablation", "hydra/launcher=slurm", *shown)
    assert outcome.status == 0
    assert "timeout_min: 240" in outcome.out


@pytest.mark.parametrize(
    ("override", "advice"),
    [
        ("model=dss,hed", ""),
        ("dataset=duts,msra10k", " For a list, write 'dataset=[duts,msra10k]'."),
        ("seed=0,1", ""),
        ("test_sets=ecssd,sod", " For a list, write 'test_sets=[ecssd,sod]'."),
        ("model.widths=8,8", " For a list, write 'model.widths=[8,8]'."),
        ("dataset.images=a,b", " For a name with a comma, write \"dataset.images='a,b'\"."),
    ],
)
def test_several_values_outside_a_sweep_get_only_advice_that_works(override, advice):
    with pytest.raises(SodlabError) as error:
        compose_settings([override])
    assert str(error.value).endswith(f"use `sodlab train -m`.{advice}")


def test_a_bare_library_transform_is_pointed_to_its_step():
    with pytest.raises(SodlabError, match=r"sodlab.augment.Kornia` with `transform: RandomInvert"):
        resolve_target("kornia.augmentation.RandomInvert")


def test_trust_holds_for_those_libraries_too(monkeypatch):
    monkeypatch.setenv("SODLAB_TRUST", "kornia")
    assert resolve_target("kornia.filters.Sobel").__name__ == "Sobel"
