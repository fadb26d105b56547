"""What a reconstruction costs beside its training: twenty steps on two and on twenty million vectors.

python -m benchmarks.overhead JOB... --out FOLDER [--beside CHECKOUT]

The flow is a decaying Taylor-Green vortex in a stream, with 41 frames.
"""

from pathlib import Path

import numpy as np

from .measure import MAIN, job_parser, measure

SIDES = {"2-million": 221, "20-million": 700}
VISCOSITY = 0.01


def write_vortex(path: Path, side: int) -> None:
    t, lines = np.linspace(0, 2, 41, dtype="f4"), np.linspace(0, 2 * np.pi, side, dtype="f4")
    x, y = lines - t[:, None, None], lines[:, None]
    decay = np.exp(-2 * VISCOSITY * t)[:, None, None]
    u, v = 1 - decay * np.cos(x) * np.sin(y), decay * np.sin(x) * np.cos(y)
    np.savez(path, t=t, y=lines, x=lines, u=u, v=v)


if __name__ == "__main__":
    parser = job_parser(__doc__, list(SIDES))
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="a folder with another main.py")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for job in options.jobs:
        write_vortex(velocity := options.out / f"{job}.npz", SIDES[job])
        mains = {f"{job}-beside": options.beside / "main.py"} if options.beside else {}
        for name, main in (mains | {job: MAIN}).items():
            arguments = ["--viscosity", VISCOSITY, "--steps", 20, "--out", options.out / name]
            print(f"{name}: {measure('reconstruct', velocity, *arguments, main=main)}", flush=True)
