"""Runs a study's unfinished runs, and compares them all."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError
from ..report.comparison import write_comparison
from .folder import RunFolder
from .jobs import run_jobs
from .study_plan import plan_study


def run_study(path: Path, out: Path | None = None, scheduler: str | None = None) -> None:
    study, runs = plan_study(path)
    home = out or Path("runs", path.stem)
    marker = home / ".study"
    if home.exists() and not marker.exists() and (not home.is_dir() or any(home.iterdir())):
        raise InputError(f"{home} already exists and is not a study's folder; give another --out")
    home.mkdir(parents=True, exist_ok=True)
    marker.touch()
    folders = [RunFolder(home / run.name) for run in runs]
    with RunFolder(home).locked():
        for run, folder in zip(runs, folders, strict=True):
            if not folder.config.exists():
                folder.write_settings(run.settings)
        try:
            run_jobs(folders, scheduler)
        finally:
            # Whatever has finished is worth comparing, even after a failure.
            rows = [
                {"group": run.group, "seed": run.seed, "run": run.name, **_figures(folder.read_metrics())}
                for run, folder in zip(runs, folders, strict=True)
                if folder.finished
            ]
            if rows:
                write_comparison(study.title, pd.DataFrame(rows), len(runs), home)


def _figures(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """One row of the comparison."""
    wanted = {
        "accuracy": metrics.get("accuracy", {}),
        "evidence": {name: metrics.get("evidence", {}).get(name) for name in ("misfit", "residual")},
        "forces": {name: metrics.get("forces", {}).get(name) for name in ("mean", "peak")},
        "training": {name: metrics["training"][name] for name in ("steps", "seconds")},
        "points": {name: metrics["points"][name] for name in metrics["zonal"]},
        "zonal": metrics["zonal"],
        "gradients": {term: summary["mean_magnitude"] for term, summary in metrics["gradients"].items()},
    }
    row = pd.json_normalize(wanted).iloc[0].dropna().to_dict()
    return row | ({"verdict": metrics["verdict"]["level"]} if "verdict" in metrics else {})
