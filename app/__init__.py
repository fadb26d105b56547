"""Pressure and forces from velocity data, with physics-informed networks."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from .api import compare, inspect, load_model, open_run, reconstruct, run_case, solve
    from .diagnostics.zonal_gradients import ZonalGradients
    from .errors import InputError, WakelensError
    from .geometry import Body, Zone
    from .models.least_squares import LeastSquaresPINN
    from .optimizers.levenberg_marquardt import LevenbergMarquardt
    from .optimizers.soap import SOAP
    from .pde.problem import Condition, Problem
    from .runs.run import Run

__all__ = [
    "SOAP", "Body", "Condition", "InputError", "LeastSquaresPINN", "LevenbergMarquardt", "Problem", "Run",
    "WakelensError", "ZonalGradients", "Zone", "compare", "inspect", "load_model", "open_run", "reconstruct",
    "run_case", "solve",
]  # fmt: skip

# Names are loaded on first use. TensorFlow takes seconds to import, and only the later modules need it.
_MODULES = ["errors", "geometry", "pde.problem", "api", "diagnostics.zonal_gradients"]
_MODULES += ["optimizers.soap", "optimizers.levenberg_marquardt", "models.least_squares"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        modules = (import_module(f".{module}", __name__) for module in _MODULES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


# Once Keras is there, it costs little to let `keras.saving.load_model` open our models.
if "keras" in sys.modules and sys.modules["keras"].config.backend() == "tensorflow":
    import_module(".models", __name__)
