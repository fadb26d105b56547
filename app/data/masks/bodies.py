"""Turns the holes that behave like solids into `[[body]]` tables, and says what was found."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import shapely

from ...geometry import Wall
from ...geometry.motions import FEWEST_SAMPLES
from ...geometry.space import norm
from ...geometry.vectors import as_pairs
from ..findings import Finding, Level
from ..observations import Observations
from . import tables
from .fitting import BLURS, Fit, Poses
from .holes import FEWEST_CELLS, Hole, follow, frames_of, holes_at, near, typical, whole_record
from .layer import NO_SLIP, Layer, measure_layer
from .rigid import STEPS, deformation, refine, register, symmetry
from .solidity import DOUBTFUL, judge, runs_of
from .tables import BRIDGED, POSE, Table, Unrecoverable

LASTING = 0.5  # the share of the frames that must show a hole, unless it comes or goes at the view's border
SAME_AREA = 1.5  # a hole whose area is off by this factor is incomplete, or has merged with another
RIGID = 0.6  # spacings by which a rigid body's edge may stray from its outline, if no vectors drop out
MOST_HIDDEN = 1 / 3  # of an outline
LEAST_SPIN = 0.1  # of the flow's typical speed, at the rim


def find_bodies(observations: Observations, declared: Sequence[Wall]) -> tuple[list[Table], list[Finding]]:
    """Gives a `[[body]]` table for each solid that shows as a hole, largest first, and what was found.

    Holes that touch a `declared` wall are passed over.
    """
    if len(observations.space.axes) != 2:
        return [], [_finding("refused", 'shape = "mask" needs planar data; state the shape of a 3-D body.')]
    bodies, findings, others = [], [], []
    judged = [
        judge(track, runs_of(len(track), observations), observations.speed)
        for track in _lasting_holes(observations, declared)
    ]
    patches = [typical(each.holes).polygon for each in judged if each.nature == "crossed"]
    for solidity in judged:
        subject = f"The hole {solidity.holes[0].whereabouts}"
        if not solidity.is_body:
            others.append(f"{subject} {solidity.verdict}.")
            continue
        try:
            table, notes = _body(solidity.holes, shapely.GeometryCollection(patches), observations)
        except Unrecoverable as cause:
            findings.append(_finding("refused", f"{subject} behaves like a solid, but {cause}."))
            continue
        if solidity.worst > DOUBTFUL:
            doubt = f"has fluid passing through a part of it at {solidity.worst:.0%} of the surrounding speed"
            advice = "so its outline may include a shadow or dropouts; check it in the plot"
            notes.append(_finding("warning", f"{doubt}, {advice}", solidity.worst))
        bodies.append(table)
        findings += [replace(note, message=f"{subject} {note.message}.") for note in notes]
    if not findings:
        none = f"Apart from declared walls, the vectors have no lasting hole of {FEWEST_CELLS} nodes or more."
        return [], [_finding("refused", " ".join(['shape = "mask" finds no body.', *(others or [none])]))]
    return bodies, findings + [_finding("warning", f"{other} It is treated as fluid.") for other in others]


def _finding(level: Level, message: str, value: float | None = None) -> Finding:
    return Finding("mask", level, message, value)


def _lasting_holes(data: Observations, walls: Sequence[Wall]) -> list[list[Hole]]:
    frames = frames_of(data)
    tracks = [
        track
        for track in follow((holes_at(data, frame, walls) for frame in frames), data.speed)
        if len(track) > LASTING * len(frames)
        or (len(track) >= 2 * FEWEST_SAMPLES and not (track[0].in_view and track[-1].in_view))
    ]
    if not tracks and data.sampling.pooled:  # a body at rest shows in all the particles together
        return follow([holes_at(data, whole_record(data), walls)], data.speed)
    return tracks


def _body(track: list[Hole], patches: Any, data: Observations) -> tuple[Table, list[Finding]]:
    """The table of one solid, and findings whose messages continue a sentence about it."""
    track = [hole for hole in (each.without(patches) for each in track) if hole.seen.any()]
    if not any(hole.in_view for hole in track):
        raise Unrecoverable(
            "a shadow or dropouts hide a part of it in every frame; state its shape and motion"
        )
    area = typical([hole for hole in track if hole.in_view]).polygon.area
    holes = [h for h in track if 1 / (SAME_AREA if h.in_view else 4) < h.polygon.area / area < SAME_AREA]
    notes = []
    if hidden := float(np.median([hole.shadowed * np.mean(~hole.seen) for hole in holes])):
        if hidden > MOST_HIDDEN:
            raise Unrecoverable("a shadow hides one whole side of it; state its shape and motion")
        guess = f"casts a shadow that hides {hidden:.0%} of its outline, which is continued from the lit part"
        notes.append(_finding("warning", f"{guess}; check it in the plot", hidden))
    fit = register(holes)
    if (strays := deformation(fit)) > RIGID + holes[0].dropouts:
        holes = [hole for hole in holes if hole.in_view]
        table, found = _deforming(holes, strays, data)
    else:
        table, found = _rigid(fit, data)
    frames = len(frames_of(data))
    if (missing := frames - len(holes)) and not data.sampling.pooled:
        guess = f"is missing or incomplete in {missing} of {frames} frames, where its place is inferred"
        notes.append(_finding("warning" if missing > frames / 10 else "ok", guess, missing / frames))
    return table, found + notes


def _size(fit: Fit) -> str:
    corners = shapely.get_coordinates(shapely.oriented_envelope(shapely.Polygon(as_pairs(fit.outline))))
    shorter, longer = sorted(norm(np.diff(corners[:3], axis=0)))
    return f"{longer:.3g} by {shorter:.3g}"


def _deforming(holes: list[Hole], strays: float, data: Observations) -> tuple[Table, list[Finding]]:
    rings, errors = [], []
    for hole in holes:
        fit = Fit([hole], Poses(np.zeros(1, complex), np.zeros(1)))
        fit.anneal(BLURS[:5], 3)
        rings.append(fit.outline)
        errors.append(fit.uncertainty)
    tables.require_frames(len(holes))
    known = tables.repeated(np.array([hole.time for hole in holes]), tables.matched(rings), data)
    found = (
        f"is a deforming body, about {_size(fit)}: its edge strays {strays:.1f} spacings from a rigid one. "
        f"Each frame gives its outline to about {np.median(errors):.2f} spacings, and only the wall's normal "
        "velocity is imposed"
    )
    table = tables.outlines(*tables.covering(*known, data, np.array([1, BRIDGED, 1])))
    return table, [_finding("ok", found, float(np.median(errors)))]


def _rigid(fit: Fit, data: Observations) -> tuple[Table, list[Finding]]:
    holes, is_round = fit.holes, symmetry(fit.holes) is None
    refine(fit)
    if fit.free.any():
        tables.require_frames(len(holes))
    layer = measure_layer(fit, is_round)
    # Where a moving edge is sharp, the nodes alone place it more closely than the vectors can.
    if not (fit.free.any() and fit.is_sharp):
        for _ in range(2):
            fit.marks = layer.marks
            fit.anneal([fit.blur / fit.spacing], STEPS)
            layer = measure_layer(fit, is_round)
    can_move = data.space.clock and len(holes) >= FEWEST_SAMPLES
    notes = _spin(fit, layer, can_move, data.speed) if is_round else []
    slips = can_move and (layer.is_oversize or (is_round and layer.slip > NO_SLIP))
    if layer.is_oversize:
        doubt = (
            f"is a mask larger than the body, or one that hides a motion: the vectors put the wall about "
            f"{layer.depth:.1f} spacings inside its edge, so the loads include a sheath of fluid"
        )
        remedy = "" if slips else '; set training.wall_condition = "slip"'
        notes.append(_finding("warning", doubt + remedy, layer.depth))

    times, poses = np.array([hole.time for hole in holes]), np.column_stack(fit.poses.columns)
    if fit.free.any() or slips:
        times, poses = tables.repeated(times, poses, data)
        poses[:, 2] = tables.continued(poses[:, 2], fit.poses.angles)
        # A body may come from beyond the view, where its place hardly matters.
        first, last = (BRIDGED if fit.free.any() and holes[end].in_view else np.inf for end in (0, -1))
        times, poses = tables.covering(times, poses, data, np.array([first, np.inf, last]))
    moving = [name for name, free in zip(POSE, fit.free, strict=True) if free]
    motion = f"moves in {' and '.join(moving)}" if moving else "rests"
    found = f"is a rigid body, {_size(fit)}, that {motion}. "
    found += f"Its outline is good to about {fit.uncertainty:.2f} spacings"
    if slips:
        found += ", and only the wall's normal velocity is imposed"
        ring = tables.matched([fit.outline])
        table = tables.outlines(times, poses[:, :1] + 1j * poses[:, 1:2] + ring * np.exp(1j * poses[:, 2:]))
    else:
        point = "its centroid" if fit.free.all() or not fit.free[2] else "its pivot"
        where = near(complex(*poses[0, :2]), fit.spacing)
        found += f", and moments are taken about {point}, {'at first ' if moving else ''}{where}"
        table = tables.polygon(fit.outline, times, poses, fit.free)
    return table, [_finding("ok", found, fit.uncertainty), *notes]


def _spin(fit: Fit, layer: Layer, can_move: bool, speed: float) -> list[Finding]:
    """A round hole does not show its spin, so the vectors on its rim give the angle, if they can."""
    from scipy.integrate import cumulative_trapezoid

    if layer.slip > NO_SLIP:
        return [_finding("ok", "is round, and the vectors do not show whether it spins")]
    if np.abs(layer.spins).mean() * np.abs(fit.ring).mean() < LEAST_SPIN * speed:
        return [_finding("ok", "is round, and the vectors on its rim show no spin")]
    spin = f"is round, and the vectors on its rim show a spin, of {layer.spins.mean():.3g} rad per unit time"
    if not can_move:
        return [_finding("warning", f'{spin}, which needs more frames; set training.wall_condition = "slip"')]
    fit.make_circle()
    fit.poses.angles[:] = cumulative_trapezoid(layer.spins, [hole.time for hole in fit.holes], initial=0)
    fit.free[2] = True
    return [_finding("ok", f"{spin} on average")]
