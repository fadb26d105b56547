"""The checks say whether observations are fit for a reconstruction."""

from .assessment import Assessment, check_observations

__all__ = ["Assessment", "check_observations"]
