"""Checking, building and naming the post-processing of a config or of `--postprocess`."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from sodlab.config.components import Component
from sodlab.config.compose import compose_settings
from sodlab.config.identity import path_fingerprint
from sodlab.config.settings import Node
from sodlab.config.user_code import forget_edited_modules, user_code
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.errors import SodlabError
from sodlab.inference import PostProcessor
from sodlab.inference.postprocess.wrapper import PostProcessedPredictor
from sodlab.runs.override_values import split_at_commas
from sodlab.runs.results import PostProcessing

if TYPE_CHECKING:
    from sodlab.inference.predictor import Predictor

_KEY = "postprocess"
_STEP_NAME = re.compile(r"\w[\w-]{0,39}")
_LONGEST_ARGUMENTS = 80
_DIGEST_LENGTH = 10


class Pipeline(NamedTuple):
    """The `steps` of a post-processing in their order, and the `record` that its results get."""

    steps: list[PostProcessor]
    record: PostProcessing

    def around(self, model: "Predictor[Any]") -> "Predictor[Any]":
        return PostProcessedPredictor(model, self.steps, self.record)


def build_pipeline(nodes: Mapping[str, Node]) -> Pipeline | None:
    """Check and build the steps, given by name. Without any, there is no pipeline."""
    if not nodes:
        return None
    for name in nodes:
        if not _STEP_NAME.fullmatch(name):
            raise SodlabError(
                f"Name the step '{name:.80}' of {_KEY} with up to 40 letters, digits, _ and -."
            )
    config = {_KEY: dict(nodes)}
    forget_edited_modules(config)
    parts = {
        name: Component.parse(node, f"{_KEY}.{name}", (PostProcessor,))
        for name, node in nodes.items()
    }
    identities = [part.identity(path_fingerprint) for part in parts.values()]
    record = PostProcessing(
        label="+".join(_label(name, part) for name, part in parts.items()),
        digest=fingerprint_of([identities, user_code(config)])[:_DIGEST_LENGTH],
        steps={name: part.as_node() for name, part in parts.items()},
    )
    return Pipeline([part.build() for part in parts.values()], record)


def pipeline_of(texts: Iterable[str]) -> Pipeline | None:
    """Build what `--postprocess` names, as in `flip,crf.iterations=5`. A setting adds its step."""
    listed = (text[1:-1] if text[:1] + text[-1:] == "[]" else text for text in texts)
    words = [word for text in listed for word in split_at_commas(text)]
    words = [word.removeprefix(f"{_KEY}.") for word in words if word]
    steps, settings = [], []
    _refuse_repeated([word for word in words if "=" not in word])
    for word in words:
        key, is_setting, _ = word.partition("=")
        step, _, argument = key.lstrip("+").partition(".")
        if not _STEP_NAME.fullmatch(step) or bool(is_setting) != bool(argument):
            raise SodlabError(
                f"'{word:.80}' is no post-processing. Give steps and their settings, as in "
                "flip,crf or crf.iterations=5."
            )
        steps.append(step)
        if is_setting:
            settings.append(f"++{_KEY}.{word.lstrip('+')}")
    if not steps:
        return None
    chosen = f"{_KEY}=[{','.join(dict.fromkeys(steps))}]"
    try:
        return build_pipeline(compose_settings([chosen, *settings]).postprocess)
    except SodlabError as error:  # which speaks of the keys of a config
        raise SodlabError(*(_as_typed(str(line)) for line in error.args)) from error


def check_step_overrides(overrides: Iterable[str]) -> None:
    """Refuse a step that is listed twice, and a setting where no step is chosen."""
    given = dict(override.lstrip("+").partition("=")[::2] for override in overrides)
    own = {key: value for key, value in given.items() if key.startswith(f"{_KEY}.")}
    if _KEY in given:
        _refuse_repeated(split_at_commas(given[_KEY].strip("[]")))
    elif own and not any("_target_" in key + value for key, value in own.items()):
        steps = ",".join(dict.fromkeys(key.split(".")[1] for key in own))
        raise SodlabError(f"No post-processing is chosen. Add '{_KEY}=[{steps:.80}]'.")


def _refuse_repeated(names: list[str]) -> None:
    """Refuse a step that is listed twice, which Hydra would merge into one."""
    if repeated := [name for name in names if names.count(name) > 1]:
        raise SodlabError(
            f"The step '{repeated[0]:.80}' is listed twice. To run it twice, give it a second name "
            f"in a file in conf/{_KEY}/."
        )


def _as_typed(message: str) -> str:
    return re.sub(rf"Add {_KEY}\.(\S+) to the command", rf"Add \1 to {_KEY}", message)


def _label(name: str, part: Component[Any]) -> str:
    """Name a step with the arguments that are not at their default, as in `crf(iterations=5)`."""
    changed = part.identity(lambda path: Path(path).name)
    shown = [f"{key}={_text(value)}" for key, value in changed.items() if key in part.arguments]
    arguments = ",".join(shown)
    if len(arguments) > _LONGEST_ARGUMENTS:
        arguments = f"{arguments[: _LONGEST_ARGUMENTS - 3]}..."
    return f"{name}({arguments})" if arguments else name


def _text(value: object) -> str:
    """Write a value as an override would."""
    if isinstance(value, list):
        return f"[{','.join(map(_text, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{key}:{_text(inner)}' for key, inner in value.items())}}}"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
