"""Run folders with invented scores, saved by the writers that training uses."""

import copy
import csv
import hashlib
import zlib
from dataclasses import asdict
from functools import cache

import numpy as np

from sodlab.compare.design import design_of
from sodlab.compare.display import Display
from sodlab.compare.finding.loading import read_study
from sodlab.compare.finding.results import find_results
from sodlab.compare.statistics.analysis import Analysis
from sodlab.compare.study import CURVE_SCORES
from sodlab.config.compose import compose_settings
from sodlab.config.text import write_config
from sodlab.metrics import SCORES
from sodlab.metrics.names import KNOWN_SCORES
from sodlab.metrics.protocols import protocol_named
from sodlab.runs.folder import RunFolder
from sodlab.runs.record import RunRecord
from sodlab.runs.results import DetailedResult, Result, write_result
from sodlab.runs.tables import write_table

SETS = {"ecssd": 40, "duts_te": 60}
PIXELS = 120_000


def stream(*keys):
    return np.random.default_rng(zlib.crc32(repr(keys).encode()))


def result_of(images, *, masks="masks", protocol="pysodmetrics", quality=0.9, **fields):
    """Return the result of these columns. Those that are not given are the same for all."""
    n = len(next(iter(images.values())))
    usual = {"tp": 20, "fp": 5, "fn": 5, "tn": 70, "area": 0.25, "centre_y": 0.5, "centre_x": 0.5}
    columns = {"name": [f"{index:04}" for index in range(n)]}
    columns |= {name: [value] * n for name, value in usual.items()}
    columns |= {name: np.asarray(values).tolist() for name, values in images.items()}

    level = np.linspace(0, 1, 256)
    precision = 0.25 + (quality - 0.25) * level**0.06 + 0.5 * (1 - quality) * level**12
    recall = 1 - (1 - quality) * (1.2 * level**0.5 + 2.5 * level**30)
    f = 1.3 * precision * recall / (0.3 * precision + recall)
    curves = {"precision": precision.tolist(), "recall": recall.tolist(), "f": (0.97 * f).tolist()}
    scores = dict.fromkeys(CURVE_SCORES, f.max())
    scores |= {"precision_star": precision[f.argmax()], "recall_star": recall[f.argmax()]}
    scores |= {name: np.mean(columns[name]) for name in KNOWN_SCORES if name in columns}
    plain = {"expected_n": None, "hide_f": False, "empty_masks": 0, "resized_maps": 0}
    result = Result(
        n=n,
        protocol=protocol,
        scores=scores,
        rules=asdict(protocol_named(protocol)),
        mask_fingerprint=masks,
        **{**plain, "fingerprint": f"photographs {masks}", **fields},
    )
    return DetailedResult(result, curves, columns)


def invented(set_name, n, gain, run, **fields):
    """Return a result whose S-measure is about 0.85 + `gain`, most of all on small objects."""
    scene, own = stream(set_name), stream(set_name, run)
    foreground = np.ceil(PIXELS * scene.beta(1.5, 6, n))
    area = foreground / PIXELS
    luck = stream(run).normal(0, 0.0015)
    error = scene.beta(2, 12, n) + scene.normal(0, 0.015) + own.normal(0, 0.02, n)
    error = (error - luck - 2 * gain * (1 - area) ** 3).clip(0, 1)
    fn = np.round(foreground * error * own.uniform(0.98, 1.02))
    fp = np.round((PIXELS - foreground) * error * own.uniform(0.196, 0.204))
    images = {name: 1 - error for name in SCORES if name not in CURVE_SCORES}
    images |= {"mae": (fn + fp) / PIXELS, "area": area}
    images |= {"tp": foreground - fn, "fp": fp, "fn": fn, "tn": PIXELS - foreground - fp}
    images |= {axis: scene.beta(12, 12, n) for axis in ("centre_y", "centre_x")}
    return result_of(images, masks=set_name, quality=1.04 - error.mean(), **fields)


@cache
def _base_config():
    return compose_settings(["experiment=quickstart", "test_sets=[]"]).model_dump(mode="json")


def write_run(study, policy, seed, results, changes=None, **record):
    """Save a finished run. `changes` holds settings by their dotted keys."""
    config = copy.deepcopy(_base_config()) | {"seed": seed}
    for key, value in {"augment.name": policy, **(changes or {})}.items():
        *parents, last = key.split(".")
        node = config
        for parent in parents:
            node = node[parent]
        node[last] = copy.deepcopy(value)
    identity = hashlib.sha256(ascii((policy, changes)).encode()).hexdigest()[:10]
    folder = RunFolder.of(study, "unet", identity, seed)
    write_config(folder.config_file, config)
    texts = dict.fromkeys(("data_fingerprint", "code_fingerprint", "commit"), "same")
    texts["tracker_id"] = hashlib.sha256(bytes(folder.path)).hexdigest()[:8]
    usual = {"status": "finished", "updates": 1200, "total_updates": 1200, "precision": "32-true"}
    folder.write_record(RunRecord(**{**usual, **texts, "versions": {}, **record}))

    noise, updates = stream(policy, seed).normal(1, 0.03, (3, 12)), np.arange(1, 13) * 100
    left = np.exp(-updates / stream(policy).uniform(200, 350))
    curves = (
        (0.2 + left) * noise[0],
        1 - (0.13 + left / 8) * noise[1],
        (0.05 + left / 9) * noise[2],
    )
    header = ["updates", "train/loss", "val/s_measure", "val/mae"]
    write_table(folder.history_file, header, np.column_stack([updates, *curves]).tolist())
    for name, detailed in results.items():
        write_result(folder.result_file(name), detailed)
    return folder


def write_study(study, gains, seeds=(0, 1, 2), sets=SETS, **record):
    """Save a run per policy and seed. `gains` holds each policy's true gain."""
    return {
        (policy, seed): write_run(
            study,
            policy,
            seed,
            {name: invented(name, n, gain, (policy, seed)) for name, n in sets.items()},
            **record,
        )
        for policy, gain in gains.items()
        for seed in seeds
    }


def analysis_of(*paths, scores=("s_measure", "mae"), baseline=None, by=(), pooling="pixels"):
    """Return the analysis that `compare` would make, with the first score as the primary one."""
    found = find_results(paths)
    study = read_study([own for own in found.results if not own.result.corruption], scores)
    design = design_of(study, found.factors, baseline, by, found.default_baseline)
    return Analysis(study, Display(design, study.sets), scores[0], scores[:1], pooling)


def rows_of(file):
    with file.open(newline="", encoding="utf-8") as text:
        return list(csv.DictReader(text))
