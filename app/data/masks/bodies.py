"""Turns the holes that behave like solids into `[[body]]` tables, and says what was found."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import shapely

from ...arrays import Array
from ...geometry import Wall
from ...geometry.motions import COORDINATES, FEWEST_SAMPLES
from ...geometry.space import times_of
from ..findings import Finding, Level
from ..observations import Observations
from .fitting import BLURS, Fit, Poses
from .holes import FEWEST_CELLS, LONGEST_GAP, Hole, as_pairs, follow, holes_at
from .layer import NO_SLIP, measure_layer
from .rigid import STEPS, deformation, register, settle, symmetry
from .solidity import CROSSED, judge, runs_of, stride_for, verdict_on

LASTING = 0.5  # the share of the frames that must show a hole, unless it comes or goes at the view's border
SAME_AREA = 1.5  # a hole whose area is off by this factor is incomplete, or has merged with another
RIGID = 0.6  # spacings by which a rigid body's edge may stray from its outline
OVERSIZE = 0.75  # spacings
MOST_HIDDEN = 1 / 3  # of an outline
LEAST_SPIN = 0.1  # of the flow's typical speed, at the rim
POOLED_VECTORS = 200_000

Table = dict[str, Any]


class _Unrecoverable(Exception):
    """A solid cannot be recovered. The message continues a sentence about it."""


def find_bodies(observations: Observations, declared: Sequence[Wall]) -> tuple[list[Table], list[Finding]]:
    """One `[[body]]` table for each solid that shows as a hole, largest first, and what was found.

    Holes that touch a `declared` wall are passed over.
    """
    if len(observations.space.axes) != 2:
        return [], [_finding("refused", 'shape = "mask" needs planar data; state the shape of a 3-D body.')]
    tables: list[Table] = []
    findings, others = [], []
    for track in _lasting_holes(observations, declared):
        stride = 1 if observations.sampling.pooled else stride_for(observations, track[0].spacing)
        solidity = judge(track, runs_of(len(track), stride), observations.speed)
        subject = f"The hole {track[len(track) // 2].whereabouts}"
        if solidity.nature in ("crossed", "still"):
            others.append(f"{subject} {verdict_on(solidity)}.")
        elif not any(hole.in_view for hole in solidity.holes):
            others.append(
                f"{subject} runs to the border of the view in every frame, so its outline cannot be closed; "
                "if it is a solid, declare it as a [[wall]] or state its shape."
            )
        else:
            try:
                table, notes = _body(solidity.holes, observations)
            except _Unrecoverable as cause:
                findings.append(_finding("refused", f"{subject} behaves like a solid, but {cause}."))
                continue
            if solidity.leak > 0.7 * CROSSED:
                doubt = f"has fluid crossing its edge at {solidity.leak:.0%} of the surrounding speed"
                notes.append(_finding("warning", f"{doubt}, so it may be a loose mask or no solid"))
            tables.append(table)
            findings += [replace(note, message=f"{subject} {note.message}.") for note in notes]
    if not tables and not findings:
        none = (
            f"The vectors have no lasting hole of {FEWEST_CELLS} nodes or more away from the declared walls."
        )
        return [], [_finding("refused", " ".join(['shape = "mask" finds no body.', *(others or [none])]))]
    return tables, findings + [_finding("warning", f"{other} It is treated as fluid.") for other in others]


def _finding(level: Level, message: str, value: float | None = None) -> Finding:
    return Finding("mask", level, message, value)


def _lasting_holes(data: Observations, walls: Sequence[Wall]) -> list[list[Hole]]:
    """The tracks of the holes that last, largest first. Those of a periodic flow run in order of phase."""
    groups = list(data.sampling.groups())
    if data.sampling.pooled and data.space.clock:
        starts = np.arange(data.times[0], data.times[-1], data.sampling.interval)
        rows = np.linspace(0, len(data), len(starts) + 1).astype(int)
        groups = [slice(*pair) for pair in zip(rows[:-1], rows[1:], strict=True)]
    times = [float(np.median(times_of(data.points[rows]))) for rows in groups]
    # Frames of one phase show the same hole.
    instants = data.sampling.folded(np.array(times))
    chosen = np.unique(np.round((instants - instants.min()) / (np.ptp(instants) or 1), 6), return_index=True)[
        1
    ]
    frames = ([replace(hole, time=instants[i]) for hole in holes_at(data, groups[i], walls)] for i in chosen)
    tracks = [
        track
        for track in follow(frames, data.speed)
        if len(track) >= LASTING * len(chosen)
        or (len(track) >= 2 * FEWEST_SAMPLES and not (track[0].in_view and track[-1].in_view))
    ]
    if not tracks and data.sampling.pooled:  # a resting body shows in all the tracks together
        tracks = [[hole] for hole in holes_at(data, slice(POOLED_VECTORS), walls)]
    return sorted(tracks, key=lambda track: -np.median([hole.polygon.area for hole in track]))


def _body(track: list[Hole], data: Observations) -> tuple[Table, list[Finding]]:
    """The table of one solid, and findings whose messages continue a sentence about it."""
    area = np.median([hole.polygon.area for hole in track if hole.in_view])
    holes = [
        hole
        for hole in track
        if (area / SAME_AREA if hole.in_view else area / 4) < hole.polygon.area < area * SAME_AREA
    ]
    if not any(hole.in_view for hole in holes):
        raise _Unrecoverable("its area changes too much from frame to frame")
    notes = []
    if hidden := np.median([hole.shadowed * np.mean(~hole.seen) for hole in holes]):
        if hidden > MOST_HIDDEN:
            raise _Unrecoverable("a shadow hides one whole side of it; state its shape and motion")
        guess = f"casts a shadow that hides {hidden:.0%} of its outline, which is continued from the lit part"
        notes.append(_finding("warning", f"{guess}; check it in the plot", float(hidden)))
    fit = register(holes)
    if (strays := deformation(fit)) > RIGID + holes[0].dropouts:
        table, gaps = _deforming([hole for hole in holes if hole.in_view], data)
        found = (
            f"is a deforming body {_size(fit)}: its edge strays {strays:.1f} spacings from a rigid outline. "
            "Each frame gives its outline, and only the wall's normal velocity is imposed"
        )
        return table, [_finding("ok", found, strays), *notes, *gaps]
    table, found_rigid = _rigid(fit, data)
    return table, found_rigid + notes


def _size(fit: Fit) -> str:
    corners = shapely.get_coordinates(shapely.oriented_envelope(shapely.Polygon(as_pairs(fit.outline))))
    return "of {:.3g} by {:.3g}".format(*sorted(np.hypot(*np.diff(corners[:3], axis=0).T), reverse=True))


def _deforming(holes: list[Hole], data: Observations) -> tuple[Table, list[Finding]]:
    rings = []
    for hole in holes:
        fit = Fit([hole], Poses(np.zeros(1, complex), np.zeros(1)))
        fit.anneal(BLURS[:5], 3)
        rings.append(fit.outline[::2])
    times, rows, notes = _schedule(holes, data, extend=False)
    return _outlines(times, [rings[row] for row in rows]), notes


def _outlines(times: Array, rings: Sequence[Array]) -> Table:
    places = np.concatenate(rings)
    columns = {"t": np.repeat(times, [len(ring) for ring in rings]), "x": places.real, "y": places.imag}
    return {"shape": "outlines", "vertices": columns}


def _rigid(fit: Fit, data: Observations) -> tuple[Table, list[Finding]]:
    is_round = symmetry(fit.holes) is None
    settle(fit)
    if fit.free.any():
        _require_frames(fit.holes)
    layer, notes = measure_layer(fit, is_round), []
    oversize = layer.depth > OVERSIZE
    if oversize:
        doubt = (
            f"is a mask larger than the body, or hides a motion: the vectors put the wall {layer.depth:.1f} "
            "spacings inside its edge, so the loads include a sheath of fluid"
        )
        notes.append(_finding("warning", doubt, layer.depth))
    elif len(layer.marks.places):
        fit.marks = layer.marks
        fit.anneal([fit.blur / fit.spacing], STEPS)

    times, poses = np.array([hole.time for hole in fit.holes]), fit.poses
    spin_unknown = is_round and layer.slip > NO_SLIP
    has_frames = data.space.clock and len(times) >= FEWEST_SAMPLES
    if spin_unknown:
        notes.append(_finding("ok", "is round, and the vectors do not show whether it spins"))
    elif is_round and np.abs(layer.spins).mean() * np.abs(fit.ring).mean() > LEAST_SPIN * data.speed:
        spin = f"is round, and the vectors beside it show a spin of {layer.spins.mean():.3g} radians per unit time"
        if has_frames:
            poses.angles[:], fit.free[2] = _integrated(times, layer.spins), True
            fit.make_circle()
        notes.append(_finding("ok", spin) if has_frames else _finding("warning", f"{spin}, which is ignored"))

    moving = [name for name, free in zip(COORDINATES, fit.free, strict=True) if free]
    motion = f"moves in {' and '.join(moving)}" if moving else "rests"
    origin = poses.shifts.mean()
    found = (
        f"is a rigid body {_size(fit)} that {motion}. Its outline is good to about {fit.uncertainty:.2f} "
        f"spacings, and its pivot is at ({origin.real:.4g}, {origin.imag:.4g}){' on average' if fit.free[:2].any() else ''}"
    )
    notes.insert(0, _finding("ok", found, fit.uncertainty))
    columns = np.column_stack(poses.columns)
    if moving or (has_frames and (oversize or spin_unknown)):
        times, columns, gaps = _covering(fit.holes, columns, data)
        notes += gaps * bool(moving)
    if (oversize or spin_unknown) and has_frames:
        notes.append(
            _finding("ok", "has only its normal velocity imposed, since the fluid may slip along it")
        )
        ring = fit.outline[::2]
        return _outlines(times, [x + 1j * y + ring * np.exp(1j * angle) for x, y, angle in columns]), notes
    if oversize:
        notes.append(
            _finding("warning", 'has moving fluid on its edge; set training.wall_condition = "slip"')
        )
    return _polygon(fit, times, columns), notes


def _integrated(times: Array, rates: Array) -> Array:
    return np.append(0, np.cumsum(np.diff(times) * (rates[1:] + rates[:-1]) / 2))


def _polygon(fit: Fit, times: Array, columns: Array) -> Table:
    """The vertices have the body's mean orientation, from which the angle counts."""
    x, y, angle = columns.mean(axis=0)
    table = {
        "shape": "polygon",
        "vertices": as_pairs(fit.outline * np.exp(1j * angle)).tolist(),
        "centre": np.where(fit.free[:2], 0.0, (x, y)).tolist(),
    }
    motion = zip(COORDINATES, (columns - (0, 0, angle)).T, fit.free, strict=True)
    if fit.free.any():
        table["motion"] = {"t": times.tolist()} | {name: each.tolist() for name, each, free in motion if free}
    return table


