"""Every bundled config file composes, passes the checks and builds, without any download."""

import pytest
import yaml

from sodlab.config.assembly import build_module, component, data_sets, stored_config
from sodlab.config.compose import compose_settings
from sodlab.config.files import BUNDLED
from sodlab.config.postprocess import build_pipeline
from sodlab.config.settings import checked_settings
from tests.sampled import sampled

FILES = [
    *(f"{file.parent.name}={file.stem}" for file in sorted(BUNDLED.glob("conf/*/*.yaml"))),
    *(f"experiment={file.stem}" for file in sorted(BUNDLED.glob("experiments/*.yaml"))),
]
SAMPLE = (
    *("augment=ida_gridmask_hflip_ramp", "backbone=resnet34", "dataset=folder", "inpainter=onnx"),
    *("logger=tensorboard", "loss=hybrid", "model=poolnet", "optimizer=sgd", "scheduler=step"),
    *("test_sets=ecssd", "experiment=duts_cpu", "postprocess=crf"),
)
CHOOSE_A_NETWORK = ("backbone=", "model=", "experiment=")
REQUIRED = {
    "backbone=none": ["model=u2netp"],
    "dataset=boxes": ["dataset.images=images", "dataset.boxes=boxes.csv"],
    "dataset=clips": ["dataset.images=clips"],
    "dataset=folder": ["dataset.images=images", "dataset.masks=masks"],
    "dataset=box_cores": ["dataset.images=images", "dataset.masks=boxes"],
    "dataset=scribbles": ["dataset.images=images", "dataset.masks=scribbles"],
    "dataset=tag_folders": ["dataset.images=images"],
    "dataset=tag_table": ["dataset.images=images", "dataset.layers.tags.file=tags.csv"],
    "edge_set=folder": [f"dataset.layers.edges.set.{key}={key}" for key in ("images", "masks")],
    "fusion=channels": ["inputs=depth"],
    "fusion=two_streams": ["inputs=depth"],
    "inpainter=deepfill": ["inpainter.weights=states.pth"],  # unused, as a policy would load it
    "inpainter=pconv": ["inpainter.weights=pconv.h5"],
    "inpainter=folder": ["augment=ida", "inpainter.folder=backgrounds"],
    "inpainter=lama": ["augment=ida"],
    "inpainter=onnx": ["augment=ida", "inpainter.file=model.onnx"],
    "postprocess=size": ["postprocess.size.image_size=64"],
}


def overrides_for(choice):
    group, _, option = choice.partition("=")
    return [f"{group}=[{option}]" if group == "test_sets" else choice, *REQUIRED.get(choice, [])]


def test_the_files_are_found():
    assert {"model=basnet", "loss=hybrid", "test_sets=ecssd", "experiment=dss"} <= set(FILES)


@pytest.mark.slow
@pytest.mark.parametrize("choice", sampled(FILES, *map(FILES.index, SAMPLE)))
def test_builds(choice):
    settings = compose_settings(overrides_for(choice))
    config = stored_config(settings)
    assert stored_config(checked_settings(yaml.safe_load(yaml.safe_dump(config)))) == config

    assert len(data_sets(settings)) == 1 + len(settings.test_sets)
    for key in ("augment", "loss", "logger"):
        component(settings, key).build()
    if choice.startswith("postprocess="):
        assert "postprocess" not in config
        # A bundled file has its class's defaults, or the label would show the difference.
        label = build_pipeline(settings.postprocess).record.label
        assert f"postprocess={label.removesuffix('(image_size=64)')}" == choice
    if choice.startswith((*CHOOSE_A_NETWORK, "optimizer=", "scheduler=")):
        assert build_module(settings, fetch_weights=False).configure_optimizers()


@pytest.mark.parametrize(
    ("overrides", "backbone", "terms"),
    sampled(
        [
            ("model=hed", "Backbone vgg16.tv_in1k", "bce_sum"),
            (
                "model=basnet backbone=resnet18 loss=structure",
                "Backbone resnet18.a1_in1k",
                "structure",
            ),
            ("model=poolnet backbone.name=pvt_v2_b0", "PoolNetBackbone pvt_v2_b0", "bce_sum"),
            ("experiment=dss", "Backbone vgg16.tv_in1k", "bce_sum"),
            ("experiment=basnet", "BASNetBackbone resnet34.tv_in1k", "bce ssim iou"),
            (
                "experiment=basnet_loss_ablation loss=ssim",
                "BASNetBackbone resnet34.tv_in1k",
                "ssim",
            ),
            ("experiment=poolnet_res2net50", "PoolNetBackbone res2net50_26w_4s.in1k", "bce_sum"),
            ("experiment=poolnet_resnet50", "PoolNetBackbone resnet50.tv_in1k", "bce_sum"),
            ("experiment=poolnet_vgg16 backbone=resnet18", "Backbone resnet18.a1_in1k", "bce_sum"),
        ],
        0,
        1,
        2,
        5,
        8,
    ),
)
def test_a_model_chooses_its_backbone_and_loss_unless_told(overrides, backbone, terms):
    settings = compose_settings(overrides.split())
    assert "{_target_} {name}".format(**settings.backbone) == f"sodlab.models.{backbone}"
    assert list(settings.loss["terms"]) == terms.split()


@pytest.mark.parametrize(
    ("experiment", "total", "drop"),
    [("dss", 12_000, 7_500), ("poolnet_resnet50", 24 * 1056, 16 * 1056)],
)
def test_a_recipes_rate_drops_where_the_authors_does(experiment, total, drop):
    rate = component(compose_settings([f"experiment={experiment}"]), "scheduler").build()
    assert [rate.factor_at(update, total) for update in (drop - 1, drop)] == [1, 0.1]


def test_f3nets_rate_is_the_authors_in_each_epoch():
    rate = component(compose_settings(["experiment=f3net"]), "scheduler").build()
    found = [rate.factor_at(update, total=64) for update in range(64)]
    assert found == pytest.approx([1 - abs(2 * (at // 2 + 1) / 33 - 1) for at in range(64)])
