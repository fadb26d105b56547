import os

import pytest

from app.cli import set_up_process
from tests.support import wakelens, write_cylinder

set_up_process()
# The workers, which start after this, share the cores. Threads that wait for work would only take them away.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# The tests' trainings are so short that compiling them takes longer than running them.
os.environ["XLA_FLAGS"] += " --xla_backend_optimization_level=1 --xla_llvm_disable_expensive_passes=true"


@pytest.fixture(scope="session")
def cylinder_run(tmp_path_factory):
    """A finished reconstruction of Stokes's oscillating cylinder, and what it printed. Tests only read it."""
    home = tmp_path_factory.mktemp("cylinder")
    done = wakelens("reconstruct", *write_cylinder(home), "--steps", 3000, "--out", home / "run")
    return home / "run", done


@pytest.fixture
def without_figures(monkeypatch):
    """Runs in this process draw no figures, which take as long as a small training does."""
    monkeypatch.setattr("app.runs.reporting._save", lambda figures, folder: None)


@pytest.fixture(scope="module")
def coarse_results():
    """Runs in this process correct and check their small flows on fewer points."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("app.flow.flow.CELLS", (5000, 5000))
        patch.setattr("app.flow.evidence.CHECKED_POINTS", 30_000)
        patch.setattr("app.flow.points.COLLOCATION_POINTS", 150_000)
        patch.setattr("app.flow.results.SCATTERED_NODES", {2: (2000, 10_000), 3: (10_000, 20_000)})
        yield
