"""The zonal paper's flow, its three cases, and the two recipes that train them."""

from typing import Any

from .record import merged
from .settings import FlowSettings

FOIL = FlowSettings.parse(
    {
        "fluid": {"viscosity": 1 / 500},
        "reference": {"length": 1.0, "velocity": 1.0},
        "body": [
            {
                "shape": "ellipse",
                "chord": 1.0,
                "thickness": 0.125,
                "heave": {"amplitude": 0.16, "frequency": 1.0},
            }
        ],
        "zone": [
            {"name": "Z1", "title": "body", "box": {"x": (-1.0, 1.0), "y": (-0.5, 0.5)}},
            {"name": "Z2", "title": "wake", "box": {"x": (1.0, 3.6), "y": (-0.5, 0.5)}},
            {"name": "Z3", "title": "outer"},
        ],
        "simulation": {"window": {"x": (-1.0, 3.5), "y": (-1.0, 1.0)}, "grid": (270, 120)},
    },
    "the foil",
)

# Whatever `reconstruct` does that would change the paper's cases is off.
PAPER_RULES = {
    "loss": "squared",
    "draws": "uniform",
    "hold_out": False,
    "windows": 1,
    "zonal_balance": False,
}

CASES: dict[int, dict[str, Any]] = {
    1: {"physics_weight": 1.0},
    2: {"physics_weight": 0.001},
    3: {"physics_weight": 0.01, "vorticity_cutoff": 1.0, "kept_fraction": 0.05},
}

RECIPES: dict[str, dict[str, Any]] = {
    "fast": {"steps": 20_000, "fourier_features": 32, "data_batch": 1024, "edge_batch": 64},
    "paper": {
        "steps": 1_500_000,
        "widths": (100,) * 10,
        "pressure_widths": (),
        "scaling": False,
        "fourier_features": 0,
        "body_features": False,
        "pressure_correction": False,
        "optimizer": "adam",
        "schedule": "staircase",
        "learning_rates": (1e-3, 5e-4, 1e-4),
        "data_batch": 1500,
        "physics_batch": 1500,
        "edge_batch": 250,
    },
}


def case_settings(case: int, changes: FlowSettings) -> FlowSettings:
    """The foil under `case`, with whatever the user has set in `changes` laid over it."""
    training = PAPER_RULES | CASES[case] | RECIPES[changes.training.recipe]
    preset = {"data": {"remove_outliers": False}, "training": training}
    return FOIL.changed(**merged(preset, changes.model_dump(exclude_unset=True)))
