"""A job of `pde_jobs` in DeepXDE: Adam and then L-BFGS in float64, for a given time. It prints the error.

DDE_BACKEND=tensorflow python -m benchmarks.deepxde_pde JOB SECONDS

That Python needs DeepXDE, pydantic and shapely. DeepXDE is given scaled inputs and exactly periodic features,
and XLA. Neither its import nor its scoring counts as time.
"""

import sys
import time
from functools import cache, partial
from typing import Any

import numpy as np
import scipy.optimize

from app.pde.accuracy import errors_of
from app.pde.posedness import Posedness
from app.pde.problem import Problem
from app.pde.reference import reference_solution
from app.physics.fields import Fields
from benchmarks.pde_jobs import JOBS, VISCOSITY

WIDTHS = [32] * 4
POINTS, EDGE_POINTS = 2500, 100
ADAM_SHARE = 0.25  # of the time
NODES = (101, 401)


def model_of(problem: Problem, dde: Any) -> tuple[Any, dict[str, Any]]:
    tf, varying = dde.backend.tf, problem.space.varying
    low, high = problem.domain.low[varying], problem.domain.high[varying]
    unknowns = {name: dde.Variable(1.0, "float64") for name in problem.unknowns}

    def fields(points: Any, outputs: Any) -> Fields:
        @cache
        def column(name: str) -> Any:
            field, _, suffix = name.partition("_")
            if name in unknowns:
                return problem.unknowns[name] * unknowns[name]
            if suffix == "laplacian":
                return sum(column(f"{field}_{axis * 2}") for axis in problem.space.axes)
            if suffix:
                inner = column(name[:-1].rstrip("_"))
                return dde.grad.jacobian(inner, points, j=problem.variables.index(suffix[-1]))
            table, names = (
                (outputs, problem.fields) if name in problem.fields else (points, problem.variables)
            )
            return table[:, names.index(name), None]

        return Fields(column)

    def measured(condition: Any, points: Any, outputs: Any, _: Any) -> Any:
        return condition.measure(fields(points, outputs))

    def features(points: Any) -> Any:
        scaled = tf.unstack((2 * points - (low + high)) / (high - low), axis=1)
        columns = []
        for axis, own in zip(problem.variables, scaled, strict=True):
            columns += [tf.sin(np.pi * own), tf.cos(np.pi * own)] if axis in problem.periodic else [own]
        return tf.stack(columns, axis=1)

    known = []
    for condition in problem.conditions:
        edge = problem.edge_points(condition.edge, EDGE_POINTS)
        values = problem.evaluate(condition.value, edge)[:, None]
        known.append(dde.icbc.PointSetOperatorBC(edge[:, varying], values, partial(measured, condition)))
    if data := problem.measured:
        for name, values in data.values.items():
            known.append(
                dde.icbc.PointSetBC(data.points[:, varying], values[:, None], problem.fields.index(name))
            )
    box = dde.geometry.Rectangle(low, high)
    task = dde.data.PDE(box, lambda x, y: problem.residuals(fields(x, y)), known, num_domain=POINTS)
    network = dde.nn.FNN([2, *WIDTHS, len(problem.fields)], "tanh", "Glorot normal")
    network.apply_feature_transform(features)
    return dde.Model(task, network), unknowns


def polish(model: Any, tf: Any, deadline: float) -> int:
    """SciPy's L-BFGS on DeepXDE's compiled loss. Its own L-BFGS under XLA has no limit on time."""
    variables = [*model.net.trainable_variables, *model.external_trainable_variables]
    sizes, state = [int(np.prod(variable.shape)) for variable in variables], model.train_state

    def flat(tensors: Any) -> Any:
        return tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], 0)

    @tf.function(jit_compile=True)
    def loss_and_gradient(position: Any) -> tuple[Any, Any]:
        for variable, part in zip(variables, tf.split(position, sizes), strict=True):
            variable.assign(tf.reshape(part, variable.shape))
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model.outputs_losses_train(state.X_train, None, None)[1])
        return loss, flat(tape.gradient(loss, variables, unconnected_gradients="zero"))

    def stop_in_time(intermediate_result: Any) -> None:
        if time.perf_counter() > deadline:
            raise StopIteration

    found = scipy.optimize.minimize(
        lambda position: [part.numpy() for part in loss_and_gradient(position)],
        flat(variables).numpy(),
        method="L-BFGS-B",
        jac=True,
        callback=stop_in_time,
        options={"maxcor": 100, "ftol": 0, "gtol": 0, "maxiter": 10**7, "maxfun": 10**7, "maxls": 50},
    )
    loss_and_gradient(found.x)
    return found.nit


def main(job: str, seconds: float) -> None:
    problem = JOBS[job]()
    import deepxde as dde  # late, since Wakelens would load its own models beside Keras

    dde.config.set_default_float("float64")
    dde.config.set_random_seed(0)
    dde.config.enable_xla_jit()
    started = time.perf_counter()
    model, unknowns = model_of(problem, dde)
    model.compile("adam", lr=1e-3, external_trainable_variables=list(unknowns.values()), verbose=0)
    timer = dde.callbacks.Timer(ADAM_SHARE * seconds / 60)
    model.train(iterations=10**8, callbacks=[timer], display_every=10**9, verbose=0)
    iterations = polish(model, dde.backend.tf, started + seconds)
    print(f"{model.train_state.step} + {iterations} steps in {time.perf_counter() - started:.0f} s")
    if unknowns:
        print(abs(problem.unknowns["viscosity"] * unknowns["viscosity"].numpy() / VISCOSITY - 1))
        return
    grid = problem.grid(*NODES)
    predicted = dict(zip(problem.fields, model.predict(grid[:, problem.space.varying]).T, strict=True))
    true = {name: values.ravel() for name, values in reference_solution(problem, *NODES).fields.items()}
    floating = Posedness(problem).floating
    print(errors_of(predicted, true, grid, floating)["relative_l2"])


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
