"""Space, walls and their motions, and named zones. Nothing here needs TensorFlow."""

from .bodies import Body
from .space import Space
from .walls import Wall, inside_any, swept_box, wall_distance
from .zones import Zone, Zones, default_zones

__all__ = [
    "Body",
    "Space",
    "Wall",
    "Zone",
    "Zones",
    "default_zones",
    "inside_any",
    "swept_box",
    "wall_distance",
]
