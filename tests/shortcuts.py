"""Ways to spare a run the work that its test does not look at.

Fixtures pass their own `MonkeyPatch`. A script in another process passes none, and keeps the change.
"""

from functools import partial

from pytest import MonkeyPatch


def coarsen(patch=None):
    """Runs correct and check their small flows on fewer points."""
    patch = patch or MonkeyPatch()
    patch.setattr("app.geometry.walls.MOST_CELLS", {2: 5000, 3: 12_000})
    patch.setattr("app.data.sampling.FEWEST_INSTANTS", 51)
    patch.setattr("app.flow.flow.CELLS", (5000, 5000))
    patch.setattr("app.flow.evidence.CHECKED_POINTS", 30_000)
    patch.setattr("app.flow.points.COLLOCATION_POINTS", 150_000)
    patch.setattr("app.flow.results.SCATTERED_NODES", {2: (2000, 10_000), 3: (10_000, 20_000)})


def skip_figures(patch=None):
    """Runs make no figures, which take as long as a small training does."""
    (patch or MonkeyPatch()).setattr("app.runs.reporting._save", lambda figures, folder: None)


def skip_drawing(patch=None):
    """Runs make their figures, which is our code, but Matplotlib does not draw them."""
    (patch or MonkeyPatch()).setattr("app.runs.reporting.save_figure", lambda figure, folder, name: None)


def skip_pdfs(patch=None):
    """Runs draw each figure only as a PNG, in half the time."""
    from app.report.style import save_figure

    (patch or MonkeyPatch()).setattr("app.runs.reporting.save_figure", partial(save_figure, formats=["png"]))


def skip_saved_model(patch=None):
    """Runs write no `saved_model/`, for which TensorFlow traces the model twice more."""
    (patch or MonkeyPatch()).setattr("app.runs.export.write_saved_model", lambda predictor, path: None)
