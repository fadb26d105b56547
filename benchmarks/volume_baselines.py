"""Two rival ways from particle tracks to pressure, each with its settings chosen against the truth.

python -m benchmarks.volume_baselines FOLDER VISCOSITY [--rivals binning spicy]

The folder holds `tracks.npz` and `truth.npz`, as `volume_flows` writes them, of a box with no body in it.
Both rivals take the material acceleration from the velocities along each track, and are scored at interior
frames only, where that is most accurate. SPICY needs the `benchmark` extra.
"""

import argparse
import time
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import fft
from scipy.interpolate import NdBSpline, make_interp_spline
from scipy.spatial import KDTree

from app.arrays import Array
from app.diagnostics.accuracy import snapshot_errors

Settings = dict[str, Any]

# Each setting's values are in order, and the search walks along them from the best of a few starts.
ALONG_TRACKS = {"reach": (1, 2, 3, 4, 5, 7, 10), "order": (2, 3, 4)}  # as in `Tracks.frame`
BINNING = ALONG_TRACKS | {
    "gap": (0, 1, 2, 3, 4, 5),  # in frames, to the two others that are pooled; 0 pools none
    "degree": (0, 1, 2, 3, 4, 5, 6),  # of the local polynomial; 0 is Gaussian-weighted binning
    "neighbours": (1, 1.25, 1.5, 2, 3, 4, 6),  # particles for each of its terms
    "decay": (2, 4, 6, 9, 12),  # the farthest neighbour's weight is exp(-decay)
    "ridge": (1e-10, 1e-8, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2),
    "splines": (False, True),  # for the viscous term, in place of differences, which smooth it
    "nodes": (17, 21, 25, 33, 41),  # along each side
}
BINNING_STARTS = (  # for a smooth flow, for turbulence, and for noisy turbulence
    (4, 4, 0, 6, 1.5, 6, 1e-10, True, 25),
    (2, 3, 2, 2, 3, 6, 1e-4, False, 25),
    (4, 2, 3, 2, 4, 6, 1e-3, False, 25),
)
SPICY = ALONG_TRACKS | {
    "particles": (3, 4, 6, 8, 12),  # for each radial function: SPICY's n_K
    "margin": (0, 1, 2, 3),  # in particle spacings, by which their centres overhang the view
    "overlap": (0.75, 0.82, 0.88, 0.92, 0.95),  # eps_l of the regressions
    "conditioning": (1e4, 1e5, 1e6, 1e7, 1e9, 1e11, 1e13, 1e14),  # K_cond of the regressions
    "penalty": (0.1, 1, 10),  # alpha_div, in particle spacings squared
    "source": ("velocity", "acceleration"),  # the regression that gives the Poisson equation's source
    "inset": (0, 0.25, 0.5, 1),  # of the Neumann conditions, in particle spacings
    "poisson_overlap": (0.82, 0.88, 0.92, 0.95),
    "poisson_conditioning": (1e6, 1e8, 1e10, 1e12),
    "neumann_conditioning": (1e3, 1e4, 1e6, 1e8, 1e12),  # a low K_cond softens the Neumann conditions
}
SPICY_STARTS = (
    (2, 4, 8, 2, 0.92, 1e13, 1, "acceleration", 0.5, 0.92, 1e12, 1e8),
    (2, 3, 4, 0, 0.82, 1e6, 1, "acceleration", 0.5, 0.88, 1e8, 1e4),
    (4, 2, 4, 0, 0.82, 1e5, 1, "acceleration", 0.5, 0.88, 1e8, 1e4),
)


class Result(NamedTuple):
    error: float  # of the pressure, in per cent, as `--truth` measures it
    settings: Settings
    times: Array  # at which it was scored
    frame_seconds: float  # of CPU time, with those settings and without the search
    record_seconds: float  # the same for every frame

    def __str__(self) -> str:
        return (
            f"pressure {self.error:.3g}% at t = {self.times.round(6).tolist()}, {self.frame_seconds:.1f} s "
            f"a frame, {self.record_seconds:.0f} s the record, with {self.settings}"
        )


class Layout(NamedTuple):
    """Of SPICY's radial functions."""

    particles: int
    margin: float
    overlap: float


class Frame(NamedTuple):
    """What the particles give at one time."""

    places: Array
    velocity: Array
    acceleration: Array


