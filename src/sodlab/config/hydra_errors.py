"""Wording Hydra's and OmegaConf's errors for the user."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from sodlab.config.files import options_of
from sodlab.config.groups import ONE_CHOICE_GROUPS
from sodlab.config.spelling import TEXT_KEYS
from sodlab.errors import SodlabError, first_few, first_line, suggest

_LAUNCHER_PLUGINS = ("hydra/launcher/joblib", "hydra/launcher/submitit_slurm")


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn the errors of Hydra and OmegaConf into a short `SodlabError`."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        if reworded := _reword(error):
            raise SodlabError(reworded) from None
        message = (
            str(error).partition("\n\nConfig search path")[0].partition("\n    object_type")[0]
        )
        lines = message.split("\n") + ([first_line(error.__cause__)] if error.__cause__ else [])
        raise SodlabError(*first_few([line[:300] for line in lines if line], 10)) from None


@contextmanager
def malformed_configs() -> Iterator[None]:
    """Word the errors that Hydra raises as Python's own while it composes."""
    try:
        yield
    except (SodlabError, OmegaConfBaseException):
        raise
    except RecursionError:
        raise SodlabError(
            "The config never ends: a file's `defaults` or a ${...} leads back to itself. "
            "Break the loop."
        ) from None
    except (AssertionError, TypeError, ValueError) as error:
        raise SodlabError(f"Hydra cannot compose the config: {first_line(error)}.") from None


def _reword(error: Exception) -> str | None:
    cause = error.__cause__
    if isinstance(error, OverrideParseException):
        key, equals, value = error.override.partition("=")
        if not equals:
            return f"'{error.override}' is not an override. Write KEY=VALUE, such as epochs=5."
        return (
            f"Hydra cannot read {error.override}. Quote a value that has characters such as "
            f"~, é or brackets, and keep the shell off the quotes: \"{key}='{value}'\""
        )
    if isinstance(error, MissingConfigException) and error.missing_cfg_file in _LAUNCHER_PLUGINS:
        return (
            "This launcher needs a Hydra plugin. "
            "Run: pip install hydra-joblib-launcher hydra-submitit-launcher"
        )
    if isinstance(error, MissingConfigException):
        group, _, option = str(error.missing_cfg_file).rpartition("/")
        if group and (options := error.options or options_of(group)):
            return f"There is no {group} '{option}'. {suggest(option, options)}"
    if ambiguous := re.match("Ambiguous value for argument '(.*)'", str(error)):
        key, _, values = ambiguous[1].partition("=")
        several = f"{key} is given several values. To sweep over them, use `sodlab train -m`."
        name = key.lstrip("+")
        if name.rpartition(".")[2] in TEXT_KEYS:
            return f"{several} For a name with a comma, write \"{key}='{values}'\"."
        is_argument = "." in name and not name.startswith("trainer.")
        takes_list = is_argument or (options_of(name) and name not in ONE_CHOICE_GROUPS)
        return f"{several} For a list, write '{key}=[{values}]'." if takes_list else several
    if isinstance(error, MissingMandatoryValue):
        return f"{error.full_key} is not set. Add {error.full_key}=... to the command."
    if isinstance(cause, OmegaConfBaseException) and "not in struct" in str(cause):
        known = [*map(str, cause.parent_node), *(["experiment"] * (cause.full_key == cause.key))]
        return (
            f"There is no setting '{cause.full_key}'. {suggest(str(cause.key), known)} "
            "To pass an argument that a config file leaves out, put + before it."
        )
    return None
