"""A comparison as a run on Weights & Biases."""

import io
from pathlib import Path
from typing import Any

import wandb
from PIL import Image

from sodlab.compare.page.report import Report
from sodlab.compare.statistics.analysis import Analysis
from sodlab.errors import SodlabError
from sodlab.runs.wandb_runs import finish_run, start_run

_TIMEOUT = 30.0


def log_report(report: Report, analysis: Analysis, project: str, folder: Path) -> None:
    """Log the unrounded tables, the warnings, and the figures, which must have a PNG file."""
    logged: dict[str, wandb.Table | wandb.Image] = {
        f"tables/{name}": wandb.Table(list(rows[0]), [list(row.values()) for row in rows])
        for name, rows in report.records.items()
    }
    if report.warnings:
        logged["tables/warnings"] = wandb.Table(["warning"], [[text] for text in report.warnings])
    config = {
        "variants": analysis.labels,
        "baseline": analysis.design.baseline,
        "primary": analysis.primary,
        "test_sets": list(analysis.study.sets),
        "protocol": analysis.study.protocol,
    }
    details: dict[str, Any] = {"project": project, "name": report.title, "config": config}
    try:
        run = start_run(folder, "auto", _TIMEOUT, job_type="compare", **details)
        for picture in report.pictures:
            pixels = Image.open(io.BytesIO(picture.files["png"]))
            logged[f"figures/{picture.name}"] = wandb.Image(pixels, caption=picture.caption)
        run.log(logged)
        finish_run(run)
    except wandb.Error as error:
        raise SodlabError(f"The report is written, but W&B has refused it: {error}") from error
