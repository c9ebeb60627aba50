"""What `sodlab train -cd RUN -cn config` takes from a stored config, which is a stranger's data."""

import re
from pathlib import Path
from typing import Any

from sodlab.config.settings import observes_only
from sodlab.config.targets import is_library_class, stable_name
from sodlab.config.trees import checked_values
from sodlab.config.upgrade import upgraded
from sodlab.errors import SodlabError

# Lightning's callbacks that write within the run folder at most, unless they are given a path.
_CONTAINED_CALLBACKS = re.compile(
    r"pytorch_lightning\.callbacks\.\w*(Monitor|ProgressBar|ModelSummary|ModelCheckpoint"
    r"|EarlyStopping|WeightAveraging|Timer)"
)
_NOT_REPEATED = ("logger", "postprocess")
_PATH_ARGUMENTS = ("dirpath", "filename")


def config_to_repeat(stored: dict[str, Any], file: Path) -> dict[str, Any]:
    """Return a stored config for Hydra, without its logger and its `outgoing_callbacks`."""
    texts = (value for value in checked_values(stored) if isinstance(value, str))
    if stored.keys() & {"defaults", "hydra"} or any("${" in text for text in texts):
        raise SodlabError(
            f"{file} is read as a stored config, which holds no `defaults`, `hydra` or ${{...}}. "
            "If the file is your own, move it into conf/, and leave out -cd."
        )
    config = {key: node for key, node in upgraded(stored).items() if key not in _NOT_REPEATED}
    for name in outgoing_callbacks(stored):
        if not observes_only(config["callbacks"][name]):
            raise SodlabError(
                f"{file}: callbacks.{name} may write outside the run folder. If you want it, "
                "copy the file into conf/, and leave out -cd."
            )
        config["callbacks"] = {n: node for n, node in config["callbacks"].items() if n != name}
    return {"defaults": [{"logger": "none"}, "_self_"], **config}


def outgoing_callbacks(stored: dict[str, Any]) -> list[str]:
    """Name the callbacks that could send or write elsewhere, but for a user's that train."""
    callbacks = stored.get("callbacks")
    nodes = callbacks.items() if isinstance(callbacks, dict) else ()
    return [name for name, node in nodes if isinstance(node, dict) and _is_outgoing(node)]


def _is_outgoing(callback: dict[str, Any]) -> bool:
    target = str(callback.get("_target_"))
    if not is_library_class(target):
        return observes_only(callback)  # the others are built only if the user trusts them
    has_path = any(callback.get(argument) for argument in _PATH_ARGUMENTS)
    return has_path or not _CONTAINED_CALLBACKS.fullmatch(stable_name(target))
