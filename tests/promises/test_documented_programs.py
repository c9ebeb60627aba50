"""What the user docs show works: those of each release, and today's.

Programs are run. Commands, flags and keys are parsed and checked, but start no work.
"""

import functools
import inspect
import itertools
import pkgutil
import re
import shlex
from contextlib import suppress
from pathlib import Path

import pytest
import torch
import typer.main
from hydra._internal.utils import get_args_parser
from hydra.core.override_parser.overrides_parser import OverridesParser
from PIL import Image

from sodlab.cli.app import app
from sodlab.config.assembly import stored_config
from sodlab.config.compose import compose_settings
from sodlab.config.files import options_of
from sodlab.errors import SodlabError
from tests.promises.breaks import ANNOUNCED, unless_announced
from tests.promises.manual import load_manual, read_manual

ROOT = Path(__file__).parents[2]
RELEASED = {
    file.stem.removeprefix("manual-"): load_manual(file)
    for file in sorted(Path(__file__).with_name("archives").glob("manual-*.yaml"))
}
TODAY = read_manual(ROOT)

# A sentence shows an override or a key without the others that it needs. One of these must do.
CONTEXTS = (
    "",
    "checkpoint=last image_size=null batch_size=1",
    "backbone.freeze=1 backbone.freeze_norms=true",
    "backbone.layer_decay=0.9 backbone.gradient_checkpointing=true",
    "model=basnet",
    "model=poolnet",
    "model=poolnet_edges",
    "edge_set=folder dataset.layers.edges.set.images=a dataset.layers.edges.set.masks=b",
    "model=dss",
    "model=isnet",
    "model=f3net",
    "model=inspyrenet",
    "model=birefnet",
    "model=wss dataset=tag_table dataset.images=images dataset.layers.tags.file=tags.csv",
    "dataset=box_cores dataset.images=images dataset.masks=masks",
    "augment=trim_hflip_multi_scale",
    "scheduler=triangular",
    "loss=structure",
    "scheduler=step",
    "scheduler=poly",
    "scheduler=capped_poly",
    "augment=gridmask",
    "augment=ida",
    "augment=ida_online",
    "augment=ida_gridmask_hflip_filtered",
    "inpainter=onnx inpainter.file=model.onnx augment=ida",
    "inpainter=deepfill inpainter.weights=states.pth augment=ida",
    "dataset=folder dataset.images=images dataset.masks=masks",
    "test_sets=[ecssd,soc]",
    "hydra/launcher=local_gpus",
    "+inputs.depth._target_=sodlab.data.Depth",
    "experiment=rgbd",
    "experiment=video",
    "experiment=quickstart_fixations",
    "dataset=clips dataset.images=clips",
    "model=tiny_head",
    "loss=bce_tversky",
    "baseline=drfi",
)
PLACEHOLDER = re.compile(r".*[A-Z].*|\.\.\.")
HYDRA_FLAGS = get_args_parser()._option_string_actions
SODLAB = typer.main.get_command(app)


def save_files(manual, trust):
    for path, content in manual.files.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(content, encoding="utf-8")
    trust("sodlab_example", Path("src").resolve())


def config_of(overrides):
    """Check overrides as `sodlab train` does before it reads any data, and return the config."""
    words = re.findall(r"\w+", " ".join(overrides))
    files = sorted(file for file in Path().rglob("*.yaml") if file.stem in words)
    return _config_of(tuple(overrides), tuple(file.read_bytes() for file in files))


@functools.cache
def _config_of(overrides, _chosen_files):
    """Composing is slow, and most of what a release's docs show is in today's too."""
    return stored_config(compose_settings(overrides))


def check_sweep(overrides):
    """Check as many jobs as it takes to give each value a turn. Of seeds, one will do."""
    choices = [
        [f"{override.get_key_element()}={value}" for value in override.sweep_string_iterator()]
        if override.is_sweep_override()
        else [override.input_line]
        for override in OverridesParser.create().parse_overrides(overrides)
    ]
    choices = [values[-1:] if values[0].startswith("seed=") else values for values in choices]
    for job in range(max(map(len, choices), default=0)):
        config_of([values[job % len(values)] for values in choices])


