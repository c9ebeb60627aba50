"""A run's config and checkpoint as they may leave the machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sodlab.nested import map_leaves
from sodlab.training.checkpoints import read_checkpoint, write_checkpoint

_ROOTS = ("data_root", "output_root", "cache_root")


def shareable_config(config: dict[str, Any], *, with_paths: bool) -> dict[str, Any]:
    """Return a config without MLflow's address, and by default without any folder."""
    if config.get("logger", {}).get("tracking_uri"):  # it may hold a password
        config = config | {"logger": config["logger"] | {"tracking_uri": None}}
    if with_paths:
        return config
    # A root's own name may be the user's, as in /scratch/<user>.
    roots = {key: "." for key in _ROOTS if config.get(key)}
    return {**map_leaves(config, _without_folders), **roots}


@contextmanager
def shareable_checkpoint(file: Path, room: Path, *, with_paths: bool) -> Iterator[Path]:
    """Yield a temporary copy of a checkpoint in the folder `room`, as /tmp may be too small."""
    checkpoint = read_checkpoint(file)
    checkpoint.pop("record", None)  # it names images, and quotes errors
    with TemporaryDirectory(dir=room) as folder:
        config = shareable_config(checkpoint["config"], with_paths=with_paths)
        write_checkpoint(copy := Path(folder, file.name), checkpoint, config)
        yield copy


def _without_folders(key: str, value: Any) -> Any:
    """Cut an absolute path to its last part."""
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