class Tracks:
    """A record as tables by frame and particle, with NaN where a particle is out of view."""

    def __init__(self, file: Path) -> None:
        with np.load(file) as flat:
            self.times, frame = np.unique(flat["t"], return_inverse=True)
            ids, particle = np.unique(flat["id"], return_inverse=True)
            table = np.full((len(self.times), len(ids), 6), np.nan)
            table[frame, particle] = np.column_stack([flat[name] for name in "xyzuvw"])
        self.places, self.velocity = table[..., :3], table[..., 3:]
        self.low, self.high = np.nanmin(self.places, axis=(0, 1)), np.nanmax(self.places, axis=(0, 1))
        self.spacing = float(np.prod(self.high - self.low) * len(self.times) / len(frame)) ** (1 / 3)

    def frame(self, index: int, reach: int, order: int) -> Frame:
        """Fits a polynomial in time to each track's velocity, within `reach` frames on either side."""
        window, order = slice(max(index - reach, 0), index + reach + 1), min(order, 2 * reach)
        seen = np.isfinite(self.velocity[window, :, 0])
        # A track that is much shorter than the window gives an acceleration that is mostly noise.
        used = np.isfinite(self.velocity[index, :, 0]) & (seen.sum(axis=0) > max(order, reach))
        powers = np.vander(self.times[window] - self.times[index], order + 1, increasing=True)
        fit = np.linalg.pinv(seen.T[used, :, None] * powers) @ np.nan_to_num(
            self.velocity[window, used].swapaxes(0, 1)
        )
        return Frame(self.places[index, used], fit[:, 0], fit[:, 1])


