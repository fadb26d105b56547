import compileall
import os

import pytest

from app.cli import set_up_process
from tests import shortcuts
from tests.support import ROOT

# The tests' trainings are so short that compiling them takes longer than running them. These flags halve it.
QUICK_COMPILING = (
    "--xla_backend_optimization_level=1",
    "--xla_llvm_disable_expensive_passes=true",
    "--xla_cpu_parallel_codegen_split_count=1",
    "--xla_backend_extra_options="
    "xla_cpu_disable_new_fusion_emitters,xla_cpu_disable_loop_unrolling,xla_cpu_disable_slp_vectorizer",
)
# A worker takes a whole file at a time. The slowest go first, so that both workers end together.
SLOWEST_FILES = (
    "tests/runs/test_jobs.py",
    "tests/flow/test_flows.py",
    "tests/flow/test_moving_walls.py",
    "tests/flow/test_experiments.py",
    "tests/runs/test_reconstruction.py",
    "tests/training/test_interruptions.py",
    "tests/test_docs.py",
    "tests/runs/test_stored_runs.py",
    "tests/flow/test_cases.py",
    "tests/test_host.py",
    "tests/runs/test_repair.py",
    "tests/test_api.py",
    "tests/training/test_convergence.py",
)

set_up_process()
# The workers, which start after this, share the cores. Threads that wait for work would only take them away.
for threads in ("OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"):
    os.environ.setdefault(threads, "1")
if "PYTEST_XDIST_WORKER" not in os.environ:
    os.environ["XLA_FLAGS"] = " ".join([os.environ["XLA_FLAGS"], *QUICK_COMPILING])
    # Tests start dozens of processes, and under PYTHONDONTWRITEBYTECODE each would compile the package anew.
    compileall.compile_dir(ROOT / "app", quiet=2)


def pytest_collection_modifyitems(items):
    ranks = {file: rank for rank, file in enumerate(SLOWEST_FILES)}
    items.sort(key=lambda item: ranks.get(item.nodeid.partition("::")[0], len(ranks)))


@pytest.fixture(scope="session", autouse=True)
def without_pdfs():
    with pytest.MonkeyPatch.context() as patch:
        shortcuts.skip_pdfs(patch)
        yield


@pytest.fixture
def without_figures(monkeypatch):
    shortcuts.skip_figures(monkeypatch)


@pytest.fixture
def without_drawing(monkeypatch):
    shortcuts.skip_drawing(monkeypatch)


@pytest.fixture
def without_saved_model(monkeypatch):
    shortcuts.skip_saved_model(monkeypatch)


@pytest.fixture(scope="module")
def coarse_results():
    with pytest.MonkeyPatch.context() as patch:
        shortcuts.coarsen(patch)
        yield
