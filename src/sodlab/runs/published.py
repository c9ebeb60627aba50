"""The files of a published model. `docs/predicting.md` describes them."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from sodlab.data.io.fingerprints import file_fingerprint, fingerprint_of
from sodlab.errors import SodlabError, first_line
from sodlab.runs.limits import check_file
from sodlab.runs.model_folder import ModelFolder, present
from sodlab.seals import is_sealed

FORMAT = 1
"""That of a published model, which rises apart from the format of runs."""

FORMAT_KEY = "sodlab_model_format"
"""Stands at the start of the config and of the weights, by which either marks its folder."""

RESTORE = "Download or export the model again."

_MOST_BYTES = 10_000_000


class Manifest(BaseModel, frozen=True):
    """What a published model's `config.json` holds.

    Attributes:
        config: The run's settings, with nothing of the author's.
        image_scale: On which the model reads images of more than 8 bits.
        weights_sha256: Of the weights' file.
        user_code: The digest of the code behind each of the network's classes that is a user's.
        data_fingerprint: The training set's, if that is a bundled one.
        dropped: The test photographs that the run left out of such a set.
    """

    config: dict[str, Any]
    image_scale: dict[str, Any]
    weights_sha256: str
    user_code: dict[str, str]
    data_fingerprint: str
    dropped: list[str]

    def text(self) -> str:
        """Return the file's content. Its digest ignores layout, since git may change line ends."""
        content = json.loads(json.dumps({FORMAT_KEY: FORMAT, **self.model_dump()}))
        return json.dumps(content | {"sha256": fingerprint_of(content)}, indent=2) + "\n"


class PublishedFolder(ModelFolder):
    """A folder that `sodlab export` writes."""

    mark = FORMAT_KEY

    @property
    def files(self) -> tuple[Path, Path]:
        return self.config_file, self.weights_file

    @property
    def config_file(self) -> Path:
        """The file that stands for the whole model, as it holds the weights' digest."""
        return self.path / "config.json"

    @property
    def weights_file(self) -> Path:
        return self.path / "model.safetensors"

    @property
    def card_file(self) -> Path:
        return self.path / "README.md"

    def manifest(self) -> Manifest:
        """Read the config, and refuse one that is not as it was exported."""
        check_file(file := present(self.config_file, RESTORE), _MOST_BYTES, RESTORE)
        try:
            content = json.loads(file.read_bytes())
        except (ValueError, RecursionError) as error:
            raise SodlabError(f"{file} is damaged ({first_line(error)}). {RESTORE}") from None
        found = content.get(FORMAT_KEY) if isinstance(content, dict) else None
        if isinstance(found, int) and found > FORMAT:
            raise SodlabError(
                f"{file} has format {found!s:.20}, from a newer sodlab. Upgrade sodlab."
            )
        with suppress(ValidationError, RecursionError):
            if found == FORMAT and content.pop("sha256", None) == fingerprint_of(content):
                return Manifest.model_validate(content)
        raise SodlabError(f"{file} is damaged, or has been edited. {RESTORE}")

    def foreign_files(self) -> list[Path]:
        """Return what the folder holds that is not just as `sodlab export` wrote it."""
        own = [self.card_file] * is_sealed(self.card_file, "export")
        with suppress(SodlabError, OSError):
            digest = self.manifest().weights_sha256
            own.append(self.config_file)
            if self.weights_file.is_file() and file_fingerprint(self.weights_file) == digest:
                own.append(self.weights_file)
        return sorted(file for file in self.path.iterdir() if file not in own or file.is_symlink())
