"""Times reading and checking on data of its own: python -m benchmarks.reading [--tracks | --memory]."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from app.data import DataSettings
from app.data.checks import check_observations
from app.data.reading import read_observations, read_points
from app.physics.equations import NavierStokes

from .measure import MAIN, measure

COLUMNS, ROWS = 200, 100
PERIOD = 20  # frames; later ones are links to these, which spares the disk but not the parser
HEADER = f'#DaVis 8.1.6 2D-vector 32 {COLUMNS} {ROWS} "position" "mm" "position" "mm" "velocity" "m/s"'


@contextmanager
def timed(label: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    yield
    print(f"{label:<52}{time.perf_counter() - wall:7.2f} s wall {sum(os.times()[:4]) - cpu:7.2f} s CPU")


def peak_memory() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)


def write_frames(folder: Path, count: int) -> list[Path]:
    """Vortices in a stream of 1 m/s with 2% noise, 1 ms apart, as DaVis exports them."""
    rng = np.random.default_rng(0)
    x, y = (axis.ravel() for axis in np.meshgrid(np.arange(COLUMNS) * 0.4137, np.arange(ROWS) * 0.4137))
    paths = [folder / f"B{index + 1:05}.txt" for index in range(count)]
    for index, path in enumerate(paths):
        if index >= PERIOD:
            path.hardlink_to(paths[index % PERIOD])
            continue
        a, b = 2 * np.pi * (x - index) / PERIOD, 2 * np.pi * y / PERIOD
        velocity = np.array([1 - np.cos(a) * np.sin(b), np.sin(a) * np.cos(b)]) + rng.normal(
            0, 0.02, (2, len(x))
        )
        np.savetxt(path, np.column_stack([x, y, *velocity]), "%.6g", "\t", header=HEADER, comments="")
    return paths


def particle_tracks(count: int, frames: int = 21) -> dict[str, np.ndarray]:
    """Particles on helices, with a jitter of 1% of their step."""
    rng, t = np.random.default_rng(0), np.arange(frames) * 0.1
    start = rng.uniform(-1, 1, (3, count, 1))
    turned = (start[0] + 1j * start[1]) * np.exp(1j * t)
    places = np.array([turned.real, turned.imag, start[2] + t / 2]) + rng.normal(0, 1e-3, (3, count, frames))
    return {"id": np.arange(count), "t": t, **dict(zip("xyz", places, strict=True))}


def time_tracks() -> None:
    for count in (8_000, 80_000):
        with timed(f"velocities from {count:,} tracks of 21 positions"):
            observations = read_observations(particle_tracks(count))
        with timed("check them"):
            check_observations(observations, (), NavierStokes(1e-6, space=observations.space), DataSettings())
        with timed("their gradients"):
            observations.sampling.gradients()
        print(f"  peak memory so far {peak_memory():.2f} GiB")


def measure_memory(count: int) -> None:
    """The growth of the peak from a tenth of the record to all of it leaves out the program's own share."""
    with tempfile.TemporaryDirectory() as name:
        paths, config = write_frames(Path(name), count), Path(name) / "flow.toml"
        config.write_text("[data]\nframe_interval = 1e-3\n")
        cycle = read_observations(paths[:PERIOD], DataSettings(frame_interval=1e-3))
        axes = dict(zip("xy", cycle.sampling.grid.axes, strict=True))
        for form in ("text frames", "NPZ", "NPZ with a mask"):
            peaks = []
            for frames in (count // 10, count):
                sources = paths[:frames]
                if form != "text frames":
                    u, v = (np.resize(cycle[name].astype("f4"), (frames, ROWS, COLUMNS)) for name in "uv")
                    mask = {"mask": np.zeros(u.shape, bool)} if "mask" in form else {}
                    sources = [Path(name) / "record.npz"]
                    np.savez(sources[0], u=u, v=v, **axes, **mask)
                peaks.append(measure("inspect", *sources, "--config", config).gigabytes)
            each = (peaks[1] - peaks[0]) * 1e9 / ((count - count // 10) * ROWS * COLUMNS)
            print(f"inspect, {form:<18}{peaks[0]:6.2f} and {peaks[1]:.2f} GB: {each:.0f} bytes a vector")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=1000)
    parser.add_argument("--tracks", action="store_true", help="time particle tracks in a volume instead")
    parser.add_argument("--memory", action="store_true", help="measure the peak memory of inspect instead")
    options = parser.parse_args()
    if options.memory:
        measure_memory(options.frames)
        return
    if options.tracks:
        time_tracks()
        return
    count = options.frames
    with tempfile.TemporaryDirectory() as name:
        paths = write_frames(Path(name), count)
        with timed("inspect, one frame, whole process"):
            subprocess.run([sys.executable, MAIN, "inspect", paths[0]], check=True, capture_output=True)
        for some in (paths[: count // 10], paths):
            with timed(f"average {len(some):,} snapshots"):
                read_observations(some, DataSettings(average=True))
            print(f"  peak memory so far {peak_memory():.2f} GiB")
        with timed(f"read {count:,} text frames of {COLUMNS * ROWS:,} vectors"):
            observations = read_observations(paths, DataSettings(frame_interval=1e-3))
        with timed("check them"):
            assessment = check_observations(observations, (), NavierStokes(1e-6), DataSettings())
        part = observations.select(slice(1_300_000))
        with timed(f"gradients of {len(part):,} vectors"):
            part.sampling.gradients()
        points = Path(name) / "points.csv"
        np.savetxt(
            points, np.random.default_rng(0).random((10**6, 3)), "%.9g", ",", header="t,x,y", comments=""
        )
        with timed("stream 1,000,000 points"):
            sum(map(len, read_points(points, ("t", "x", "y"))))
    print(f"verdict {assessment.level}, peak memory {peak_memory():.2f} GiB")


if __name__ == "__main__":
    main()