def contexts_for(text):
    """Each context, with the bare one and then those of the same group first."""
    group = re.search(r"[a-z_]+", text)[0]
    ordered = sorted(CONTEXTS, key=lambda context: bool(context) and not context.startswith(group))
    return [context.split() for context in ordered]


def with_numbers(words):
    return [re.sub(r"=N$", "=1", word) for word in words]


def command_of(words):
    """Return the subcommand that the words name, and its arguments."""
    command = SODLAB
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        assert words[0] in command.commands, f"There is no command {words[0]}."
        command, words = command.commands[words[0]], words[1:]
    return command, words


def subcommands(group=SODLAB):
    yield group
    for command in getattr(group, "commands", {}).values():
        yield from subcommands(command)


def check_flags(command, words):
    """Check each flag and its value, unless that is a placeholder or left out."""
    context = typer.Context(command)
    options = {flag: option for option in command.get_params(context) for flag in option.opts}
    for flag, value in itertools.pairwise([*words, "..."]):
        if not flag.startswith("-") or (command.name == "train" and flag in HYDRA_FLAGS):
            continue
        assert flag in options, f"{command.name} has no {flag}."
        option = options[flag]
        is_literal = not (PLACEHOLDER.fullmatch(value) or value.startswith("-"))
        if is_literal and option.nargs == 1 and not option.is_flag:
            for choice in value.split("|"):
                option.process_value(context, [choice] if option.multiple else choice)


def overrides_among(command, words):
    takes_overrides = any("OVERRIDE" in (option.metavar or "") for option in command.params)
    if not takes_overrides or "-cd" in words:  # test_stored_runs.py runs that
        return []
    if command.name == "fit-baseline":  # its first argument is a choice
        words = [f"baseline={word}" if word in options_of("baseline") else word for word in words]
    return with_numbers(word for word in words if re.match(r"~|[+\w][\w+./-]*=", word))


def check_fragment(text):
    command, words = command_of(shlex.split(text)[1:])
    check_flags(command, words)
    check_sweep(overrides_among(command, words))


def check_command(text):
    check_fragment(text)
    command, words = command_of(shlex.split(text)[1:])
    if not any(option.is_eager and set(option.opts) & set(words) for option in command.params):
        command.make_context(command.name, words)


def check_flag(text):
    names, _, flag = text.partition(": ")
    named = [command_of(name.split())[0] for name in names.split("|") if name]
    check_any(lambda command: check_flags(command, flag.split()), named or subcommands())


def check_overrides(text):
    overrides = with_numbers(shlex.split(text))
    check_any(check_sweep, candidates_for(overrides, contexts_for(text)[1:]))


def candidates_for(overrides, contexts):
    """Composing is slow, so the contexts that have most of the overrides' keys are tried first."""

    def depth_in(context):
        depth = 0
        for override in overrides:
            with suppress(KeyError, SodlabError, TypeError):
                node = config_of(context)
                for key in override.lstrip("+~").partition("=")[0].split("."):
                    node = node[key]
                    depth += 1
        return depth

    yield overrides
    yield [f"++dataset.{override}" for override in overrides]
    for context in sorted(contexts, key=depth_in, reverse=True):
        yield [*context, *overrides]


def check_option(text):
    """tests/config/test_every_config.py builds each file."""
    group, _, option = text.partition("=")
    assert option.strip("[]") in options_of(group)


def check_key(text):
    # A resolved config has the inpainter only within the policy.
    *parents, key = re.sub(r"^inpainter\.", r"augment.composites.\g<0>", text).split(".")

    def check(context):
        node = config_of(context)
        for parent in parents:
            node = node[int(parent) if isinstance(node, list) else parent]
        if key not in node:
            arguments = inspect.signature(pkgutil.resolve_name(node["_target_"])).parameters
            assert key in list(arguments)

    check_any(check, contexts_for(text))


def check_name(text):
    pkgutil.resolve_name(text)


def check_any(check, candidates):
    errors = []
    for candidate in candidates:
        try:
            return check(candidate)
        except Exception as error:
            errors.append(error)
    raise errors[0]


