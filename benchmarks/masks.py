"""How closely a mask gives a body's outline and its velocity.

python -m benchmarks.masks --data FOLDER

`--data` holds `foil-ale/` and `swimmer/`.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from app.data import DataSettings
from app.data.reading import read_observations
from app.flow.cases import FOIL
from app.flow.placing import placed_walls
from app.flow.settings import FlowSettings
from app.geometry import Wall

NOISE, OUTLIERS = 0.03, 0.01
# Each case keeps every so many nodes, and loses this share of them.
CASES = {"clean": (1, 0.0), "noisy, with 10% of dropouts": (1, 0.1), "coarse": (2, 0.0), "coarser": (3, 0.0)}


def spoilt(file: Path, case: str) -> dict[str, np.ndarray]:
    (stride, dropouts), data, rng = CASES[case], dict(np.load(file)), np.random.default_rng(0)
    velocity = np.array([data["u"], data["v"]], float)[..., ::stride, ::stride]
    if case != "clean":
        velocity += rng.normal(0, NOISE, velocity.shape)
        velocity += (rng.random(velocity.shape[1:]) < OUTLIERS) * rng.uniform(-2, 2, velocity.shape)
        velocity[:, rng.random(velocity.shape[1:]) < dropouts] = np.nan
    return {
        "t": data["t"],
        "x": data["x"][::stride],
        "y": data["y"][::stride],
        "u": velocity[0],
        "v": velocity[1],
    }


def errors(found: Wall, true: Wall, times: np.ndarray) -> tuple[float, float]:
    """The root mean square distance from the true wall, and the relative error in the normal velocity."""
    places, normals, areas, velocities = found.surface(times)
    ours, theirs = (
        np.sum(own * normals, axis=-1) for own in (velocities, true.velocity(times[:, None], places))
    )
    parts = true.signed_distance(times[:, None], places), ours - theirs, theirs
    distance, miss, size = (np.sqrt(np.average(part**2, weights=areas)) for part in parts)
    return distance, miss / size


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    folder = parser.parse_args().data
    outlines = {"shape": "outlines", "file": str(folder / "swimmer" / "outlines.csv"), "material": True}
    for flow, stated in {"foil-ale": FOIL, "swimmer": FlowSettings().changed(body=outlines)}.items():
        for case in CASES:
            data = read_observations(spoilt(folder / flow / "velocity.npz", case), DataSettings())
            true, started = placed_walls(data, stated)[0].bodies[0], time.process_time()
            settings, findings = placed_walls(data, FlowSettings().changed(body={"shape": "mask"}))
            seconds = time.process_time() - started
            if not settings.bodies:
                print(f"{flow}, {case}: {findings[0].message}")
                continue
            distance, velocity = errors(settings.bodies[0], true, data.times)
            kind = "rigid" if settings.bodies[0].rigid else "deforming"
            figures = f"{distance / data.spacing:.3f} spacings, {velocity:.1%}, {seconds:.1f} s"
            print(f"{flow}, {case}: {kind}, {figures}")
