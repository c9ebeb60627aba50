"""A published model's card: Markdown, with the front matter of Hugging Face's hub."""

import re
from collections.abc import Mapping
from typing import Any

import yaml

from sodlab.config.anonymous import training_set_name
from sodlab.config.settings import INCIDENTAL_KEYS, NETWORK_KEYS
from sodlab.config.targets import targets_in
from sodlab.console import escape_controls
from sodlab.markdown import escape_markdown, table_row
from sodlab.metrics.names import MASKS, ScoreFamily
from sodlab.runs.published import Manifest
from sodlab.runs.record import RunRecord
from sodlab.runs.results import Result
from sodlab.runs.score_table import by_family, count_text, result_notes, score_text
from sodlab.studies.arguments import class_name

_BUILT_KEYS = (*NETWORK_KEYS, "loss", "optimizer", "scheduler")


def model_card(
    manifest: Manifest,
    record: RunRecord,
    results: Mapping[str, Result],
    learnt: ScoreFamily = MASKS,
) -> str:
    """Return the card of a run's model, with its `results` by test set."""
    config = manifest.config
    backbone = config["backbone"].get("name") or class_name(config["backbone"])
    name = class_name(config["model"]) + f" on {backbone}" * (backbone != "none")
    inputs = "".join(f" with its {_text(layer)}" for layer in config.get("inputs", ()))
    parts = [
        f"---\n{_yaml(_front_matter(name, learnt.task, config, results))}---",
        f"# {_text(name)}",
        f"A model for {learnt.task}, in sodlab's format. It takes an RGB image of any "
        f"size{inputs}, and gives an 8-bit saliency map of that size.",
        *_scores(results),
        *_usage(config, learnt.benchmark),
        *_recipe(config, record),
    ]
    return "\n\n".join(parts) + "\n\n"


def _front_matter(
    name: str, task: str, config: Mapping[str, Any], results: Mapping[str, Result]
) -> dict[str, Any]:
    matter: dict[str, Any] = {
        "library_name": "sodlab",
        "pipeline_tag": "image-segmentation",
        "tags": [task.replace(" ", "-")],
    }
    backbone = config["backbone"]
    is_timms = backbone.get("pretrained") and not (backbone.get("weights") or config["init_from"])
    if is_timms and re.fullmatch(r"\w+\.\w+", str(backbone.get("name"))):
        matter["base_model"] = f"timm/{backbone['name']}"
    # The hub shows these without their notes, so only results that need none are listed.
    listed = [
        {
            "task": {"type": "image-segmentation", "name": "Salient object detection"},
            "dataset": {"type": set_name, "name": set_name},
            "metrics": [
                {"type": score, "name": f"{score} ({result.protocol})", "value": round(value, 4)}
                for score, value in result.scores.items()
                if score in MASKS.headline and score_text(result, score) != "-"
            ],
        }
        for set_name, result in results.items()
        if set_name in config["test_sets"]
        and (result.n, result.trained_on) == (result.expected_n, 0)
        and result.family == MASKS
    ]
    return matter | ({"model-index": [{"name": name, "results": listed}]} if listed else {})


def _scores(results: Mapping[str, Result]) -> list[str]:
    clean = {name: result for name, result in results.items() if not result.corruption}
    corrupted = {name: result for name, result in results.items() if result.corruption}
    parts = ["## Scores", "These weights have not been scored on a test set."]
    if clean:
        errors = " and ".join(f"`{family.error}`" for family in by_family(clean))
        parts[1:] = [
            *_tables(clean),
            "These are the scores of these very weights, and so of one seed. Lower is better for "
            f"{errors}, and higher for the others. A protocol is one toolkit's rules for scoring.",
        ]
    if corrupted:
        parts += [
            "### Under corruption",
            "Each row is a test set, a kind of corruption, and its severity from 1 to 5.",
            *_tables(corrupted),
        ]
    return parts


def _tables(results: Mapping[str, Result]) -> list[str]:
    return [_table(group, family.headline) for family, group in by_family(results).items()]


