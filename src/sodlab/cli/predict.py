"""`sodlab predict`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from sodlab.errors import SodlabError


def predict(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL",
            help="A run folder, a checkpoint, a published model, a folder of fit-baseline, or one "
            "of zeros, centre, ft, ft_squared, hc, rc, rc_2011, mr, rbd, itti, liu, liu_cut, "
            "liu_box and cbcs.",
        ),
    ],
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Images, and folders of images.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.", file_okay=False)],
    kind: Annotated[
        Literal["map", "mask", "overlay", "cutout", "scanpath"],
        typer.Option(
            "--as",
            help="What to write. A cutout has the map as its alpha, and a scan path shows where "
            "attention goes in turn.",
        ),
    ] = "map",
    threshold: Annotated[
        str | None,
        typer.Option(
            metavar="RULE",
            help="Make the map binary first: a number below 1, adaptive, saliency_cut or "
            "benchmark_cut. A mask has 0.5 by default.",
        ),
    ] = None,
    postprocess: Annotated[
        list[str] | None,
        typer.Option(
            metavar="STEP,...",
            help="Steps in their order: flip, scales, crf, consensus or your own. A setting adds "
            "its step, as in crf.iterations=5 or size.image_size=384.",
        ),
    ] = None,
    layer: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=FOLDER",
            help="Where a model's further input lies, or one of its settings: depth=DIR, "
            "depth.near=dark. Repeat it for each. For one image, it may be a file.",
        ),
    ] = None,
    batch_size: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Images per batch; by default as in training.", min=1, max=65_536
        ),
    ] = None,
    accelerator: Annotated[
        Literal["auto", "cpu", "gpu", "mps"], typer.Option(help="Where a network runs.")
    ] = "auto",
    stale: Annotated[
        Literal["retrain", "keep"],
        typer.Option(help="keep takes a network although you have changed its code."),
    ] = "retrain",
) -> None:
    """Write DIR/<stem>.png, an 8-bit saliency map at each image's size.

    Subfolders are kept, but for those of the images' masks. A file that cannot be read is reported,
    and the rest are written. For cbcs and the consensus step, the images that are given of one
    folder are a group.

    \b
    Examples:
      sodlab predict hc photos --out maps/hc
      sodlab predict RUN photos --out cutouts --as cutout
      sodlab predict RUN photos --out maps/refined --postprocess flip,crf
    """
    if any(str(given).startswith("postprocess=") and not given.exists() for given in inputs):
        raise SodlabError("predict takes no overrides. Write --postprocess flip,crf.")

    from sodlab.engine.loading import load_predictor
    from sodlab.inference.output_paths import plan_outputs
    from sodlab.inference.predict import write_predictions
    from sodlab.inference.rendering import Rendering
    from sodlab.inference.thresholds import parse_threshold

    rendering = Rendering(kind, None if threshold is None else parse_threshold(threshold))
    plan = plan_outputs(inputs, out)  # first, since loading a network takes seconds
    pipeline = None
    if postprocess:
        from sodlab.config.postprocess import pipeline_of

        pipeline = pipeline_of(postprocess)
    predictor = load_predictor(model, accelerator=accelerator, batch_size=batch_size, stale=stale)
    predictor = pipeline.around(predictor) if pipeline else predictor
    write_predictions(predictor, plan, rendering, layer or ())
