"""Writing the maps of a trained model for any images."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from sodlab.console import Progress, tell
from sodlab.data.batches import NetworkInput
from sodlab.data.listing import comparable, list_pictures
from sodlab.data.pictures import read_image, write_map
from sodlab.data.threads import map_in_threads
from sodlab.errors import SodlabError, describe, some_of
from sodlab.jobs.trained import checkpoint_at, load_trained
from sodlab.training.hardware import choose_device


def predict(
    model: Path, inputs: Sequence[Path], out: Path, *, batch_size: int | None, accelerator: str
) -> None:
    """Write `out/<stem>.png` for every image. A bad one is reported after the rest are written."""
    checkpoint = checkpoint_at(model)
    targets, faults = _plan(inputs, out)
    module, settings = load_trained(checkpoint)
    module.to(choose_device(accelerator))
    out.mkdir(parents=True, exist_ok=True)

    written = 0
    readable = _read_all(list(targets), settings.image_size, faults)
    with Progress("Predicting", len(targets)) as progress:
        while batch := dict(islice(readable, batch_size or settings.batch_size)):
            for image, one in zip(batch, module.predict_maps(list(batch.values())), strict=True):
                try:
                    write_map(targets[image], one.cpu().numpy())
                    written += 1
                except OSError as error:
                    faults.append(f"The map of {image} cannot be written. {describe(error)}")
            progress.advance(len(batch))
    tell(f"Maps written to {out}: {written}.")
    if faults:
        raise SodlabError("\n".join(["Some images have no map.", *faults]))


def _plan(inputs: Sequence[Path], out: Path) -> tuple[dict[Path, Path], list[str]]:
    """Return each image with its map's path, and why the others get none."""
    found: dict[Path, tuple[Path, Path]] = {}
    faults = []
    for given in inputs:
        if given.is_dir():
            files = {given / file: Path(file) for file in list_pictures(given, without=out)}
            if not files:
                faults.append(f"{given} holds no JPEG, PNG, BMP, TIFF or WebP file.")
        elif given.exists():
            files = {given: Path(given.name)}
        else:
            files = {}
            faults.append(f"There is no file or folder {given}.")
        for image, name in files.items():
            found.setdefault(image.absolute(), (image, out / name.with_suffix(".png")))
    if not found:
        raise SodlabError("\n".join(faults))

    # Names that differ only in letter case are one file on some systems.
    claims = defaultdict(list)
    for image, target in found.values():
        claims[comparable(str(target.resolve()))].append((image, target))
    precious = {comparable(str(image.resolve())) for image in found}
    targets = {}
    for place, claim in claims.items():
        images, (target, *_) = zip(*claim, strict=True)
        if place in precious:
            faults.append(f"The map of {images[0]} would replace the input {target}. Change --out.")
        elif len(images) > 1:
            faults.append(f"{some_of(images)} would all be saved as {target}. Rename them.")
        else:
            targets[images[0]] = target
    return targets, faults


def _read_all(
    images: Sequence[Path], image_size: int | None, faults: list[str]
) -> Iterator[tuple[Path, NetworkInput]]:
    """Yield the images that can be read, and add the others to `faults`."""

    def read(path: Path) -> NetworkInput | str:
        try:
            return NetworkInput.of(read_image(path), image_size)
        except SodlabError as error:
            return str(error)

    for image, outcome in zip(images, map_in_threads(read, images), strict=True):
        if isinstance(outcome, str):
            faults.append(outcome)
        else:
            yield image, outcome
