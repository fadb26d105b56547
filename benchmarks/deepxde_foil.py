"""The foil in DeepXDE. It runs under the Python that has DeepXDE, and imports nothing of Wakelens.

DDE_BACKEND=jax python benchmarks/deepxde_foil.py step forward|reverse
DDE_BACKEND=jax python benchmarks/deepxde_foil.py train FOLDER SECONDS OUT.npz [WIDTH DEPTH RATE WEIGHT]
"""

import sys
import time
from pathlib import Path
from typing import Any

import deepxde as dde
import numpy as np

VISCOSITY = 0.002
BOX = dde.geometry.Cuboid([0, -1, -1], [2, 3.5, 1])


def navier_stokes(x: Any, y: Any) -> list[Any]:
    paired = isinstance(y, tuple)  # JAX and forward mode pass each value with its function

    def value(result: Any) -> Any:
        return result[0] if paired else result

    def slope(field: int, axis: int) -> Any:
        return value(dde.grad.jacobian(y, x, i=field, j=axis))

    def momentum(field: int) -> Any:
        laplacian = sum(value(dde.grad.hessian(y, x, component=field, i=axis, j=axis)) for axis in (1, 2))
        carried = value(y)[:, 0:1] * slope(field, 1) + value(y)[:, 1:2] * slope(field, 2)
        return slope(field, 0) + carried + slope(2, field + 1) - VISCOSITY * laplacian

    return [momentum(0), momentum(1), slope(0, 1) + slope(1, 2)]


def network(widths: list[int]) -> Any:
    return dde.nn.FNN([3, *widths, 3], "swish", "Glorot uniform")


class BothComponents(dde.icbc.PointSetBC):
    """DeepXDE's own class takes one component, which would count each data point twice."""

    def error(self, points: Any, inputs: Any, outputs: Any, begin: int, end: int, aux_var: Any = None) -> Any:
        return outputs[begin:end, :2] - self.values


def step_time(mode: str) -> None:
    """The paper recipe's step: 10 x 100, 1,500 residual and 2,250 data points. The points never change."""
    dde.config.set_default_autodiff(mode)
    if dde.backend.backend_name == "tensorflow":
        dde.config.enable_xla_jit()
    known = BothComponents(BOX.random_points(2250), np.ones((2250, 2), "float32"))
    model = dde.Model(dde.data.PDE(BOX, navier_stokes, [known], num_domain=1500), network([100] * 10))
    model.compile("adam", lr=1e-3, verbose=0)
    clock = Clock()
    model.train(iterations=45, display_every=10**9, callbacks=[clock], verbose=0)
    print(1000 * np.median(np.diff(clock.times[-30:])))


class Clock(dde.callbacks.Callback):
    def __init__(self) -> None:
        super().__init__()
        self.times: list[float] = []

    def on_epoch_end(self) -> None:
        if dde.backend.backend_name == "jax":  # which returns before it has finished
            dde.backend.jax.block_until_ready(self.model.params)
        self.times.append(time.perf_counter())


class MiniBatches(dde.data.Data):
    """Better than DeepXDE's `PDE` class offers: fresh batches, and derivatives at residual points only."""

    RESIDUAL, DATA, WALL = 512, 1024, 128

    def __init__(self, folder: Path, weight: float) -> None:
        data = np.load(folder / "velocity.npz")
        t, y, x = np.meshgrid(data["t"], data["y"], data["x"], indexing="ij")
        rows = np.stack([t, x, y, data["u"], data["v"]], axis=-1).reshape(-1, 5).astype("float32")
        self.rows, self.weight, self.rng = rows[np.isfinite(rows[:, 3])], weight, np.random.default_rng(0)

    def train_next_batch(self, batch_size: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        t, angle = self.rng.uniform(0, 2, self.WALL), self.rng.uniform(0, 2 * np.pi, self.WALL)
        height, rate = 0.16 * np.cos(2 * np.pi * t), -0.32 * np.pi * np.sin(2 * np.pi * t)
        wall = np.column_stack([t, 0.5 * np.cos(angle), height + 0.0625 * np.sin(angle), 0 * t, rate])
        drawn = self.rows[self.rng.integers(len(self.rows), size=self.RESIDUAL + self.DATA)]
        batch = np.vstack([drawn, wall], dtype="float32")
        return batch[:, :3], batch[:, 3:]

    def test(self) -> tuple[np.ndarray, np.ndarray]:
        return self.train_next_batch()

    def losses(
        self, targets: Any, outputs: Any, loss_fn: Any, inputs: Any, model: Any, aux: Any = None
    ) -> list[Any]:
        first = self.RESIDUAL
        residuals = navier_stokes(inputs[:first], (outputs[:first], aux[0]))
        misfit = 2 * loss_fn(targets[first:], outputs[first:, :2])
        return [misfit, self.weight * sum((residual**2).mean() for residual in residuals)]


def train(
    folder: str,
    seconds: str,
    out: str,
    width: str = "64",
    depth: str = "6",
    rate: str = "5e-3",
    weight: str = "1e-3",
) -> None:
    """With JAX, for a fixed time. The learning rate falls to zero by the clock."""
    import optax

    dde.config.set_default_autodiff("forward")
    start = time.perf_counter()
    net = network([int(width)] * int(depth))
    net.apply_feature_transform(lambda x: (x - np.array([1, 1.25, 0], "float32")) * 3)
    model = dde.Model(MiniBatches(Path(folder), float(weight)), net)
    model.compile("adam", lr=float(rate), verbose=0)
    model.opt = optax.inject_hyperparams(optax.adam)(learning_rate=float(rate))
    model.opt_state = model.opt.init(model.params)
    while (left := 1 - (time.perf_counter() - start) / float(seconds)) > 0:
        model.opt_state.hyperparams["learning_rate"] = np.float32(float(rate) * min(left / 0.8, 1))
        model.train(iterations=100, display_every=10**9, verbose=0)
    truth = np.load(Path(folder, "truth.npz"))
    fields = model.predict(np.column_stack([truth[name] for name in "txy"]).astype("float32"))
    np.savez(out, steps=model.train_state.step, **dict(zip("uvp", np.asarray(fields).T, strict=True)))


if __name__ == "__main__":
    jobs: dict[str, Any] = {"step": step_time, "train": train}
    jobs[sys.argv[1]](*sys.argv[2:])
