"""Damaged files give observations that can be checked, or an InputError; nothing else escapes."""

import io
import json
import os
import random

import numpy as np
import pytest

from app.data import DataSettings
from app.data.checks import check_observations
from app.data.reading import read_points, read_truth, survey_observations
from app.errors import InputError
from app.physics.equations import NavierStokes

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "120"))
ROWS = [(x + 0.5, y * 1.5, x * y + 0.25, x - y) for y in range(5) for x in range(5)]
TOKENS = [
    *'\n\t ,;"#%*=@[]()-.0\x1b',
    "ZONE",
    "nan",
    "inf",
    "1e308",
    "1e-320",
    "9" * 30,
    "x",
    "t",
    "²",
    "\n\n",
]


def rows(template):
    return "".join(template.format(*row) + "\n" for row in ROWS)


def npz():
    buffer = io.BytesIO()
    np.savez(buffer, t=[0, 1], x=np.arange(4), y=np.arange(3), u=np.ones((2, 3, 4)), v=np.ones((2, 3, 4)))
    return buffer.getvalue()


SEEDS = {
    "plain.csv": "t [s],x [mm],y [mm],u [m/s],v [m/s],mask\n"
    + rows("0,{},{},{},{},0")
    + rows("1,{},{},{},{},0"),
    "bare.vec": rows("{} {} {} {} 0"),
    "davis.txt": '#DaVis 8 2D-vector 32 5 5 "p" "mm" "p" "mm" "v" "m/s"\n'
    + rows("{}\t{}\t{}\t{}").replace(".", ","),
    "dantec.csv": ">>*HEADER*<<\nTimeStamp:0.5\n>>*DATA*<<\nx,y,U[m/s],V[m/s],Status\n"
    + rows("{},{},{},{},Valid"),
    "comsol.txt": "% Model: a\n% Nodes: 25\n% x  y  u @ t=0  v @ t=0  u @ t=1  v @ t=1\n"
    + rows("{} {} {} {} 1 2"),
    "zones.dat": 'VARIABLES="x","y","u","v"\nZONE I=5,J=5,F=POINT,SOLUTIONTIME=0\n'
    + rows("{} {} {} {}")
    + "ZONE N=25,F=BLOCK,SOLUTIONTIME=1,VARSHARELIST=([1-2]=1)\n25*1 25*2\n",
    "arrays.npz": npz(),
}


def damaged(content, rng):
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(min(len(content), rng.choice([120, 10**6])) + 1)
        insert = rng.choice([b"", rng.choice(TOKENS).encode(), rng.randbytes(1), content[start : start + 40]])
        content = content[:start] + insert + content[start + rng.choice([0, 0, 1, 1, 3, 10, 10**6]) :]
    return content


def inspect(path):
    assessment = check_observations(survey_observations(path), (), NavierStokes(0), DataSettings())
    json.dumps(assessment.as_dict(), allow_nan=False)


@pytest.mark.parametrize("name", SEEDS)
def test_only_input_errors_escape(write, measured, name):
    rng, seed = random.Random(name), SEEDS[name]
    inspect(write(name, seed))
    for _ in range(ROUNDS):
        path = write(name, damaged(seed if isinstance(seed, bytes) else seed.encode(), rng))
        for read in (
            inspect,
            lambda path: read_truth(path, measured),
            lambda path: list(read_points(path, ("x", "y"))),
        ):
            try:
                read(path)
            except InputError as error:
                assert name in str(error) and str(error).isprintable()
