"""What can be measured about a reconstruction without knowing the true pressure."""

from collections.abc import Mapping

import numpy as np
from scipy.interpolate import griddata
from scipy.spatial import KDTree, QhullError

from ..arrays import Array
from ..data import Observations
from ..physics.fields import Fields
from ..physics.navier_stokes import NavierStokes

FRAME, PATCH = 1, 2  # why a vector was held out; 0 if it was not
COMPARED_FRAMES, COMPARED_PER_FRAME = 8, 400


def rms(differences: Array) -> float:
    """Of the rows' lengths."""
    return float(np.sqrt(np.mean(np.sum(differences**2, axis=1))))


def momentum_shares(fields: Mapping[str, Array], equations: NavierStokes) -> dict[str, Array]:
    """The sizes of the momentum residual, and of the unsteady and the viscous term, at each point.

    They are measured against the mean size of the terms that should cancel. Those are the fluid's
    acceleration and the pressure gradient; in a slow viscous flow the latter leads.
    """

    def size(*zeroed: str) -> Array:
        residual = equations.residual(Fields.of({**fields, **dict.fromkeys(zeroed, np.zeros(1))}))
        return np.hypot(*residual[:2])

    advection, change = ("u", "v"), ("u_t", "v_t")
    pressure, diffusion = ("p_x", "p_y"), ("u_laplacian", "v_laplacian")
    scale = max(size(*pressure, *diffusion).mean(), size(*advection, *change, *diffusion).mean(), 1e-12)
    return {
        "residual": size() / scale,
        "unsteadiness": size(*advection, *pressure, *diffusion) / scale,
        "viscous_share": size(*advection, *change, *pressure) / scale,
    }


def vorticity_change(before: Mapping[str, Array], after: Mapping[str, Array]) -> float:
    """The share of the change in the velocity gradient between two instants that is a change in vorticity."""
    ux, uy, vx, vy = (after[name] - before[name] for name in ("u_x", "u_y", "v_x", "v_y"))
    return float(np.abs(vx - uy).sum() / (np.sqrt(ux**2 + uy**2 + vx**2 + vy**2).sum() or 1))


def held_out_errors(
    held: Mapping[str, Array], observations: Observations, scale: float
) -> dict[str, dict[str, float]]:
    """Velocity errors over `scale`, of the network and of linear interpolation from the same vectors."""
    seen = _without(observations, held["points"][held["kind"] > 0])
    errors = {}
    for name, kind in (("trained", 0), ("frames", FRAME), ("patches", PATCH)):
        rows = np.flatnonzero(held["kind"] == kind)
        baseline = {}
        if kind and len(rows):
            rows = _few_frames(rows, held["points"][:, 0], seen.sparse)
            interpolated = _interpolate(seen, held["points"][rows])
            if (known := np.isfinite(interpolated).all(axis=1)).any():
                rows = rows[known]
                baseline = {"interpolation": rms(interpolated[known] - held["measured"][rows]) / scale}
        if len(rows):
            errors[name] = {
                "network": rms(held["predicted"][rows] - held["measured"][rows]) / scale,
                **baseline,
            }
    return errors


def _without(observations: Observations, points: Array) -> Observations:
    if observations.sparse:
        return (
            observations.select(KDTree(points).query(observations.points)[0] > 0)
            if len(points)
            else observations
        )
    kept = np.ones(len(observations), bool)
    for index, t in enumerate(observations.times):
        rows = observations.frame_rows(index)
        kept[rows] = ~np.isin(
            observations.points[rows, 1:] @ (1, 1j), points[points[:, 0] == t, 1:] @ (1, 1j)
        )
    return observations.select(kept)


def _few_frames(rows: Array, times: Array, sparse: bool) -> Array:
    rng = np.random.default_rng(0)
    if sparse:
        return rng.permutation(rows)[:COMPARED_PER_FRAME]
    frames = rng.permutation(np.unique(times[rows]))[:COMPARED_FRAMES]
    return np.concatenate([rng.permutation(rows[times[rows] == t])[:COMPARED_PER_FRAME] for t in frames])


def _interpolate(seen: Observations, points: Array) -> Array:
    if seen.sparse:
        return _linear(seen.space_time(), seen.velocity, seen.space_time(points))
    result = np.full((len(points), 2), np.nan)
    for t in np.unique(points[:, 0]):
        rows = points[:, 0] == t
        after = int(np.searchsorted(seen.times, t))
        if after < len(seen.times) and seen.times[after] == t:
            shares = {after: 1.0}
        elif 0 < after < len(seen.times):
            late = (t - seen.times[after - 1]) / (seen.times[after] - seen.times[after - 1])
            shares = {after - 1: 1 - late, after: late}
        else:
            continue
        frames = [(seen.frame(index), share) for index, share in shares.items()]
        result[rows] = sum(
            share * _linear(f.points[:, 1:], f.velocity, points[rows, 1:]) for f, share in frames
        )
    return result


def _linear(places: Array, values: Array, wanted: Array) -> Array:
    """On a triangulation of only the vectors near the wanted places."""
    near = np.unique(KDTree(places, balanced_tree=False).query(wanted, min(24, len(places)))[1])
    centre = wanted.mean(axis=0)
    try:
        return griddata(places[near] - centre, values[near], wanted - centre)
    except QhullError:
        return np.full((len(wanted), 2), np.nan)
