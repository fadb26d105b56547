"""Reading turns the tables of any format into observations, in the units and axes of the results."""

from .points import column_roles, read_motion, read_points, read_vertices
from .references import read_taps, read_truth
from .sequence import missing_settings, read_observations, survey_observations
from .sources import find_files, in_memory

__all__ = [
    "column_roles",
    "find_files",
    "in_memory",
    "missing_settings",
    "read_motion",
    "read_observations",
    "read_points",
    "read_taps",
    "read_truth",
    "read_vertices",
    "survey_observations",
]
