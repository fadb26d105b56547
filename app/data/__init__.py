"""Observations: the one container for them, the readers, and the checks of their quality."""

from .observations import Observations
from .settings import DataSettings

__all__ = ["DataSettings", "Observations"]
