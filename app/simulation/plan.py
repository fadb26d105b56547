"""A simulation with every setting resolved, and the rules that choose those left out."""

import math
from collections.abc import Sequence
from itertools import permutations

import numpy as np
from pydantic import PositiveFloat

from ..arrays import Array
from ..errors import InputError
from ..geometry import Body, swept_box
from ..geometry.bodies import StatedBody
from ..geometry.vectors import as_complex, quarter_turn
from ..geometry.zones import Range
from ..physics.loads import Reference
from ..progress import log
from ..schema import Settings
from ..wording import format_time
from .grid import Grid
from .settings import MOST_RECORDED_POINTS, SimulationSettings, Window

MOST_CELLS = 4_000_000
MOST_STEPS = 5_000_000
RECORDED_POINTS = 270 * 120
DEFAULT_RESOLUTIONS = (32, 200)
CELLS_PER_BOUNDARY_LAYER = 5.0
# Fine cells round what the bodies sweep, and the largest cell of the window, both in fine cells.
PATCH_MARGIN = 6
WINDOW_CELL = 2.5
# In periods of the slowest motion, and in the times the stream takes to pass a body.
SPIN_UP_PERIODS, RECORDED_PERIODS = 5, 2
SPIN_UP_PASSAGES, RECORDED_PASSAGES = 60, 12


class Plan(Settings):
    """A plan holds everything that decides the result of a simulation, with no key left open."""

    bodies: tuple[StatedBody, ...]
    viscosity: PositiveFloat
    density: PositiveFloat
    reference_length: PositiveFloat
    reference_velocity: PositiveFloat
    stream: tuple[float, float]
    resolution: float
    far_field: float
    perturbation: float
    start: float
    spin_up: float
    duration: float
    window: Window
    grid: tuple[int, int]
    frames: int
    truth_points: int

    @property
    def settings(self) -> SimulationSettings:
        """The table that gives this plan again."""
        return SimulationSettings(**{name: getattr(self, name) for name in SimulationSettings.model_fields})

    @property
    def t_range(self) -> tuple[float, float]:
        """The times run from rest to the last frame."""
        return self.start - self.spin_up, self.start + self.duration

    @property
    def spacing(self) -> float:
        return min(body.length for body in self.bodies) / self.resolution

    def solver_grid(self) -> Grid:
        patch = swept_box(self.bodies, self.t_range) + PATCH_MARGIN * self.spacing * np.array([[-1], [1]])
        window = np.transpose([self.window.x, self.window.y])
        fewest = np.maximum((patch[1] - patch[0]), (window[1] - window[0]) / WINDOW_CELL) / self.spacing
        if fewest.prod() > MOST_CELLS or fewest.max() ** 2 > 10 * MOST_CELLS:
            cause = f"the solver would need more than {fewest[0]:.0f} x {fewest[1]:.0f} cells"
            remedy = "lower simulation.resolution, or shrink simulation.window or the bodies' travel"
            raise InputError(f"{cause}; {remedy}")
        reach = self.far_field * max(body.length for body in self.bodies)
        return Grid.stretched(self.spacing, patch, WINDOW_CELL * self.spacing, window, reach)


def plan_simulation(
    bodies: Sequence[Body],
    viscosity: float | None,
    density: float = 1.0,
    reference_length: float | None = None,
    reference_velocity: float | None = None,
    settings: SimulationSettings | None = None,
) -> Plan:
    """Fills in the defaults, and refuses a job that cannot be done."""
    settings = settings or SimulationSettings()
    if not bodies:
        raise InputError("there is nothing to simulate: add a [[body]]")
    if viscosity is None or not viscosity > 0:
        raise InputError("a simulation needs fluid.viscosity (kinematic), above zero")
    if settings.stream is None and reference_velocity is None:
        raise InputError("set simulation.stream = [u, v], or reference.velocity for a stream along x")
    stream = settings.stream or (reference_velocity or 0.0, 0.0)
    speed = math.hypot(*stream)
    start, spin_up, duration = _times(bodies, speed, settings)
    t_range = (start - spin_up, start + duration)
    for body in bodies:
        body.check(*t_range)
    _check_apart(bodies, t_range)
    slips = [_relative_wall_velocity(body, stream, t_range) for body in bodies]
    peaks = [float(np.abs(slip).max()) for slip in slips]
    if not max(peaks):
        raise InputError("nothing moves: set simulation.stream, or give a body a motion")
    window = settings.window or _window(bodies, stream, (start, start + duration))
    perturbation = settings.perturbation
    if perturbation is None:
        # A symmetric wake stays so for a long time, unless a body's own motion upsets it.
        across = max(np.abs((slip * complex(*stream).conjugate()).imag).max() for slip in slips)
        perturbation = 0.5 if spin_up > 0 and across < 0.05 * speed**2 else 0.0
    reference = Reference(length=reference_length, velocity=reference_velocity)
    length, velocity = reference.resolved(bodies, stream)
    chosen = {
        "bodies": bodies,
        "viscosity": viscosity,
        "density": density,
        "reference_length": length,
        "reference_velocity": velocity,
        "stream": stream,
        "resolution": settings.resolution or _resolution(bodies, peaks, viscosity, t_range),
        "perturbation": perturbation,
        "start": start,
        "spin_up": spin_up,
        "duration": duration,
        "window": window,
        "grid": settings.grid or _square_cells(window),
    }
    plan = Plan.parse(settings.model_dump() | chosen, "simulation")
    _check_limits(plan, max(peaks))
    return plan


