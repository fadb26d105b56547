"""Makes simulated velocities look like PIV.

python -m benchmarks.degrade VELOCITY.npz FLOW.toml OUT.npz
"""

import sys
from pathlib import Path

import numpy as np

from app.flow.settings import FlowSettings

NOISE = 0.03  # of the root mean square speed, in each component
OUTLIERS = 0.01  # uniform within the largest speed
SHADOW = 0.5  # body lengths wide, from the middle of the body to the lower edge of the view


def degrade(source: Path, config: Path, target: Path, shadow: float = SHADOW, seed: int = 0) -> None:
    """Half the resolution, noise, gross outliers, and a shadow that moves with the first body."""
    data, rng = np.load(source), np.random.default_rng(seed)
    t, y, x = data["t"], data["y"][::2], data["x"][::2]
    velocity = np.stack([data["u"], data["v"]])[:, :, ::2, ::2].astype(float)
    speed = np.hypot(*velocity)
    velocity += NOISE * np.sqrt(np.nanmean(speed**2)) * rng.normal(size=velocity.shape)
    wild = (rng.random(speed.shape) < OUTLIERS) & np.isfinite(speed)
    velocity[:, wild] = np.nanmax(speed) * rng.uniform(-1, 1, (2, wild.sum()))
    body = FlowSettings.load(config).body[0]
    middle = body.to_world(t, -np.array(body.table.pivot))[:, :, None, None]
    dark = (np.abs(x - middle[:, 0]) < shadow * body.length / 2) & (y[:, None] < middle[:, 1])
    velocity[:, dark] = np.nan
    np.savez(target, t=t, y=y, x=x, u=velocity[0], v=velocity[1])


if __name__ == "__main__":
    source, config, target = map(Path, sys.argv[1:])
    degrade(source, config, target)
