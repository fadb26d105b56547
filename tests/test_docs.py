"""The Python of each page and the notebook run as a reader would run them, from the top down."""

import re
import shutil

import nbformat
import pytest
from nbclient import NotebookClient

import app as wakelens
from tests.forking import forked
from tests.support import ROOT, SMALLEST

NEEDS_A_CLUSTER = "SLURMCluster"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
TINY = SMALLEST | {"steps": 10}
# A page's reconstruction has its data and keywords checked. A stored run then stands in for the training.
WITHOUT_TRAINING = """
import wakelens

def reconstruct(*arguments, out=None, truth=None, **tables):
    assert not wakelens.inspect(*arguments, **tables)["needs"]
    return wakelens.open_run("runs/cylinder")

wakelens.reconstruct = reconstruct
"""
WITHOUT_FIGURES = """
import wakelens.runs.reporting

wakelens.runs.reporting._save = lambda figures, folder: None
"""


def script_of(page):
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    return "\n".join(block for block in blocks if NEEDS_A_CLUSTER not in block)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A working folder in which `wakelens` is this checkout."""
    home = tmp_path_factory.mktemp("docs")
    (home / "wakelens").symlink_to(ROOT / "app")
    return home


@pytest.fixture(scope="module")
def cylinder(home):
    """The run that the pages refer to, and the file of vectors."""
    folder = shutil.copytree(ROOT / "tests" / "stored" / "format-2-flow", home / "runs" / "cylinder")
    run = wakelens.open_run(folder)
    run.export("saved_model")
    run.export("onnx")
    run.fields[["u", "v"]].to_netcdf(home / "velocity.nc")


@pytest.mark.usefixtures("cylinder")
@pytest.mark.parametrize("page", list(filter(script_of, PAGES)), ids=lambda page: page.name)
def test_the_python_of_a_page_runs(page, home, tmp_path):
    script = script_of(page)
    script = WITHOUT_TRAINING + script if "reconstruct(" in script else script
    script = WITHOUT_FIGURES + script if "solve(" in script else script
    script = script.replace("steps=100", "steps=5")
    process = forked(script, cwd=home, errors=tmp_path / "errors")
    process.join()
    assert process.exitcode == 0, (tmp_path / "errors").read_text()


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), f"{name}#{anchor}"


def test_the_notebook_shows_a_bar_a_verdict_and_its_figure(home):
    notebook = nbformat.read(ROOT / "examples" / "notebook.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    (parameters,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    parameters.source += f"\ntimes, training = [0, 0.1, 0.2], {TINY}{WITHOUT_FIGURES}"
    NotebookClient(notebook, resources={"metadata": {"path": home}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    inspection, bar, verdict, figure = (output.data for output in outputs if "data" in output)
    assert "fit for a reconstruction" in inspection["text/plain"]
    assert 'Training <progress value="10" max="10">' in bar["text/html"]
    assert re.search(r"<b [^>]*>Verdict: unreliable\. Do not trust this result\.</b>", verdict["text/html"])
    assert "image/png" in figure
