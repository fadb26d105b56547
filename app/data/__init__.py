"""This package holds observations, reads them and checks their quality."""

from .observations import Observations
from .settings import DataSettings

__all__ = ["DataSettings", "Observations"]
