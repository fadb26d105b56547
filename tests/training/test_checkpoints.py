"""A checkpoint keys variables by name, so each needs one of its own that no other model can change."""

import pytest

from app.flow.cases import reconstruct_request
from app.pde.settings import solve_request
from app.runs.folder import RunFolder
from app.runs.migration import task_of
from app.training.assembly import assemble
from app.training.trainer import named_variables
from tests.support import write_vortex


def flow(folder, optimizer):
    training = {"optimizer": optimizer, "draws": "uniform", "zonal_balance": True, "sampler": "asm3"}
    velocity, _, config, *_ = write_vortex(folder, **training)
    return reconstruct_request(velocity, None, config, {})


def pde(folder, optimizer):
    return solve_request("burgers", None, None, {"training": {"optimizer": optimizer, "widths": [4, 4]}})


@pytest.mark.parametrize(
    ("settings", "optimizer"), [(flow, "soap"), (flow, "adam"), (pde, "levenberg-marquardt"), (pde, "adam")]
)
def test_names_are_unique_and_the_same_for_a_second_model(settings, optimizer, tmp_path):
    folder = RunFolder.create(tmp_path / "run", "", settings(tmp_path, optimizer))
    folder.save(task_of(folder).prepare())
    names = []
    for training in (assemble(task_of(folder)), assemble(task_of(folder))):
        model, optimizer = training.model, training.blueprint.optimizer(1.0)
        optimizer.build(model.trainable_weights)
        named = named_variables(model, optimizer)
        names.append(list(named))

        sets = [term.points for term in model.terms.values() if not term.points.adaptive]
        rebuilt = {id(buffer) for points in sets for buffer in (*points.buffers, points.count)}
        slots = [slot for slot in optimizer.variables if slot.name != "learning_rate"]
        assert set(map(id, named.values())) == set(map(id, (*model.weights, *slots))) - rebuilt
    assert names[0] == names[1]