def _times(bodies: Sequence[Body], speed: float, settings: SimulationSettings) -> tuple[float, float, float]:
    """The time of the first frame, the spin-up before it, and the recorded duration."""
    start, spin_up, duration = settings.start, settings.spin_up, settings.duration
    tables = [body.table.motion.t for body in bodies if body.table.motion]
    frequencies = [frequency for body in bodies for frequency in body.frequencies]
    passage = max(body.length for body in bodies) / speed if speed else None
    if tables:
        first, last = max(t[0] for t in tables), min(t[-1] for t in tables)
        if start is None:
            start = first + ((last - first) / 4 if spin_up is None else spin_up)
        if not first <= start < last:
            cover = f"body.motion covers t = {format_time(first)} to {format_time(last)}"
            remedy = "change simulation.start or simulation.spin_up"
            raise InputError(f"{cover}, so recording cannot begin at {format_time(start)}; {remedy}")
        usual = (start - first, last - start)
    elif frequencies:
        period = 1 / min(frequencies)
        periods = float(SPIN_UP_PERIODS)
        if passage:
            # Long enough for the start-up vortex to leave, but a slow motion need not repeat.
            periods = np.clip(periods, 4 * passage / period, SPIN_UP_PASSAGES * passage / period)
        usual = (math.ceil(round(periods, 6)) * period, RECORDED_PERIODS * period)
    else:
        usual = (SPIN_UP_PASSAGES * (passage or 1), RECORDED_PASSAGES * (passage or 1))
    return start or 0.0, usual[0] if spin_up is None else spin_up, duration or usual[1]


def _relative_wall_velocity(body: Body, stream: tuple[float, float], t_range: Range) -> Array:
    """The wall's velocity through the stream as u + iv, over the wall and over time."""
    t = np.linspace(*t_range, 997)
    return as_complex(body.velocity(t[:, None], body.extremes(t)) - stream)


def _resolution(bodies: Sequence[Body], speeds: list[float], viscosity: float, t_range: Range) -> float:
    """Cells in proportion to the thinnest boundary layer, whether grown along a body or over a cycle."""
    rates = [speed / body.length for body, speed in zip(bodies, speeds, strict=True)]
    rates += [body.fastest_frequency(*t_range) for body in bodies]
    layer = math.sqrt(viscosity / max(rates))
    wanted = round(CELLS_PER_BOUNDARY_LAYER * min(body.length for body in bodies) / layer)
    if wanted > 1.5 * DEFAULT_RESOLUTIONS[1]:
        instead = f"using {DEFAULT_RESOLUTIONS[1]}, which will not resolve it"
        log.warning(f"The boundary layer calls for simulation.resolution = {wanted}; {instead}.")
    return float(np.clip(wanted, *DEFAULT_RESOLUTIONS))


def _window(bodies: Sequence[Body], stream: tuple[float, float], t_range: Range) -> Window:
    """What the bodies sweep, with a margin, drawn out downstream in proportion to the wake's width."""
    length = max(body.length for body in bodies)
    low, high = swept_box(bodies, t_range)
    margin, wake = np.full(2, 1.5 * length), np.zeros(2)
    if any(stream):
        along = np.array(stream) / math.hypot(*stream)
        across = quarter_turn(along)
        width = min(length, np.ptp(swept_box(bodies, t_range, np.array([along, across]))[:, 1]))
        ahead = max(length / 2, width)
        aside = np.maximum(length - (high - low) / 2, max(0.75 * length, 1.5 * width))
        margin = along**2 * ahead + across**2 * aside
        wake = along * 5 * ahead
    box = np.array([low - margin + np.minimum(wake, 0), high + margin + np.maximum(wake, 0)])
    x, y = (np.round(box / length, 3) * length).T.tolist()
    return Window(x=tuple(x), y=tuple(y))


def _square_cells(window: Window) -> tuple[int, int]:
    aspect = np.ptp(window.x) / np.ptp(window.y)
    columns, rows = np.sqrt(RECORDED_POINTS * np.array([aspect, 1 / aspect]))
    return max(2, round(columns)), max(2, round(rows))


def _check_apart(bodies: Sequence[Body], t_range: Range) -> None:
    t = np.linspace(*t_range, 997)
    for (i, one), (j, other) in permutations(enumerate(bodies, start=1), 2):
        walls = one.to_world(t[:, None], one.outline(256).points)
        if (overlaps := other.contains(t[:, None], walls).any(axis=1)).any():
            remedy = "move one, or draw both as one polygon"
            raise InputError(f"bodies {i} and {j} overlap at t = {format_time(t[overlaps][0])}; {remedy}")


def _check_limits(plan: Plan, speed: float) -> None:
    if plan.frames * max(plan.grid[0] * plan.grid[1], 2 * plan.truth_points) > MOST_RECORDED_POINTS:
        remedy = "lower simulation.frames, simulation.grid or simulation.truth_points"
        raise InputError(f"at most {MOST_RECORDED_POINTS:,} points can be recorded; {remedy}")
    plan.solver_grid()
    # Roughly the stability limit of the time stepper.
    steps = np.ptp(plan.t_range) * (4 * speed / plan.spacing + 16 * plan.viscosity / plan.spacing**2)
    if steps > MOST_STEPS:
        cause = f"the simulation would take about {steps:.1e} steps"
        keys = "simulation.resolution, simulation.spin_up or simulation.duration"
        raise InputError(f"{cause}; check fluid.viscosity, or lower {keys}")
