"""This table holds every quantity that is read, with its names, its dimension and its sign in a mirror."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from ..arrays import Array


@dataclass(frozen=True)
class Quantity:
    """A quantity has one column for each of its `components`, which are called roles elsewhere.

    Each of the `aliases` spells the components in order, without case or separators. The most telling
    comes first. The `odd` components change sign when y is mirrored, and a flag `accepts` the good vectors.
    """

    components: str
    aliases: str
    dimension: str | None = None
    odd: str = ""
    accepts: Callable[[Array], Array] | None = None

    @cached_property
    def roles(self) -> list[str]:
        return self.components.split()

    @cached_property
    def spellings(self) -> list[dict[str, str]]:
        """Each spelling maps its names to their roles."""
        return [dict(zip(alias.split(), self.roles, strict=False)) for alias in self.aliases.split(",")]


POSITIONS = (
    "x y z, points0 points1 points2, pointsx pointsy pointsz, xcoordinate ycoordinate zcoordinate,"
    "coordinatex coordinatey coordinatez, xcoord ycoord zcoord, positionx positiony positionz,"
    "xposition yposition zposition, posx posy posz, xpos ypos zpos, xgrid ygrid, gridx gridy, gridn gridz"
)
VELOCITIES = (
    "u v w, u0 u1 u2, ux uy uz, vx vy vz, velocity0 velocity1 velocity2, velocityu velocityv velocityw,"
    "velocityx velocityy velocityz, xvelocity yvelocity zvelocity, uvelocity vvelocity wvelocity,"
    "velocityi velocityj velocityk, velx vely velz, uvel vvel wvel, ucomponent vcomponent wcomponent,"
    "velocityfieldxcomponent velocityfieldycomponent velocityfieldzcomponent, uoriginal voriginal,"
    "velocityn velocitys velocityz, usol vsol"
)
TABLE = (
    Quantity("x y z", POSITIONS, "length", odd="y"),
    Quantity("u v w", VELOCITIES, "velocity", odd="v"),
    Quantity("t", "time, t, times, timestamp, solutiontime, flowtime, physicaltime, timevalue", "time"),
    Quantity("frame", "frame, framenumber, frameindex, frameid, timestep"),
    Quantity("p", "p, pressure, staticpressure", "pressure"),
    Quantity("valid", "valid, isvalid, validity, vtkvalidpointmask", accepts=lambda flag: flag > 0),
    Quantity("flag", "flag", accepts=lambda flag: flag == 1),  # DaVis
    Quantity("flags", "flags", accepts=lambda flag: flag == 0),  # OpenPIV
    Quantity("mask", "mask, masked", accepts=lambda flag: flag == 0),
    Quantity("chc", "chc", accepts=lambda flag: flag > 0),  # TSI Insight
    Quantity("status", "status", accepts=lambda flag: flag == 0),  # Dantec
    Quantity(
        "vector_type",  # PIVlab
        "vectortype, typevector, typevectororiginal",
        accepts=lambda flag: (flag == 1) | (flag == 3),
    ),
    Quantity("isnan", "isnan", accepts=lambda flag: flag == 0),
)

QUANTITIES = {role: quantity for quantity in TABLE for role in quantity.roles}
ROLES = {name: role for quantity in TABLE for names in quantity.spellings for name, role in names.items()}
DIMENSIONS = {role: quantity.dimension for role, quantity in QUANTITIES.items() if quantity.dimension}
FLAGS = {role: quantity.accepts for role, quantity in QUANTITIES.items() if quantity.accepts}
ODD = {role for quantity in TABLE for role in quantity.odd.split()}