def _table(results: Mapping[str, Result], shown: tuple[str, ...]) -> str:
    rows = [["test set", "images", "protocol", *shown, "notes"]]
    for name, result in results.items():
        notes = list(result_notes(result))
        if result.trained_on is None:
            notes.append("overlap with the training images is not known")
        scores = (score_text(result, score) for score in shown)
        rows.append([name, count_text(result), result.protocol, *scores, "; ".join(notes)])
    header, *lines = (table_row(map(_text, row)) for row in rows)
    rule = f"|:---|---:|:---|{'---:|' * len(shown)}:---|"
    return "\n".join([header, rule, *lines])


def _usage(config: Mapping[str, Any], benchmark: str) -> list[str]:
    layers = config.get("inputs", ())
    options = "".join(f" --layer {layer}=FOLDER" for layer in layers)
    arrays = "".join(f", {layer}=array" for layer in layers)
    on_images_alone = (
        f"sodlab evaluate MODEL 'test_sets=[{benchmark}]'\nsodlab export MODEL --out model.onnx\n"
    )
    call = f'sodlab.load("MODEL")("photo.jpg"{arrays})'
    parts = [
        "## Use",
        "With sodlab installed, and this folder downloaded as `MODEL`:",
        _code(
            f"sodlab predict MODEL photos{options} --out maps\n" + on_images_alone * (not layers),
            "sh",
        ),
        _code(f"import sodlab\n\nsaliency = {call}  # (H, W) uint8\n", "python"),
    ]
    targets = targets_in([config.get(key) for key in _BUILT_KEYS])
    if packages := sorted({target.partition(".")[0] for target in targets} - {"sodlab", "torch"}):
        parts += [
            "It needs code that is not part of sodlab. Install that, and if you trust it, set:",
            _code(f"export SODLAB_TRUST={','.join(packages)}\n", "sh"),
        ]
    return parts


def _recipe(config: Mapping[str, Any], record: RunRecord) -> list[str]:
    if record.imported_sha256:
        digest = _text(record.imported_sha256)
        return ["## Recipe", f"The weights were imported from a file with the SHA-256 {digest}."]
    dataset = training_set_name(config["dataset"])
    facts = [
        f"Trained on {_text(dataset)}" if dataset else "Trained on a set of the author's own",
        f" under the policy {_text(config['augment'].get('name'))}, for {record.updates:,} updates"
        f" in precision {_text(record.precision)}.",
        " It began from another model's weights." * bool(config["init_from"]),
        f" These are the weights that validated best by {_text(config['monitor'])}."
        if config["checkpoint"] == "best"
        else " These are the last weights.",
    ]
    if record.stopped_by:
        facts.append(f" It was stopped before the planned {record.total_updates:,} updates.")
    if (share := config["train_fraction"]) < 1:
        facts.append(f" It had only {share * 100:g}% of the training split.")
    if (whole := config["dataset"].get("official_count")) and not config["max_updates"]:
        # A run does not record its set's size, and the author may have had only a part of it.
        batch = config["batch_size"] * config["trainer"]["accumulate_grad_batches"]
        served = record.total_updates // config["epochs"] * batch
        facts.append(f" An epoch had up to {served:,} samples; the whole set has {whole:,} images.")
    if record.holdout and record.holdout.dropped:
        facts.append(f" Test photographs left out of training: {len(record.holdout.dropped):,}.")
    recipe = _yaml({key: value for key, value in config.items() if key not in INCIDENTAL_KEYS})
    versions = ", ".join(f"{package} {number}" for package, number in record.versions.items())
    hint = ["A value that begins with `path/to/` stands for a file or folder of the author's."]
    return [
        "## Recipe",
        "".join(facts),
        _code(recipe, "yaml"),
        *hint * ("path/to/" in recipe),
        f"Versions: {_text(versions)}.",
    ]


def _text(value: object) -> str:
    """Return a user's text such that Markdown shows it as it is, within a line."""
    return escape_markdown(escape_controls(str(value)))


def _code(content: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", content))])
    return f"{fence}{language}\n{content}{fence}"


def _yaml(content: Mapping[str, Any]) -> str:
    return yaml.safe_dump(content, sort_keys=False)
