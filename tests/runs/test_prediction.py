import shutil

import pytest

from app import open_run
from app.errors import InputError
from tests.support import ROOT


def test_predict_replaces_only_its_own_output(tmp_path):
    run = open_run(shutil.copytree(ROOT / "tests" / "stored" / "format-2-flow", tmp_path / "run"))
    points, out = tmp_path / "points.csv", tmp_path / "out.csv"
    points.write_text("t,x,y\n0,0.9,0.2\n")
    run.predict_file(points, out)
    run = open_run(run.path.rename(tmp_path / "moved"))
    points.write_text("t,x,y\n0,0.9,0.2\n0,0.8,0.2\n")
    assert run.predict_file(points, out) == 2
    assert out.read_text().splitlines()[0] == "t,x,y,u,v,p,supported"

    same_header = shutil.copy(out, tmp_path / "mine.csv")
    out.write_text(out.read_text() + "1,2,3,4,5,6,1\n")
    for precious in (same_header, out, run.folder.model):
        before = precious.read_bytes()
        with pytest.raises(InputError, match="not predict's own"):
            run.predict_file(points, precious)
        assert precious.read_bytes() == before

    points.write_text("t,x [mm],y [mm]\n0,0.9,0.2\n")
    with pytest.raises(InputError, match="the run has no units"):
        run.predict_file(points, tmp_path / "new.csv")
