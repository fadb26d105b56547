"""Runs a plan and keeps what it asks for: frames of velocity, scattered truth, and forces."""

import math
from collections import deque
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..errors import InputError
from ..files import replacing, write_arrays
from ..geometry import swept_box
from ..geometry.space import lattice
from ..geometry.vectors import quarter_turn
from ..physics.exact import TaylorVortex
from ..progress import progress
from ..wording import format_time
from .grid import Grid
from .plan import Plan
from .snapshot import Snapshot
from .solver import Solver, Step

FORCE_ROWS_PER_FRAME = 24
PROGRESS_TICKS = 1000


class Recording:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        rows = (plan.frames - 1) * FORCE_ROWS_PER_FRAME + 1
        self.times = plan.start + plan.duration * np.arange(rows) / (rows - 1)
        self.x, self.y = np.linspace(*plan.window.x, plan.grid[0]), np.linspace(*plan.window.y, plan.grid[1])
        self._nodes = lattice([self.x, self.y])
        self.frames: list[Array] = []
        self.truth: list[Array] = []
        self.pressure_forces: list[Array] = []
        self.history: list[Array] = []  # per step: its middle, then fx and fy of each body
        self._outlines = [(body, body.outline(256, graded=True)) for body in plan.bodies]
        self._random = np.random.default_rng(0)

    def run(self) -> "Recording":
        plan, grid = self.plan, self.plan.solver_grid()
        solver = Solver(grid, plan.bodies, plan.viscosity, plan.stream, plan.t_range)
        (first, last), row, shown = plan.t_range, 0, 0
        recent: deque[Step] = deque(maxlen=3)
        with progress("Simulating", PROGRESS_TICKS) as report:
            for step in solver.steps(_perturbation(plan, grid)):
                recent.append(step)
                self.history.append(np.append(step.middle, step.forces))
                while len(recent) == 3 and row < len(self.times) and self.times[row] <= step.middle:
                    self._record(row, Snapshot(self.times[row], recent, grid, plan.bodies, plan.stream))
                    row += 1
                ticks = min(int(PROGRESS_TICKS * (step.middle - first) / (last - first)), PROGRESS_TICKS)
                if ticks > shown:
                    shown = ticks
                    report(ticks, f"t = {format_time(step.t, (last - first) / 10)}")
        return self

    def write(self, folder: Path) -> None:
        u, v = np.moveaxis(np.array(self.frames), -1, 0)
        times = self.times[::FORCE_ROWS_PER_FRAME]
        write_arrays(folder / "velocity.npz", {"t": times, "y": self.y, "x": self.x, "u": u, "v": v})
        t, x, y, u, v, p = np.vstack(self.truth).T
        u, v, p = (field.astype(np.float32) for field in (u, v, p))
        write_arrays(folder / "truth.npz", {"t": t, "x": x, "y": y, "u": u, "v": v, "p": p})
        self._write_forces(folder)

    def _write_forces(self, folder: Path) -> None:
        plan, history = self.plan, np.array(self.history)
        per_coefficient = plan.reference_velocity**2 * plan.reference_length / 2
        forces = np.transpose([np.interp(self.times, history[:, 0], f) for f in history[:, 1:].T])
        total, every_step = (part.reshape(len(part), -1, 2).sum(axis=1) for part in (forces, history[:, 1:]))
        header = "t,cd,cl,cd_pressure,cl_pressure,fx,fy"
        columns = [self.times, total / per_coefficient, np.divide(self.pressure_forces, per_coefficient)]
        columns.append(plan.density * total)
        if len(plan.bodies) > 1:
            header += "".join(f",fx_{n},fy_{n}" for n in range(1, len(plan.bodies) + 1))
            columns.append(plan.density * forces)
        _write_csv(folder / "forces.csv", header, columns)
        from_rest = [history[:, 0] - plan.t_range[0], every_step / per_coefficient]
        _write_csv(folder / "forces-from-rest.csv", "t,cd,cl", from_rest)

    def _record(self, row: int, flow: Snapshot) -> None:
        self.pressure_forces.append(np.sum([flow.pressure_force(*wall) for wall in self._outlines], axis=0))
        if row % FORCE_ROWS_PER_FRAME == 0:
            self.frames.append(flow.velocity(self._nodes).reshape(len(self.y), -1, 2).astype(np.float32))
        if row % (FORCE_ROWS_PER_FRAME // 2) == 0:
            # The report draws the middle time, so there the truth covers the whole grid.
            is_whole = row == len(self.times) // 2 and len(self._nodes) > self.plan.truth_points
            xy = self._outside(flow.t, self._nodes) if is_whole else self._fluid_points(flow.t)
            columns = [np.full(len(xy), flow.t), xy, flow.velocity(xy), self.plan.density * flow.pressure(xy)]
            self.truth.append(np.column_stack(columns))

    def _outside(self, t: float, xy: Array) -> Array:
        return xy[~np.any([body.contains(t, xy) for body in self.plan.bodies], axis=0)]

    def _fluid_points(self, t: float) -> Array:
        """The points are uniformly random in the window, outside the bodies."""
        count = self.plan.truth_points
        low, high = np.transpose([self.plan.window.x, self.plan.window.y])
        points = np.empty((0, 2))
        for _ in range(1000):
            points = np.vstack([points, self._outside(t, self._random.uniform(low, high, (count, 2)))])
            if len(points) >= count:
                return points[:count]
        raise InputError(f"simulation.window lies inside a body at t = {format_time(t)}")


def _perturbation(plan: Plan, grid: Grid) -> list[Array] | None:
    """A vortex just behind the bodies, which breaks the symmetry of their wake and is then swept away."""
    speed = math.hypot(*plan.stream)
    if not plan.perturbation * speed:
        return None
    along = np.array(plan.stream) / speed
    axes = np.array([along, quarter_turn(along)])
    low, high = swept_box(plan.bodies, (plan.t_range[0], plan.t_range[0]), axes)
    radius = max(min(high[1] - low[1], max(body.length for body in plan.bodies)) / 2, 4 * plan.spacing)
    x, y = np.array([high[0] + radius, (low[1] + high[1]) / 2]) @ axes
    vortex = TaylorVortex(plan.viscosity, radius, plan.perturbation * speed, (x, y))
    return [vortex.fields(0.0, *np.meshgrid(*grid.nodes(c)))[c] for c in (0, 1)]


def _write_csv(path: Path, header: str, columns: list[Array]) -> None:
    with replacing(path) as partial:
        np.savetxt(partial, np.column_stack(columns), fmt="%.12g", delimiter=",", header=header, comments="")
