"""Pressure and forces from velocity data, with physics-informed networks."""

import sys
from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Loaded on first use: TensorFlow takes seconds to import, and `--help` and `inspect` do without it.
_HOMES = {
    "Body": "geometry",
    "Zone": "geometry",
    "SOAP": "optimizers.soap",
    "ZonalGradients": "diagnostics.zonal_gradients",
    "LevenbergMarquardt": "optimizers.levenberg_marquardt",
    "LeastSquaresPINN": "models.least_squares",
    "Problem": "physics.problem",
    "Condition": "physics.problem",
    "solve": "runs.solve",
    "load_model": "runs.export",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


# Once Keras is there, it costs little to let `keras.saving.load_model` open our models.
if "keras" in sys.modules and sys.modules["keras"].config.backend() == "tensorflow":
    import_module(".models", __name__)
