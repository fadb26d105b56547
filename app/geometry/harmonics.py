"""Smooth coordinates round any outline, as sums of sources and dipoles placed inside it.

The first is the potential of the body as a charged conductor: zero on the wall, the logarithm of the
distance far away, and for an ellipse its elliptic radius. The others carry the wall's position and
normal out into the fluid, and decay as the pressure of an accelerating body does. Along an open wall the
first is the distance from it, and the others carry its normal.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .shapes import Outline

WALL_POINTS = 600
MOST_POLES = 48
POLE_SPACING = 0.7  # of the depth: the fit ripples along the wall as exp(-2 pi depth / spacing)
SHALLOWEST = 0.004  # body lengths; a sharp corner is rounded this much
# At most these shares of its length, and of its radius of curvature. The poles must cover a surface too.
DEPTH_BEHIND_WALL = {2: (0.05, 0.25), 3: (0.4, 0.8)}
RIDGE = 0.03
FITTED_SHAPES, MOST_MODES, SMALLEST_MODE = 160, 12, 1e-3
HEIGHTS = np.geomspace(0.002, 2, 11)  # above an open wall, at which its distance is fitted


class Harmonics(NamedTuple):
    """The sums' terms are in the body frame and in body lengths.

    If the wall deforms, all but the cores have a leading axis of modes.
    """

    poles: Array  # (poles, axes)
    cores: Array  # (poles,): radii that keep the sums finite inside the body
    coefficients: Array  # ((1 + axes) * poles, coordinates)
    constants: Array  # (coordinates,)

    def at(self, places: Array) -> Array:
        return pole_basis(places, self.poles, self.cores) @ self.coefficients + self.constants


def pole_basis(places: Array, poles: Array, cores: Array) -> Array:
    """The sources, then the dipoles: log r² and d / r² in a plane, and -1 / r and d / r³ in space."""
    arms = places.T[:, :, None] - poles.T[:, None]
    squared = np.sum(arms**2, axis=0) + cores**2
    source = np.log(squared) if len(arms) == 2 else -(squared**-0.5)
    return np.hstack([source, *(arms / squared ** (len(arms) / 2))])


def fit_harmonics(wall: Array, normals: Array) -> Harmonics:
    """Fits φ = c + Σ (a source + b · dipole) to targets on the wall, by least squares.

    The targets are zero, the wall's position and its normal. In r² = |d|² + core², d runs from a pole.
    """
    chosen, depths, cores, scales = _medial_poles(wall, normals)
    poles = wall[chosen] - depths[:, None] * normals[chosen]
    return _fitted(wall, normals, _spread(wall), poles, cores, scales)


def fit_deforming(walls: Array, normals: Array) -> tuple[Harmonics, Array]:
    """The same fit to a wall (times, stations, 2) that changes shape, as a few modes and their amplitudes.

    Each pole rides at a fixed depth beneath its station. The position that is carried into the fluid is the
    one which that station has in the mean shape, so the coordinates follow the skin.
    """
    from scipy.interpolate import CubicSpline

    fitted = np.unique(np.linspace(0, len(walls) - 1, FITTED_SHAPES).round().astype(int))
    some = fitted[:: 1 + len(fitted) // 24]
    radii = np.min([_inscribed_radii(walls[row], normals[row]) for row in some], axis=0)
    chosen, depths, cores, scales = _medial_poles(walls[0], normals[0], radii)
    position, rows = _spread(walls.mean(axis=0)), []
    for wall, own in zip(walls[fitted], normals[fitted], strict=True):
        poles = wall[chosen] - depths[:, None] * own[chosen]
        rows.append(_fitted(wall, own, position, poles, cores, scales))
    poles, _, coefficients, constants = map(np.array, zip(*rows, strict=True))
    # The modes are those of what the changes do to the coordinates, and not of the coefficients themselves.
    effects = pole_basis(walls[0, ::2], poles[0], cores) @ coefficients + constants[:, None]
    shifts = poles / np.hypot(depths, cores)[:, None]
    changes = np.hstack([(part - part.mean(axis=0)).reshape(len(rows), -1) for part in (effects, shifts)])
    columns, sizes, _ = np.linalg.svd(changes, full_matrices=False)
    kept = columns[:, :MOST_MODES][:, sizes[:MOST_MODES] > SMALLEST_MODE * np.sqrt(changes.size)]
    amplitudes = np.column_stack([np.ones(len(rows)), kept * np.sqrt(len(rows))])
    modes = (np.tensordot(amplitudes.T, part, 1) / len(rows) for part in (poles, coefficients, constants))
    return Harmonics(next(modes), cores, *modes), CubicSpline(fitted, amplitudes)(np.arange(len(walls)))


def _spread(wall: Array) -> Array:
    return (wall - wall.mean(axis=0)) / (np.ptp(wall, axis=0) / 2)


def _fitted(
    wall: Array, normals: Array, position: Array, poles: Array, cores: Array, scales: Array
) -> Harmonics:
    targets = np.column_stack([np.zeros(len(wall)), position, normals])
    design = np.column_stack([pole_basis(wall, poles, cores) * scales, np.ones(len(wall))])
    # Only the first coordinate has a net source; the ridge keeps float32 sums free of cancellation.
    net_source = 1e3 * np.append(scales, 0) * (np.arange(design.shape[1]) < len(poles))
    gram = design.T @ design + np.outer(net_source, net_source) + np.diag(np.append(scales * 0 + RIDGE**2, 0))
    right = design.T @ targets + np.outer(net_source, 500 * np.eye(targets.shape[1])[0])
    solution = np.linalg.solve(gram, right)
    fitted = Harmonics(poles, cores, solution[:-1] * scales[:, None], solution[-1])
    # On a plate thinner than the poles resolve, the fit overshoots just off the wall.
    overshoot = np.maximum(np.abs(fitted.at(wall + cores.max() * normals)).max(axis=0), 1)
    return Harmonics(poles, cores, fitted.coefficients / overshoot, fitted.constants / overshoot)


def fit_along_wall(outline: Outline, distance: Callable[[Array], Array]) -> Harmonics:
    """Fits the same sums to twice the `distance` from an open wall of unit length, and to its normal.

    The normal, carried out into the fluid, is how a thin-airfoil flow answers each bend of the wall.
    """
    axes = outline.points.shape[1]
    (deepest, share), radii = DEPTH_BEHIND_WALL[axes], _inscribed_radii(outline.points, outline.normals)
    depths = (share * radii).clip(max=deepest)
    chosen, depths, cores, scales = _medial_poles(outline.points, outline.normals, depths)
    poles = outline.points[chosen] - depths[:, None] * outline.normals[chosen]

    def fit(places: Array, targets: Array, weights: Array | float, dipole_ridge: float) -> Array:
        design = np.column_stack([pole_basis(places, poles, cores) * scales, np.ones(len(places))])
        ridges = np.repeat([1.0, *[dipole_ridge] * axes], len(poles))
        rows = np.vstack([design * weights, np.diag(np.append(ridges, 0))])
        return np.linalg.lstsq(rows, np.pad(targets * weights, ((0, rows.shape[1]), (0, 0))))[0]

    above = [outline.points[::4] + height * outline.normals[::4] for height in HEIGHTS]
    around = np.random.default_rng(0).normal(outline.points.mean(axis=0), 0.5, (WALL_POINTS, axes))
    places = np.vstack([outline.points, *above, around])
    places = places[distance(places) > -SHALLOWEST]
    heights = distance(places)[:, None]
    bends = outline.normals - outline.normals.mean(axis=0)
    solution = np.hstack(
        [
            fit(places, 2 * heights, 1 / (np.abs(heights) + SHALLOWEST), 1.0),
            # Dipoles are preferred here, since their field fades with the height.
            fit(outline.points, bends / max(np.abs(bends).max(), 0.05), 1.0, RIDGE),
        ]
    )
    return Harmonics(poles, cores, solution[:-1] * scales[:, None], solution[-1])


def _inscribed_radii(wall: Array, normals: Array) -> Array:
    chords = wall[:, None] - wall
    inward = np.einsum("ijk,ik->ij", chords, normals)
    radii = np.where(inward > 1e-7, np.sum(chords**2, axis=-1) / (2 * np.maximum(inward, 1e-7)), np.inf)
    return radii.min(axis=1)


def _medial_poles(
    wall: Array, normals: Array, depths: Array | None = None
) -> tuple[list[int], Array, Array, Array]:
    """Chooses the wall points that get a pole beneath them, spaced in proportion to its depth.

    By default that is the radius of the inscribed circle. With the rows come their depths, their cores, and
    the factors that make the columns of their basis alike in size.
    """
    depths = _inscribed_radii(wall, normals) if depths is None else depths
    centres = wall - depths[:, None] * normals
    spacing = POLE_SPACING
    while True:
        chosen: list[int] = []
        for i in np.argsort(-depths, kind="stable"):
            gaps = np.linalg.norm(centres[chosen] - centres[i], axis=1)
            if np.all(gaps > spacing * max(depths[i], SHALLOWEST)):
                chosen.append(i)
        if len(chosen) <= MOST_POLES:
            break
        spacing *= 1.1
    depths = depths[chosen]
    reach = np.maximum(depths, SHALLOWEST) * spacing / POLE_SPACING
    cores = np.sqrt(np.maximum(reach**2 - depths**2, 0) + (0.1 * depths) ** 2)
    axes = wall.shape[1]
    return chosen, depths, cores, np.concatenate([reach ** (axes - 2), *[reach ** (axes - 1)] * axes])
