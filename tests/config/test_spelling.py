"""Names that look like numbers stay as they were typed."""

import pytest
import yaml

from sodlab.config.assembly import stored_config
from sodlab.config.compose import compose_settings, compose_sweep
from sodlab.config.text import write_config

NAMES = ["2024_05_01", "2024", "1.10", "true"]


@pytest.mark.parametrize("name", NAMES)
def test_on_the_command_line(write, tmp_path, name):
    keys = ("study", "output_root", "data_root", "dataset.images", "augment.name", "logger.project")
    own_set = f"+test_sets.own={{images:{name},masks:gt}}"
    config = stored_config(compose_settings([*(f"{key}={name}" for key in keys), own_set]))
    assert config["study"] == config["augment"]["name"] == config["logger"]["project"] == name
    paths = [
        config["output_root"],
        config["dataset"]["images"],
        config["test_sets"]["own"]["images"],
    ]
    assert paths == [str(tmp_path / name)] * 3
    assert config["dataset"]["masks"].startswith(f"{tmp_path / name}/DUTS-TR")


@pytest.mark.parametrize("name", ["2024_05_01", "010", "no"])
def test_in_a_file(write, tmp_path, name):
    write(f"conf/test_sets/{name}.yaml", f"own: {{images: {name}, masks: gt}}")
    write("experiments/mine.yaml", f"defaults:\n- override /test_sets:\n  - {name}\nstudy: {name}")
    config = stored_config(compose_settings(["experiment=mine"]))
    assert (config["study"], config["test_sets"]["own"]["images"]) == (name, str(tmp_path / name))


def test_as_the_name_of_an_experiment_or_a_test_set(write):
    write("conf/test_sets/2024.yaml", "2024_05: {images: a, masks: b}")
    write("experiments/2024_05_01.yaml", "epochs: 3")
    settings = compose_settings(["experiment=2024_05_01", "test_sets=[2024]"])
    assert (settings.study, list(settings.test_sets)) == ("2024_05_01", ["2024_05"])


@pytest.mark.slow
def test_in_a_sweep(write):
    write("experiments/mine.yaml", "hydra: {sweeper: {params: {study: '1.10,1_0'}}}")
    jobs = compose_sweep(["experiment=mine", "output_root=1_1,1.0"])
    assert [(job.study, job.output_root.name) for job in jobs] == [
        *(("1.10", "1_1"), ("1.10", "1.0"), ("1_0", "1_1"), ("1_0", "1.0"))
    ]


@pytest.mark.slow
def test_in_a_run_that_is_repeated_from_its_config(write, tmp_path, sodlab):
    write_config(tmp_path / "run/config.yaml", stored_config(compose_settings(["study='1e3'"])))
    shown = sodlab("train", "-cd", "run", "-cn", "config", "output_root=2024_05", "--cfg", "job")
    config = yaml.safe_load(shown.out)
    assert (config["study"], config["output_root"]) == ("1e3", "2024_05")


def test_numbers_stay_numbers_but_a_date_is_a_name_for_any_class():
    settings = compose_settings(
        [
            *("seed=2024_05_01", "max_updates=100_000", "optimizer.lr=1e-4"),
            *("+dataset.limit=10_000", "+dataset.root=2024_05_01"),
        ]
    )
    assert (settings.seed, settings.max_updates, settings.optimizer["lr"]) == (20240501, 1e5, 1e-4)
    assert (settings.dataset["limit"], settings.dataset["root"]) == (10_000, "2024_05_01")


def test_a_tilde_that_names_no_user_is_a_folders_name(write, tmp_path):
    assert compose_settings(["output_root='~no one'"]).output_root == tmp_path / "~no one"
