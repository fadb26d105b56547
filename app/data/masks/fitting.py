"""Fits one smooth outline, and its pose in each frame, to which nodes hold a vector and which do not."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from ...arrays import Array
from ...geometry.vectors import as_complex, as_pairs, dot
from ..stencils import search_tree
from .holes import Hole, normals_of

SAMPLES = 512
MOST_HARMONICS = 24
SHAPING_FRAMES = 60
STRAY = 1e-3  # the chance of a vector inside a body, and the least chance of a dropout
BLURS = (0.3, 0.2, 0.12, 0.07, 0.04, 0.025, 0.015)  # spacings


class Marks(NamedTuple):
    """Places that are measured to lie on the wall, each with its frame and its standard error."""

    frames: Array
    places: Array
    errors: Array


class Foot(NamedTuple):
    """Where places stand to an outline: the signed distance, its gradient, and the nearest sample."""

    distances: Array
    normals: Array
    samples: Array


def foot(ring: Array, places: Array) -> Foot:
    """The sign comes from the enclosed area, since a normal cannot give it off a sharp edge."""
    samples = search_tree(as_pairs(ring)).query(as_pairs(places))[1]
    steps = ((np.roll(ring, -1) - np.roll(ring, 1)) / 2)[samples] + 1e-300
    offsets = places - ring[samples]
    offsets = offsets - (offsets / steps).real.clip(-0.5, 0.5) * steps
    signs = 1 - 2 * shapely.contains_xy(shapely.Polygon(as_pairs(ring)), places.real, places.imag)
    return Foot(signs * np.abs(offsets), signs * np.exp(1j * np.angle(offsets)), samples)


@dataclass
class Poses:
    """A place z of the body lies at shift + z exp(i angle) in each frame."""

    shifts: Array
    angles: Array

    def to_local(self, frames: Array | int, places: Array) -> Array:
        return (places - self.shifts[frames]) * np.exp(-1j * self.angles)[frames]

    def levers(self, frames: Array | int, local: Array, normals: Array) -> Array:
        """How far the wall at each place advances for a unit of x, of y and of the angle."""
        turned = normals * np.exp(1j * self.angles)[frames]
        return np.column_stack([turned.real, turned.imag, dot(1j * local, normals)])

    @property
    def columns(self) -> tuple[Array, Array, Array]:
        """Views of x, y and the angle."""
        return self.shifts.real, self.shifts.imag, self.angles


class Fit:
    """The outline z(θ) = Σ aₖ cos kθ + bₖ sin kθ, and the poses, of greatest posterior probability.

    A node at the signed distance d holds a vector with the probability (1 - dropouts) / (1 + exp(-d / blur)).
    As the blur shrinks, the outline settles in the narrow gap that all frames together leave between
    vectors and empty nodes. The prior is λ Σ (k² - 1)² k² (|aₖ|² + |bₖ|²), with λ of greatest evidence.
    It costs an ellipse nothing, and a sharp edge little, as θ is free to crowd there.
    """

    def __init__(self, holes: Sequence[Hole], poses: Poses, start: int = 0) -> None:
        self.holes, self.poses, self.spacing = holes, poses, float(np.median([h.spacing for h in holes]))
        self.free = np.zeros(3, bool)  # which of x, y and the angle are fitted in each frame
        self.blur = BLURS[0] * self.spacing
        self.marks = Marks(np.zeros(0, int), np.zeros(0, complex), np.zeros(0))
        edge = poses.to_local(start, holes[start].edge)
        orders = np.arange(1, np.clip(len(edge) // 6, 2, MOST_HARMONICS) + 1)
        phases = np.outer(np.arange(SAMPLES) * 2 * np.pi / SAMPLES, orders)
        self._basis = np.column_stack([np.ones(SAMPLES), np.cos(phases), np.sin(phases)])
        self._roughness = np.r_[0, np.tile((orders**2 - 1) * orders, 2)] ** 2.0
        self._strength = 1 / (holes[start].polygon.length / 10) ** 2
        self._weights = self._basis.T @ _resampled(edge) / (self._basis**2).sum(axis=0)
        self._weights /= 1 + self._roughness / (len(orders) / 2) ** 6
        self._dropouts = max(float(np.mean([hole.dropouts for hole in holes])), STRAY)

        counts = np.array([(len(hole.places), len(hole.empty)) for hole in holes]).ravel()
        self._nodes = np.concatenate([part for hole in holes for part in (hole.places, hole.empty)])
        self._frames, self._is_empty = np.divmod(np.repeat(np.arange(len(counts)), counts), 2)
        # Frames share their nodes, so that many of them only seem to outweigh the prior. Round a body at
        # rest they tell no more than one does.
        chosen = np.random.default_rng(0).permutation(len(holes))[:SHAPING_FRAMES]
        self._shaping = np.isin(self._frames, chosen)
        filled = self._nodes[self._shaping & (self._is_empty == 0)]
        self._distinct = len(np.unique(filled)) / len(filled)
        self._covariance = np.zeros((2 * len(self._weights),) * 2)

    @property
    def ring(self) -> Array:
        return self._basis @ self._weights

    @property
    def outline(self) -> Array:
        """The ring, without the loop that it may make at a sharp edge."""
        whole = shapely.make_valid(shapely.Polygon(as_pairs(self.ring)), method="structure")
        largest = shapely.orient_polygons(max(shapely.get_parts(whole), key=lambda part: part.area))
        return as_complex(shapely.get_coordinates(largest.exterior)[:-1])

    @property
    def uncertainty(self) -> float:
        """The posterior deviation of the wall's position, together with that of its blur, in spacings."""
        steps = np.roll(self.ring, -1) - self.ring
        normals = normals_of(self.ring)
        levers = np.hstack([self._basis * part[:, None] for part in (normals.real, normals.imag)])
        variance = np.average(np.sum(levers @ self._covariance * levers, axis=1), weights=np.abs(steps))
        return float(np.sqrt(variance + (np.pi * self.blur) ** 2 / 3) / self.spacing)

    @property
    def is_sharp(self) -> bool:
        """Whether next to every node agrees with the outline."""
        return self.blur < BLURS[-2] * self.spacing and self._dropouts < 0.05

    def move_origin(self, place: complex) -> None:
        self._weights[0] -= place
        self.poses.shifts += place * np.exp(1j * self.poses.angles)

    def make_circle(self) -> None:
        """Makes a round outline exactly so, since any lobe would pump fluid as it spins."""
        radius = np.abs(self.ring).mean()
        self._weights[:] = 0
        self._weights[[1, 1 + len(self._weights) // 2]] = radius, 1j * radius

    def anneal(self, blurs: Sequence[float], steps: int) -> None:
        """Sharpens the edge through these blurs, for as long as that explains the nodes better."""
        for blur in np.array(blurs) * self.spacing:
            distances = foot(self.ring, self.poses.to_local(self._frames, self._nodes)).distances
            sharper, present = (
                np.log(self._chances(distances, self._is_empty, each)[0]).sum() for each in (blur, self.blur)
            )
            if blur < 0.99 * self.blur and sharper < present:
                return
            self.blur, near = blur, np.abs(distances) < self.spacing + 6 * blur
            for _ in range(steps):
                if self.free.any():
                    self._move(*self._linearised(near))
                self._reshape(*self._linearised(near & self._shaping)[2:])

    def _chances(self, distances: Array, is_empty: Array, blur: float) -> tuple[Array, Array, Array]:
        """The probability of what each node holds, the part that the outline explains, and the logit."""
        logits = (np.where(is_empty, -distances, distances) / blur).clip(-50, 50)
        floor = np.where(is_empty, self._dropouts, STRAY)
        explained = (1 - floor) / (1 + np.exp(-logits))
        return floor + explained, explained, logits

    def _linearised(self, near: Array) -> tuple[Array, Array, Foot, Array, Array]:
        """The first derivative of the log likelihood by each distance, and a bound on the second."""
        count, is_empty = near.sum(), self._is_empty[near]
        frames = np.append(self._frames[near], self.marks.frames)
        local = self.poses.to_local(frames, np.append(self._nodes[near], self.marks.places))
        feet = foot(self.ring, local)
        chances, explained, logits = self._chances(feet.distances[:count], is_empty, self.blur)
        scores = explained / chances / (1 + np.exp(logits))
        curvatures = scores / np.maximum(1 + np.exp(-np.abs(logits)), -logits) / self.blur**2
        # Student's t with four degrees of freedom lets a false mark go.
        misses = feet.distances[count:]
        precisions = 5 / (4 * self.marks.errors**2 + misses**2)
        slopes = np.append((1 - 2 * is_empty) * scores / self.blur, -precisions * misses)
        share = 1.0 if self.free.any() else self._distinct
        return frames, local, feet, share * slopes, share * np.append(curvatures, precisions)

    def _move(self, frames: Array, local: Array, feet: Foot, slopes: Array, curvatures: Array) -> None:
        """Takes one step of Newton's method for each frame's pose."""
        reach = np.abs(self.ring).max()
        levers = self.poses.levers(frames, local, feet.normals) * self.free / (1, 1, reach)
        gradient = self._by_frame(frames, levers * slopes[:, None])
        hessian = self._by_frame(frames, levers[:, :, None] * (levers * curvatures[:, None])[:, None])
        steps = -np.linalg.solve(hessian + np.eye(3) * 0.1 / self.blur**2, gradient[..., None])[..., 0]
        steps /= np.maximum(np.abs(steps).max(axis=1, keepdims=True) / (2 * self.blur), 1)
        self.poses.shifts += as_complex(steps)
        self.poses.angles += steps[:, 2] / reach
        if self.free[2] and not self.free[:2].all():
            self._move_pivot(frames, feet.normals, slopes, curvatures)

    def _move_pivot(self, frames: Array, normals: Array, slopes: Array, curvatures: Array) -> None:
        """Takes one step for the point of the body whose held coordinates are to stay still.

        A step δ moves the origin by δ exp(i angle), of which a held coordinate can follow only the mean.
        """
        turns = np.exp(1j * self.poses.angles)
        paths = as_pairs(np.outer([1, 1j], turns))
        lost = as_complex((paths - paths.mean(axis=1, keepdims=True)) * ~self.free[:2])
        levers = dot(lost[:, frames], normals * turns[frames])
        hessian = (levers * curvatures) @ levers.T + np.eye(2) / self.spacing**2
        step = np.linalg.solve(hessian, levers @ slopes)
        self.move_origin(complex(*step))
        self.poses.shifts -= step @ lost

    def _by_frame(self, frames: Array, terms: Array) -> Array:
        sums = [np.bincount(frames, column, len(self.holes)) for column in terms.reshape(len(terms), -1).T]
        return np.transpose(sums).reshape(-1, *terms.shape[1:])

    def _reshape(self, feet: Foot, slopes: Array, curvatures: Array) -> None:
        """Takes one step of Newton's method for the outline, and one of MacKay's for λ."""
        basis, normals = self._basis, as_pairs(feet.normals).T

        def gathered(terms: Array) -> Array:
            return basis.T * np.bincount(feet.samples, terms, SAMPLES)

        gradient = np.concatenate([gathered(normal * slopes).sum(axis=1) for normal in normals])
        hessian = np.block([[gathered(a * b * curvatures) @ basis for a in normals] for b in normals])
        roughness, weights = np.tile(self._roughness, 2), as_pairs(self._weights).T.ravel()
        # The nodes do not resist a slide along the outline, which is harmless only while it is short.
        damping = np.trace(hessian) / len(hessian) * 1e-3 + 1 / self.spacing**2
        self._covariance = np.linalg.inv(hessian + np.diag(self._strength * roughness + damping))
        step = -self._covariance @ (gradient + self._strength * roughness * weights)
        change = as_complex(step.reshape(2, -1).T)
        advance = np.abs(dot((basis @ change)[feet.samples], feet.normals)).max(initial=0)
        self._weights = self._weights + change / max(advance / (4 * self.blur), 1)
        determined = np.sum(self._covariance * hessian, axis=1)[roughness > 0].sum()
        self._strength = (determined + 1) / (self._roughness @ np.abs(self._weights) ** 2 + self.spacing**2)


def _resampled(edge: Array) -> Array:
    """Points at equal steps along the edge once it is stretched to be round, as θ is along an ellipse."""
    closed = as_pairs(np.append(edge, edge[0]))
    stretched = np.linalg.solve(np.linalg.cholesky(np.cov(closed.T)), closed.T).T
    arc = np.append(0, np.cumsum(np.abs(np.diff(as_complex(stretched)))))
    return np.interp(np.arange(SAMPLES) / SAMPLES * arc[-1], arc, as_complex(closed))
