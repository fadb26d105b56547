"""Sets the errors that finished runs estimated beside their true ones.

python -m benchmarks.error_bars RUN...

Each run must have had a truth. Its loads are scored too if a `forces.csv` lies beside that file.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from app.runs.migration import open_folder

from .flows import load_errors
from .measure import metrics_of

FORCES = {"cd": "fx", "cl": "fy"}


def errors_of(run: Path) -> Iterator[tuple[str, str, float, float]]:
    metrics, truth = metrics_of(run), open_folder(run).record.truth
    if truth is None:
        sys.exit(f"{run} had no truth")
    loads = load_errors(run, Path(truth.path).parent)
    true = {"p": metrics["accuracy"]["rRMSE"]["p"]}
    true |= {force: 100 * loads[name] for name, force in FORCES.items() if name in loads}
    for name, error in true.items():
        yield str(run), name, error, metrics["estimated_error"][name]


if __name__ == "__main__":
    rows = [row for run in sys.argv[1:] for row in errors_of(Path(run))]
    table = pd.DataFrame(rows, columns=["run", "quantity", "true", "estimated"])
    table["ratio"] = table["estimated"] / table["true"]
    print(table.to_string(index=False, float_format="{:.2f}".format))
    for name, own in (*table.groupby("quantity", sort=False), ("all", table)):
        ratios = own["ratio"]
        spread = f"median ratio {ratios.median():.1f}, from {ratios.min():.2f} to {ratios.max():.1f}"
        print(f"{name}: covers {(ratios >= 1).sum()} of {len(ratios)}, {spread}")
