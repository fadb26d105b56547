"""Makes simulated velocities look like measured ones.

python -m benchmarks.degrade VELOCITY.npz FLOW.toml OUT.npz [piv|noisy|shadowed]
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from app.flow.settings import FlowSettings


class Flaws(NamedTuple):
    stride: int = 1  # between the vectors that are kept
    noise: float = 0.0  # of the root mean square speed, in each component
    outliers: float = 0.0  # this share of the vectors is uniform within the largest speed
    shadow: float = 0.0  # body lengths wide, from the middle of the first body to the lower edge of the view


FLAWS = {"piv": Flaws(2, 0.03, 0.01, 0.5), "noisy": Flaws(noise=0.03), "shadowed": Flaws(shadow=1.0)}


def degrade(source: Path, config: Path, target: Path, flaws: Flaws = FLAWS["piv"], seed: int = 0) -> None:
    data, rng, kept = np.load(source), np.random.default_rng(seed), slice(None, None, flaws.stride)
    t, y, x = data["t"], data["y"][kept], data["x"][kept]
    velocity = np.stack([data["u"], data["v"]])[:, :, kept, kept].astype(float)
    speed = np.hypot(*velocity)
    velocity += flaws.noise * np.sqrt(np.nanmean(speed**2)) * rng.normal(size=velocity.shape)
    wild = (rng.random(speed.shape) < flaws.outliers) & np.isfinite(speed)
    velocity[:, wild] = np.nanmax(speed) * rng.uniform(-1, 1, (2, wild.sum()))
    if flaws.shadow:
        body = FlowSettings.load(config).body[0]
        middle = body.to_world(t, -np.array(body.table.pivot))[:, :, None, None]
        dark = (np.abs(x - middle[:, 0]) < flaws.shadow * body.length / 2) & (y[:, None] < middle[:, 1])
        velocity[:, dark] = np.nan
    np.savez(target, t=t, y=y, x=x, u=velocity[0], v=velocity[1])


if __name__ == "__main__":
    source, config, target = map(Path, sys.argv[1:4])
    degrade(source, config, target, *(FLAWS[name] for name in sys.argv[4:]))