def _require_frames(holes: Sequence[Hole]) -> None:
    if len(holes) < FEWEST_SAMPLES:
        raise _Unrecoverable(
            f"it moves, and shows in {len(holes)} frames where a motion needs {FEWEST_SAMPLES}"
        )


def _covering(
    holes: Sequence[Hole], columns: Array, data: Observations
) -> tuple[Array, Array, list[Finding]]:
    """Times and poses that cover the record. Beyond the first and the last hole the body keeps its speed."""
    known = np.array([hole.time for hole in holes])
    times, rows, notes = _schedule(holes, data, extend=True)
    poses = columns[rows]
    if data.space.period:
        poses[:, 2] = np.unwrap(poses[:, 2])
    else:
        rates = np.gradient(columns, known, axis=0)
        poses += rates[rows] * (times - known[rows])[:, None]
    return times, poses, notes


def _schedule(holes: Sequence[Hole], data: Observations, extend: bool) -> tuple[Array, Array, list[Finding]]:
    """Times that cover the record, the hole that stands for each, and a warning of frames without one."""
    _require_frames(holes)
    known, (first, last) = np.array([hole.time for hole in holes]), data.times[[0, -1]]
    rows, step = np.arange(len(known)), float(np.median(np.diff(known)))
    if period := data.space.period:
        cycles = np.arange(-1, (last - first) // period + 2)
        return (known + period * cycles[:, None]).ravel(), np.tile(rows, len(cycles)), []
    lacking = np.array([known[0] - first, last - known[-1]]) / step
    span = f"t = {known[0]:.6g} to {known[-1]:.6g}"
    # A body may come from beyond the view, where its place hardly matters.
    allowed = [LONGEST_GAP / 5 if hole.in_view else np.inf for hole in (holes[0], holes[-1])] if extend else 0
    if (lacking > np.add(allowed, 0.01 + data.sampling.pooled)).any():
        raise _Unrecoverable(f"its outline shows only from {span}; keep to those times with data.crop")
    before, after = np.ceil(lacking - 0.01).astype(int)
    earlier, later = (
        np.linspace(first, known[0], before + 1)[:-1],
        np.linspace(known[-1], last, after + 1)[1:],
    )
    notes = []
    if not data.sampling.pooled and (missing := len(data.times) - len(known)):
        guess = (
            f"is missing or incomplete in {missing} of {len(data.times)} frames, where its motion is inferred"
        )
        notes.append(_finding("warning" if missing > len(known) / 10 or before or after else "ok", guess))
    return np.r_[earlier, known, later], np.pad(rows, (before, after), mode="edge"), notes
