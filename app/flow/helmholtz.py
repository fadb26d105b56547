"""The gradients within planar vector fields on an even lattice, by sine and cosine transforms.

A field is an array (frames, y, x, 2). Its lattice has nodes `steps` apart along x and y, at cells' centres.
"""

import numpy as np
from scipy import fft

from ..arrays import Array


def steps_of(axes: list[Array]) -> Array:
    return np.array([lines[1] - lines[0] for lines in axes])


def wavenumbers(fields: Array, steps: Array, first: int = 0) -> tuple[Array, Array]:
    """The wavenumbers of the cosines along x and y, or with `first` = 1 those of the sines."""
    kx, ky = (
        (np.pi * (first + np.arange(count)) / (count * step)).astype(np.float32)
        for count, step in zip(fields.shape[2:0:-1], steps, strict=True)
    )
    return kx, ky[:, None]


def cosine_waves(images: Array) -> Array:
    return fft.dctn(images, axes=(1, 2), norm="ortho", workers=-1)


def from_cosine_waves(waves: Array) -> Array:
    return fft.idctn(waves, axes=(1, 2), norm="ortho", workers=-1)


def _mixed_waves(images: Array, sines: int) -> Array:
    """Transforms into sines along the axis `sines`, and cosines along the other."""
    return fft.dst(fft.dct(images, axis=3 - sines, norm="ortho"), axis=sines, norm="ortho")


def potential_waves(fields: Array, steps: Array) -> Array:
    """The cosine waves of the φ whose gradient is nearest to the field, which solves  ∇²φ = ∇·f."""
    kx, ky = wavenumbers(fields, steps)
    along_x, along_y = (np.roll(_mixed_waves(fields[..., i], 2 - i), 1, axis=2 - i) for i in (0, 1))
    return -(kx * along_x + ky * along_y) / (kx**2 + ky**2).clip(1e-30)


def divergent_waves(fields: Array, steps: Array) -> Array:
    """The amplitudes of the gradients of sin(kx x) sin(ky y), which no field without divergence contains."""
    kx, ky = wavenumbers(fields, steps, 1)
    along_x, along_y = (np.roll(_mixed_waves(fields[..., i], 1 + i), -1, axis=2 - i) for i in (0, 1))
    waves = (kx * along_x + ky * along_y) / np.hypot(kx, ky)
    waves[:, -1] = waves[:, :, -1] = 0  # the shortest sines have no cosine to go with them
    return waves


def from_divergent_waves(waves: Array, steps: Array) -> Array:
    kx, ky = wavenumbers(waves, steps, 1)
    parts = (np.roll(waves * (k / np.hypot(kx, ky)), 1, axis=2 - i) for i, k in enumerate((kx, ky)))
    images = [
        fft.idst(fft.idct(part, axis=2 - i, norm="ortho"), axis=1 + i, norm="ortho")
        for i, part in enumerate(parts)
    ]
    return np.stack(images, axis=-1)