CHECKS = {
    "command": check_command,
    "fragment": check_fragment,
    "flag": check_flag,
    "overrides": check_overrides,
    "option": check_option,
    "key": check_key,
    "name": check_name,
}


def is_costly(version, kind):
    """Composing all of these takes Hydra minutes."""
    return kind == "overrides" or (version, kind) == ("today", "command")


def refusal_of(kind, text):
    try:
        CHECKS[kind](text)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def programs():
    """Each program once. One that today's docs show is never excused."""
    manuals = {"today": TODAY} | RELEASED
    found = {}
    for version, manual in manuals.items():
        for (kind, text), page in manual.entries().items():
            if kind == "program":
                marks = [] if manual is TODAY else unless_announced(text)
                found.setdefault(text, pytest.param(text, id=f"{version}-{page}", marks=marks))
    return list(found.values())


@pytest.mark.parametrize("program", programs())
def test_a_program_runs(program, exported, tmp_path):
    Image.effect_noise((70, 50), 40).save("photo.jpg")
    if "onnxruntime" in program:
        exported("plain")
    # What the examples leave to the reader.
    given = {
        "device": "cpu",
        "loader": [(torch.rand(2, 3, 32, 32), torch.rand(2, 1, 32, 32).round())],
        "network": torch.nn.Conv2d(3, 1, 1),
    }
    exec(program, {"__name__": "__main__", **given})


@pytest.mark.usefixtures("sodlab")
@pytest.mark.parametrize(
    ("version", "kind"),
    [
        pytest.param(version, kind, marks=[pytest.mark.exhaustive] * is_costly(version, kind))
        for version, kind in itertools.product([*RELEASED, "today"], CHECKS)
    ],
)
def test_what_the_docs_show_is_accepted(version, kind, trust):
    manual = RELEASED.get(version, TODAY)
    save_files(manual, trust)
    shown = {text: page for (its, text), page in manual.entries().items() if its == kind}
    assert len(shown) > 10, "The docs are no longer read as they are written."
    faults = []
    for text, page in shown.items():
        is_announced = manual is not TODAY and text in ANNOUNCED
        if (refusal := refusal_of(kind, text)) and not is_announced:
            faults.append(f"{page}: `{text}` is refused. {refusal}")
        elif is_announced and not refusal:
            faults.append(f"{page}: `{text}` works, so take it out of breaks.py.")
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


@pytest.mark.usefixtures("sodlab")
@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("command", "sodlab trian", "no command trian"),
        ("command", "sodlab predict hc photos", "Missing"),
        ("command", "sodlab train -m augment=none,hflop", "hflop"),
        ("command", "sodlab data check +dataset.mask_coding=ids", "mask_coding"),
        ("fragment", "sodlab train --dry", "no --dry"),
        ("flag", "predict: --as sticker", "sticker"),
        ("flag", "compare: --as map", "no --as"),
        ("flag", ": --verbosely", "no --verbosely"),
        ("overrides", "model.height=8", "model.height"),
        ("option", "loss=dice", "dice"),
        ("key", "model.height", "height"),
        ("name", "sodlab.losses.Dice", "Dice"),
    ],
)
def test_what_sodlab_lacks_is_not_accepted(kind, text, cause):
    assert cause in refusal_of(kind, text)


@pytest.mark.slow
@pytest.mark.parametrize("version", RELEASED)
def test_a_released_example_trains_and_predicts(version, run, trust):
    """tests/examples/test_extension.py installs today's."""
    save_files(RELEASED[version], trust)
    shorter = ("backbone.name=test_resnet", "max_updates=2", "trainer.precision=32")
    assert "any_rings" in run("train", "experiment=rings", *shorter)
    (folder,) = Path("outputs/rings").glob("fpn-*-bce_dice-channel_shuffle-*/seed0")
    Image.new("RGB", (70, 50)).save("photo.jpg")
    run("predict", folder, "photo.jpg", "--out", "maps")
    assert Image.open("maps/photo.png").size == (70, 50)


def test_each_break_is_in_the_changelog():
    changelog = " ".join((ROOT / "CHANGELOG.md").read_text(encoding="utf-8").split())
    assert [words for words in ANNOUNCED.values() if words not in changelog] == []
