"""This table holds every quantity that is read, with its names, its dimension and its sign in a mirror."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

from ..arrays import Array
from ..geometry.space import Space


@dataclass(frozen=True)
class Quantity:
    """A quantity has one column for each of its `components`, which are called roles elsewhere.

    Each of the `aliases` spells the components in order, without case or separators. The most telling
    comes first. The `odd` components change sign when y is mirrored, and a flag `accepts` the good vectors.
    The unit is that of the `dimension` to this `power`.
    """

    components: str
    aliases: str
    dimension: str | None = None
    odd: str = ""
    power: int = 1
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
    "xposition yposition zposition, posx posy posz, xpos ypos zpos, xgrid ygrid, gridx gridy, gridn gridz,"
    "worldx worldy worldz"
)
VELOCITIES = (
    "u v w, u0 u1 u2, ux uy uz, vx vy vz, velocity0 velocity1 velocity2, velocityu velocityv velocityw,"
    "velocityx velocityy velocityz, xvelocity yvelocity zvelocity, uvelocity vvelocity wvelocity,"
    "velocityi velocityj velocityk, velx vely velz, uvel vvel wvel, ucomponent vcomponent wcomponent,"
    "velocityfieldxcomponent velocityfieldycomponent velocityfieldzcomponent, uoriginal voriginal,"
    "velocityn velocitys velocityz, usol vsol"
)


def _affixed(aliases: str, patterns: str) -> str:
    """Every alias is put into each pattern in turn, in place of the star."""
    spellings = [alias.split() for alias in aliases.split(",")]
    return ",".join(
        " ".join(pattern.replace("*", name) for name in names)
        for pattern in patterns.split()
        for names in spellings
    )


AVERAGED = "*mean mean* meanof* *avg avg* *ave *average average* *bar"
MEAN_VELOCITIES = ",".join(
    [
        _affixed(VELOCITIES, AVERAGED),
        _affixed("0 1 2, x y z", "umean* uavg* velocitymean*"),  # OpenFOAM, ParaView
        _affixed("u v w, x y z", "velocitytrnavg* velocity*trnavg"),  # CFX
    ]
)
PRODUCTS = "uu vv ww uv uw vw, u'u' v'v' w'w' u'v' u'w' v'w', upup vpvp wpwp upvp upwp vpwp"
INDICES = "uu vv ww uv uw vw, xx yy zz xy xz yz, 11 22 33 12 13 23"
COVARIANCES = ",".join(
    [
        _affixed(PRODUCTS, f"* {AVERAGED}"),
        _affixed(INDICES, "r* rs* restress* reynoldsstress* reynoldsstressr* cov* covar* covariance*"),
        _affixed(INDICES, "*reynoldsstress resolved*stress resolved*reynoldsstress"),  # Fluent
        _affixed(INDICES, "statisticalreynoldsstress* reynoldsstress*trnavg"),  # CFX
        _affixed("0 1 2 3 5 4, xx yy zz xy xz yz", "uprime2mean*"),  # OpenFOAM, in ParaView's order
        _affixed(VELOCITIES, "variance* varianceof* *variance var* *var"),
        _affixed("u v w", "*'2 *'^2 *'²"),
    ]
)
DEVIATIONS = _affixed(
    f"{VELOCITIES}, u' v' w'", "*rms rms* rmse* *std std* *stdev stdev* *stddev stddev* standarddeviation*"
)
ERRORS = _affixed(VELOCITIES, "sigma* e* err* *err *error unc* *unc uncertainty* *uncertainty")

POSITION = Quantity("x y z", POSITIONS, "length", odd="y")
VELOCITY = Quantity("u v w", f"{VELOCITIES},{MEAN_VELOCITIES}", "velocity", odd="v")
STRESS = Quantity("uu vv ww uv uw vw", COVARIANCES, "velocity", odd="uv vw", power=2)
DEVIATION = Quantity("u_rms v_rms w_rms", DEVIATIONS, "velocity")
UNCERTAINTY = Quantity("sigma_u sigma_v sigma_w", ERRORS, "velocity")
TABLE = (
    POSITION,
    VELOCITY,
    STRESS,
    DEVIATION,
    UNCERTAINTY,
    Quantity("id", "trackid, trajectoryid, trajid, particleid, track, trajectory, particle, id"),
    Quantity("t", "time, t, times, timestamp, solutiontime, flowtime, physicaltime, timevalue", "time"),
    Quantity("frame", "frame, framenumber, frameindex, frameid, timestep"),
    Quantity("p", "p, pressure, staticpressure, pmean, meanpressure", "pressure"),
    Quantity("cp", "cp, cpmean, pressurecoefficient"),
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
USED_BOTH_WAYS = ("flag", "mask")  # programs differ on what these columns mean
FLAGS = {role: quantity.accepts for role, quantity in QUANTITIES.items() if quantity.accepts}
ODD = {role for quantity in TABLE for role in quantity.odd.split()}
MEANS = {*MEAN_VELOCITIES.replace(",", " ").split(), "pmean", "meanpressure"}
STATISTICS = (*STRESS.roles, *DEVIATION.roles, *UNCERTAINTY.roles)
PLANAR_STRESSES = ("uu", "vv", "uv")
ALONG_TRACKS = ("jitter_x", "jitter_y", "jitter_z", "id")  # a jitter is the measured less the smoothed place
# These are the columns of observations, in their order.
OBSERVED = (*VELOCITY.roles, *PLANAR_STRESSES, "ww", "uw", "vw", *UNCERTAINTY.roles, *ALONG_TRACKS)


def stresses_in(space: Space) -> tuple[str, ...]:
    """The covariances that the momentum equation needs: three in a plane, and six in a volume."""
    return tuple(map("".join, combinations_with_replacement(space.components, 2)))
