"""The Python blocks of each page run as a reader would paste them, from the top of the page down."""

import re
import shutil
import subprocess
import sys

import pytest

from app.runs.export import load_model, write_onnx, write_saved_model
from tests.support import ROOT

NEEDS_A_CLUSTER = "SLURMCluster"


def script_of(page):
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    return "\n".join(block for block in blocks if NEEDS_A_CLUSTER not in block)


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if script_of(page)]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A working folder in which `wakelens` is this checkout, with the run that the pages refer to."""
    home = tmp_path_factory.mktemp("docs")
    (home / "wakelens").symlink_to(ROOT / "app")
    run = shutil.copytree(ROOT / "tests" / "stored" / "format-2-flow", home / "runs" / "cylinder")
    model = load_model(run)
    write_saved_model(model, run / "saved_model")
    write_onnx(model, run / "model.onnx")
    return home


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_python_of_a_page_runs(page, home):
    done = subprocess.run([sys.executable, "-c", script_of(page)], cwd=home, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
