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
from .shapes import Contour, Outline

WALL_POINTS = 600
MOST_POLES = 48
POLE_SPACING = 0.7  # of the depth: the fit ripples along the wall as exp(-2 pi depth / spacing)
SHALLOWEST = 0.004  # body lengths; a sharp corner is rounded this much
DEPTH_BEHIND_WALL = (0.05, 0.25)  # at most these shares of its length, and of its radius of curvature
HEIGHTS = np.geomspace(0.002, 2, 11)  # above an open wall, at which its distance is fitted


class Harmonics(NamedTuple):
    """In the body frame and in body lengths."""

    poles: Array  # (poles, 2)
    cores: Array  # (poles,): radii that keep the sums finite inside the body
    coefficients: Array  # (3 * poles, coordinates)
    constants: Array  # (coordinates,)

    def at(self, xy: Array) -> Array:
        return pole_basis(xy, self.poles, self.cores) @ self.coefficients + self.constants


def pole_basis(xy: Array, poles: Array, cores: Array) -> Array:
    dx, dy = np.moveaxis(xy[:, None] - poles, -1, 0)
    squared = dx**2 + dy**2 + cores**2
    return np.hstack([np.log(squared), dx / squared, dy / squared])


def fit_harmonics(contour: Contour, length: float) -> Harmonics:
    """Fits φ = c + Σ (a log r² + b · d / r²) to five targets on the wall, by least squares.

    Here d runs from a pole to the place, and r² = |d|² + core². The targets are zero, the wall's position
    and its normal.
    """
    outline = contour.outline(WALL_POINTS, graded=True)
    wall = outline.points / length
    poles, cores, scales = _medial_poles(wall, outline.normals)
    position = (wall - wall.mean(axis=0)) / (np.ptp(wall, axis=0) / 2)
    targets = np.column_stack([np.zeros(len(wall)), position, outline.normals])

    count = len(poles)
    design = np.column_stack([pole_basis(wall, poles, cores) * scales, np.ones(len(wall))])
    # Only the first coordinate has a net source; the ridge keeps float32 sums free of cancellation.
    net_source = 1e3 * (np.arange(design.shape[1]) < count)
    ridge = 0.03 * np.eye(design.shape[1])[:-1]
    right = np.vstack([targets, 1e3 * np.array([0.5, 0, 0, 0, 0]), np.zeros((len(ridge), 5))])
    solution = np.linalg.lstsq(np.vstack([design, net_source, ridge]), right)[0]
    fitted = Harmonics(poles, cores, solution[:-1] * scales[:, None], solution[-1])
    # On a plate thinner than the poles resolve, the fit overshoots just off the wall.
    overshoot = np.maximum(np.abs(fitted.at(wall + cores.max() * outline.normals)).max(axis=0), 1)
    return Harmonics(poles, cores, fitted.coefficients / overshoot, fitted.constants / overshoot)


def fit_along_wall(outline: Outline, distance: Callable[[Array], Array]) -> Harmonics:
    """Fits the same sums to twice the `distance` from an open wall of unit length, and to its normal.

    The normal, carried out into the fluid, is how a thin-airfoil flow answers each bend of the wall.
    """
    poles, cores, scales = _medial_poles(outline.points, outline.normals, *DEPTH_BEHIND_WALL)

    def fit(places: Array, targets: Array, weights: Array | float, ridge: Array) -> Array:
        design = np.column_stack([pole_basis(places, poles, cores) * scales, np.ones(len(places))])
        rows = np.vstack([design * weights, np.diag(np.append(np.repeat(ridge, len(poles)), 0))])
        return np.linalg.lstsq(rows, np.pad(targets * weights, ((0, rows.shape[1]), (0, 0))))[0]

    above = [outline.points[::4] + height * outline.normals[::4] for height in HEIGHTS]
    around = np.random.default_rng(0).normal(outline.points.mean(axis=0), 0.5, (WALL_POINTS, 2))
    places = np.vstack([outline.points, *above, around])
    places = places[distance(places) > -SHALLOWEST]
    heights = distance(places)[:, None]
    bends = outline.normals - outline.normals.mean(axis=0)
    solution = np.hstack(
        [
            fit(places, 2 * heights, 1 / (np.abs(heights) + SHALLOWEST), np.ones(3)),
            # Dipoles are preferred here, since their field fades with the height.
            fit(outline.points, bends / max(np.abs(bends).max(), 0.05), 1.0, np.array([1, 0.03, 0.03])),
        ]
    )
    return Harmonics(poles, cores, solution[:-1] * scales[:, None], solution[-1])


def _medial_poles(
    wall: Array, normals: Array, deepest: float = np.inf, share: float = 1.0
) -> tuple[Array, Array, Array]:
    """Poles at the centres of inscribed circles, spaced in proportion to their radii.

    With them come their cores, and the factors that make the columns of their basis alike in size.
    """
    chords = wall[:, None] - wall
    inward = np.einsum("ijk,ik->ij", chords, normals)
    radii = np.where(inward > 1e-7, np.sum(chords**2, axis=-1) / (2 * np.maximum(inward, 1e-7)), np.inf)
    depths = (share * radii.min(axis=1)).clip(max=deepest)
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
    return centres[chosen], cores, np.concatenate([np.ones(len(chosen)), reach, reach])
