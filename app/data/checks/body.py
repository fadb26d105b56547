"""Whether a wall sits where the data says: flow must go along it, and reach up to it.

Shadows and masks leave vectors missing, and an unmasked interior holds zeros, noise or a smooth fill.
None of those is held against the body.
"""

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ...geometry import Wall
from ...geometry.space import in_box, norm, places_of, times_of
from ..findings import LEVELS, Finding, Level, grade
from ..observations import Observations
from ..stencils import nearest, search_tree

FRAMES, SAMPLE = 12, 100_000
SURROUNDINGS = 0.5  # body lengths from the wall
FEWEST_VECTORS = 12
# Each pair is where a warning and a refusal begin.
LEAK = (0.15, 0.3)  # of the surrounding speed; a wall set down at random in a stream is crossed by 0.7
THROUGH = (0.1, 0.35)  # of the body's area
BEYOND_MASK = (0.02, 1.0)  # never refused: a mask may be drawn smaller than the body
FULL_SPEED = 0.7  # of the surrounding speed, relative to the body
BAND = 6  # spacings on either side of an open wall


def check_body(observations: Observations, body: Wall, number: int, outliers: Array) -> Finding:
    title = f"{'Body' if body.closed else 'Wall'} {number}" + (f" ({body.source})" if body.source else "")

    def verdict(level: Level, statement: str, value: float | None = None) -> Finding:
        units = "all in the data's units (SI if the files state units)"
        advice = "" if level == "ok" else f"; check its {body.remedy}, {units}"
        return Finding("body", level, f"{title} {statement}{advice}.", value)

    try:
        body.check(observations.times[0], observations.times[-1], observations.provenance.si_units)
    except InputError as error:
        return Finding("motion", "refused", f"{title}: {error}.")
    if missed := body.missed_frames(observations.times[0], observations.times[-1]):
        return Finding("body", "refused", f"{title} misses frames: {missed}.")
    sampling, spacing, length = observations.sampling, observations.spacing, body.length
    groups = [(group.start or 0) + np.flatnonzero(~outliers[group]) for group in sampling.some_groups(FRAMES)]
    if not body.closed:
        return verdict(*_open_wall(body, _sample(observations, groups), spacing))
    if length < spacing and not sampling.pooled:
        return verdict("refused", f"is {length:.3g} long, less than the {spacing:.3g} between vectors")
    frames = observations.select(groups[0]) if sampling.pooled else observations
    times = frames.times[frames.spread_frames(FRAMES)]
    outlines = body.extremes(times)
    reach = norm(outlines - body.pivot(times)[:, None]).max()
    close, least = [], np.inf
    for rows in groups:  # one at a time, since a few frames may be much of the record
        points = observations.points.take(rows, axis=0)
        from_pivot = norm(places_of(points) - body.pivot(times_of(points)))
        close.append(rows[from_pivot < reach + 1.5 * length])
        least = from_pivot.min(initial=least)
    near = _sample(observations, close)
    distance = body.signed_distance(times_of(near.points), near.places)
    if len(near) and np.mean(distance < 0) * sum(map(len, close)) > 0.9 * sum(map(len, groups)):
        return verdict("refused", "covers nearly all of the data")
    gap = float(np.sort(distance)[len(distance) // 2000] if len(distance) else least - reach)
    centre = (outlines.min(axis=1) + outlines.max(axis=1)) / 2
    in_view = in_box(centre, *places_of(observations.bounds)).any()
    if gap > (0.3 * length + spacing if in_view else length):
        return verdict("refused", f"has no vector within {gap / length:.2g} of its lengths", gap / length)

    leak, through, beyond = _flow_through(body, near, distance, spacing)
    evidence = [
        (grade(leak, *LEAK), f"has flow crossing its wall at {leak:.0%} of the surrounding speed", leak),
        (grade(through, *THROUGH), f"has flow at full speed through {through:.0%} of its area", through),
        (grade(beyond, *BEYOND_MASK), f"has {beyond:.0%} of its area outside the data's mask", beyond),
    ]
    level, statement, value = max(evidence, key=lambda piece: LEVELS.index(piece[0]))
    if level != "ok":
        return verdict(level, statement, value)
    if gap > max(spacing, 0.04 * length):
        where = f"has no vector within {gap / length:.2g} of its lengths"
        return verdict("warning", f"{where}, so its loads are extrapolated", gap / length)
    if np.isnan(leak):
        return verdict("untested", "has too few vectors beside its wall to test its position")
    return verdict("ok", f"fits the data: {leak:.0%} of the surrounding speed crosses its wall", leak)


def _sample(observations: Observations, groups: list[Array]) -> Observations:
    rows = np.concatenate(groups)
    return observations.select(np.random.default_rng(0).choice(rows, min(len(rows), SAMPLE), replace=False))


def _open_wall(wall: Wall, sample: Observations, spacing: float) -> tuple[Level, str, float]:
    distance = wall.signed_distance(times_of(sample.points), sample.places)
    gap, side = np.abs(distance).min(), np.ptp(sample.places, axis=0).min()
    if gap > side / 4 + spacing:
        return "refused" if gap > side else "warning", f"lies {gap:.3g} from the nearest vector", gap / side
    in_front = (distance >= 0) & (distance < gap + BAND * spacing)
    behind = sample.select((distance < -spacing) & (distance > -(BAND + 1) * spacing))
    speed = max(np.median(norm(sample.velocity[in_front])) if in_front.any() else 0, sample.speed / 4)
    if len(behind) >= FEWEST_VECTORS:
        flowing = (norm(behind.velocity) > FULL_SPEED * speed) & (_roughness(behind, sample) < 0.2 * speed)
        through = min(flowing.sum() / max(in_front.sum(), 1), 1.0)
        if (level := grade(through, *THROUGH)) != "ok":
            return level, f"cuts through the flow, which goes on behind {through:.0%} of it", through
    beside = sample.select(in_front & (distance < gap + spacing))
    step = 1e-2 * spacing
    t, places = times_of(beside.points), beside.places
    ahead = places + step * beside.velocity / sample.speed
    change = wall.signed_distance(t, ahead) - wall.signed_distance(t, places)
    leak = float(np.median(np.abs(change)) / step) if len(beside) else 0.0
    if (level := grade(leak, *LEAK)) != "ok":
        return level, f"cuts through the flow, which crosses it at {leak:.0%} of the typical speed", leak
    return "ok", f"fits the data: {leak:.0%} of the typical speed crosses it", leak


def _flow_through(
    body: Wall, near: Observations, distance: Array, spacing: float
) -> tuple[float, float, float]:
    """Gives the speed across the wall, which is NaN if too few vectors lie beside it, and two shares.

    The first share of the body's area holds undisturbed flow. The second holds vectors in a masked body.
    """
    length, surface = body.length, body.surface(near.points[:1, 0].sum())
    perimeter = surface.areas.sum()
    area = surface.areas @ np.sum(surface.places * surface.normals, axis=1) / body.dimensions
    t, xy = times_of(near.points), near.places
    relative = near.velocity - body.velocity(t, xy)
    slip = norm(relative)
    measured = near.velocity.any(axis=1)
    band = SURROUNDINGS * length
    around = measured & (distance > 0) & (distance < band)
    if around.sum() < FEWEST_VECTORS or not (speed := np.median(slip[around])):
        return np.nan, 0.0, 0.0

    leak = np.nan
    beside = around & (distance < min(spacing, 0.06 * length))
    if beside.sum() >= FEWEST_VECTORS:
        step = 1e-3 * length
        ahead = body.signed_distance(t[beside], xy[beside] + step * relative[beside] / speed)
        leak = float(np.median(np.abs(ahead - distance[beside])) / step)

    # An interrogation window that overlaps the wall still sees the flow, so look a little deeper.
    deep = measured & (distance < -min(spacing / 2, area / length ** (body.dimensions - 1) / 8))
    if deep.sum() < FEWEST_VECTORS:
        return leak, 0.0, 0.0
    inside = near.select(deep)
    moving = norm(inside.velocity) > 0.25 * np.median(norm(near.velocity[around]))
    undisturbed = moving & (slip[deep] > FULL_SPEED * speed) & (_roughness(inside, near) < 0.4 * speed)
    axes = body.dimensions
    radius = (perimeter / (2 * np.pi * (axes - 1))) ** (1 / (axes - 1))  # of a round body with as much wall
    capacity = around.sum() * area / (perimeter * radius / axes * ((1 + band / radius) ** axes - 1))
    masked = (measured & (distance < 0)).sum() < 0.7 * capacity
    beyond_mask = (measured & (distance < -spacing / 2)).sum() if masked else 0
    return leak, min(float(undisturbed.sum() / capacity), 1.0), min(float(beyond_mask / capacity), 1.0)


def _roughness(inside: Observations, near: Observations) -> Array:
    """How much each vector differs from its neighbours: little in a flow, much in noise."""
    positions = near.sampling.positions(inside.points)
    if not near.sampling.pooled:  # neighbours come from the same frame only
        frames = np.searchsorted(inside.times, times_of(inside.points))
        positions = np.column_stack([positions, frames * np.ptp(near.places, axis=0).sum()])
    _, neighbours = nearest(search_tree(positions), positions, 3, skip=1)
    return np.linalg.norm(inside.velocity[neighbours] - inside.velocity[:, None], axis=2).mean(axis=1)