def mesh(axes: Sequence[Array]) -> Array:
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def binned(frames: Mapping[float, Frame], axes: Sequence[Array], settings: Settings) -> Array:
    """Velocity and acceleration at the nodes, from weighted polynomials in space and in the frames' lags."""
    places = np.vstack([frame.places for frame in frames.values()])
    values = np.vstack([np.hstack([frame.velocity, frame.acceleration]) for frame in frames.values()])
    lags = np.repeat(list(frames), [len(frame.places) for frame in frames.values()])
    degree, nodes = settings["degree"], mesh(axes)
    exponents = mesh([np.arange(degree + 1)] * 3 + [np.arange(len(frames))])
    exponents = exponents[exponents.sum(axis=1) <= degree]
    ridge = settings["ridge"] * np.diag(exponents.any(axis=1))
    tree, found = KDTree(places), []
    for chunk in np.array_split(nodes, len(nodes) // 100):
        distances, near = tree.query(chunk, round(settings["neighbours"] * max(len(exponents), 4)))
        radius = distances[:, -1:]
        offsets = np.stack([*np.moveaxis(places[near] - chunk[:, None], -1, 0) / radius, lags[near]])
        powers = np.cumprod([np.ones_like(offsets), *[offsets] * degree], axis=0)
        terms = np.stack(
            [powers[a, 0] * powers[b, 1] * powers[c, 2] * powers[d, 3] for a, b, c, d in exponents], 1
        )
        weighted = terms * np.exp(-settings["decay"] * (distances / radius) ** 2)[:, None]
        found.append(np.linalg.solve(weighted @ terms.swapaxes(1, 2) + ridge, weighted @ values[near])[:, 0])
    return np.vstack(found).reshape(*map(len, axes), -1)


def integrated(axes: Sequence[Array], gradient: Array) -> Array:
    """The least-squares integral over the edges of a grid, which a cosine transform solves directly."""
    source, eigenvalues = np.zeros(gradient.shape[:3]), []
    for axis, line in enumerate(axes):
        # Splines give each edge's rise far more accurately than the trapezoidal rule.
        primitive = make_interp_spline(line, gradient[..., axis], 5, axis=axis).antiderivative()(line)
        source += np.diff(np.diff(primitive, axis=axis), axis=axis, prepend=0, append=0)
        eigenvalues.append(2 * np.cos(np.pi * np.arange(len(line)) / len(line)) - 2)
    laplacian = sum(np.ix_(*eigenvalues))
    laplacian[0, 0, 0] = np.inf
    return fft.idctn(fft.dctn(source) / laplacian)


def sampled(axes: Sequence[Array], values: Array, places: Array) -> Array:
    knots = []
    for axis, line in enumerate(axes):
        spline = make_interp_spline(line, values, 5, axis=axis)
        values = np.moveaxis(spline.c, 0, axis)
        knots.append(spline.t)
    return NdBSpline(tuple(knots), values, 5)(places)


def binning_pressure(
    tracks: Tracks, viscosity: float, index: int, places: Array, settings: Settings
) -> Array:
    gap = min(settings["gap"], index, len(tracks.times) - 1 - index)
    frames = {
        side / 2: tracks.frame(index + side * gap, settings["reach"], settings["order"])
        for side in ((-1, 0, 1) if gap else (0,))
    }
    axes = list(np.linspace(tracks.low, tracks.high, settings["nodes"]).T)
    velocity, acceleration = np.split(binned(frames, axes, settings), 2, axis=-1)

    def curvature(axis: int) -> Array:
        line = axes[axis]
        if settings["splines"]:
            return make_interp_spline(line, velocity, 5, axis=axis)(line, 2)
        return np.gradient(
            np.gradient(velocity, line, axis=axis, edge_order=2), line, axis=axis, edge_order=2
        )

    gradient = viscosity * sum(map(curvature, range(3))) - acceleration
    return sampled(axes, integrated(axes, gradient), places)


def radial_basis(tracks: Tracks, places: Array, values: Array, model: str, layout: Layout) -> Any:
    """Halton centres did better than those of SPICY's clustering, and its regular ones fail in 3-D."""
    from spicy_vki import Spicy

    margin, count = layout.margin * tracks.spacing, np.prod(tracks.high - tracks.low) / tracks.spacing**3
    basis = Spicy(list(values.T), list(places.T), basis="gauss", model=model, verbose=0)
    basis.collocation(
        [float(layout.particles * len(places) / count)],
        bounds=np.column_stack([tracks.low - margin, tracks.high + margin]).ravel().tolist(),
        method="semirandom",
        r_mM=[0.5 * tracks.spacing, 40 * tracks.spacing],
        eps_l=layout.overlap,
    )
    return basis


@lru_cache(maxsize=2)
def regressions(
    tracks: Tracks, index: int, reach: int, order: int, layout: Layout, conditioning: float, penalty: float
) -> tuple[Any, Any]:
    """Of the velocity, with its divergence penalised, and of the acceleration."""
    frame = tracks.frame(index, reach, order)
    velocity = radial_basis(tracks, frame.places, frame.velocity, "laminar", layout)
    velocity.Assembly_Regression(alpha_div=penalty * tracks.spacing**2)
    velocity.Solve(K_cond=conditioning)
    acceleration = radial_basis(tracks, frame.places, frame.acceleration, "scalar", layout)
    acceleration.Assembly_Regression()
    acceleration.Solve(K_cond=conditioning)
    return velocity, acceleration


def midpoints(low: Array, high: Array, spacing: float) -> list[Array]:
    """The centres of cells of about that size, along each axis."""
    counts = np.ceil((high - low) / spacing)
    return [a + (b - a) * (np.arange(n) + 0.5) / n for a, b, n in zip(low, high, counts, strict=True)]


def faces(low: Array, high: Array, spacing: float) -> tuple[Array, Array]:
    """Places on the six faces of a box, and their outward normals."""
    lines, places, normals = midpoints(low, high, spacing), [], []
    for axis, (sign, corner) in product(range(3), ((-1, low), (1, high))):
        places.append(mesh([*lines[:axis], corner[axis : axis + 1], *lines[axis + 1 :]]))
        normals.append(np.tile(sign * np.eye(3)[axis], (len(places[-1]), 1)))
    return np.vstack(places), np.vstack(normals)


def spicy_pressure(tracks: Tracks, viscosity: float, index: int, places: Array, settings: Settings) -> Array:
    layout = Layout(settings["particles"], settings["margin"], settings["overlap"])
    velocity, acceleration = regressions(
        tracks,
        index,
        settings["reach"],
        settings["order"],
        layout,
        settings["conditioning"],
        settings["penalty"],
    )
    # Even points weigh the source evenly, and did better than the particles' places, which the tutorials use.
    inside = mesh(midpoints(tracks.low, tracks.high, tracks.spacing))
    if settings["source"] == "velocity":
        source = velocity.get_source_term(list(inside.T), rho=1.0)
    else:
        source = -np.trace(np.reshape(acceleration.get_sol(list(inside.T), order=1), (3, 3, -1)))
    # SPICY's own `get_pressure_neumann` is for steady flow, so the full balance takes its place.
    inset = settings["inset"] * tracks.spacing
    boundary, normals = faces(tracks.low + inset, tracks.high - inset, 1.4 * tracks.spacing)
    laplacian = np.reshape(velocity.get_sol(list(boundary.T), order=2), (3, 6, -1))[:, :3].sum(axis=1)
    gradient = viscosity * laplacian - acceleration.get_sol(list(boundary.T))
    pressure = radial_basis(
        tracks, inside, source[:, None], "scalar", layout._replace(overlap=settings["poisson_overlap"])
    )
    pressure.scalar_constraints(
        DIR=[*(tracks.low + tracks.high)[:, None] / 2, np.zeros(1)],
        NEU=[*boundary.T, *normals.T, np.sum(gradient * normals.T, axis=0)],
        extra_RBF=True,
    )
    pressure.Assembly_Poisson()
    # A second solve keeps the first one's factors, so the conditions get a regularisation of their own.
    pressure.Solve(K_cond=settings["poisson_conditioning"])
    pressure.w_list.clear()
    pressure.Solve(K_cond=settings["neumann_conditioning"])
    return pressure.get_sol(list(places.T))


def searched(
    error: Callable[[Settings], float], ladders: Mapping[str, Sequence[Any]], starts: Sequence[Sequence[Any]]
) -> tuple[float, Settings]:
    """From the best start, moves each setting in turn along its values for as long as the error falls."""
    trials = [dict(zip(ladders, start, strict=True)) for start in starts]
    least, best = min(((error(trial), trial) for trial in trials), key=lambda pair: pair[0])
    for name, values in ladders.items():
        first = values.index(best[name])
        for direction in (values[first + 1 :], values[:first][::-1]):
            for value in direction:
                if not (found := error(trial := best | {name: value})) < least:
                    break
                least, best = found, trial
            if best[name] != values[first]:
                break
    return least, best


def tuned(
    method: Callable[[Tracks, float, int, Array, Settings], Array],
    ladders: Mapping[str, Sequence[Any]],
    starts: Sequence[Sequence[Any]],
    folder: Path,
    viscosity: float,
    frames: int,
) -> Result:
    tracks, truth = Tracks(folder / "tracks.npz"), dict(np.load(folder / "truth.npz"))
    indices = np.unique(np.linspace(0, len(tracks.times) - 1, frames + 2)[1:-1].round().astype(int))
    tolerance = 1e-3 * np.diff(tracks.times).min()
    targets = [np.flatnonzero(np.abs(truth["t"] - t) < tolerance) for t in tracks.times[indices]]
    places, rows = np.column_stack([truth[name] for name in "xyz"]), np.concatenate(targets)

    def error(settings: Settings) -> float:
        try:
            found = [
                method(tracks, viscosity, index, places[target], settings)
                for index, target in zip(indices, targets, strict=True)
            ]
        except np.linalg.LinAlgError:  # Too little regularisation only rules out that trial.
            return np.inf
        scored = truth["t"][rows], {"p": np.concatenate(found)}, {"p": truth["p"][rows]}
        return snapshot_errors(*scored, floating=["p"])["rRMSE"]["p"]

    least, best = searched(error, ladders, starts)
    regressions.cache_clear()
    started = time.process_time()
    error(best)
    seconds = (time.process_time() - started) / len(indices)
    regressions.cache_clear()
    return Result(least, best, tracks.times[indices], seconds, seconds * len(tracks.times))


def binning(folder: Path, viscosity: float, frames: int = 3) -> Result:
    """Local polynomials on a grid, then the least-squares integral of the unsteady momentum balance."""
    return tuned(binning_pressure, BINNING, BINNING_STARTS, folder, viscosity, frames)


def spicy(folder: Path, viscosity: float, frames: int = 1) -> Result:
    """SPICY's regressions by radial functions, then its meshless Poisson solver."""
    return tuned(spicy_pressure, SPICY, SPICY_STARTS, folder, viscosity, frames)


RIVALS = {"binning": binning, "spicy": spicy}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("viscosity", type=float)
    parser.add_argument("--rivals", nargs="+", choices=RIVALS, default=list(RIVALS))
    options = parser.parse_args()
    for rival in options.rivals:
        print(f"{rival}: {RIVALS[rival](options.folder, options.viscosity)}", flush=True)
