"""Settles what only the vectors can tell of the walls: sides, times of outlines, and bodies in holes."""

from typing import Any

from ..data import Observations
from ..data.findings import Finding
from ..geometry.bodies import Mask
from ..geometry.outlines import Outlines
from .settings import FlowSettings


def placed_walls(observations: Observations, settings: FlowSettings) -> tuple[FlowSettings, list[Finding]]:
    settings = settings.changed(data={"dimensions": len(observations.space.axes)})
    if settings.wall:
        middle = observations.times[len(observations.times) // 2]
        some = observations.select(observations.sampling.around(middle, 5000)).sample(100_000)
        walls = [wall.facing(some.places, some.velocity, observations.spacing) for wall in settings.wall]
        settings = settings.changed(wall=walls)

    def on_the_clock(body: Any) -> Any:
        table, times = getattr(body, "table", body), observations.times
        return table.matched(times, observations.space.period) if isinstance(table, Outlines) else body

    masks = [index for index, body in enumerate(settings.body) if isinstance(body, Mask)]
    stated = [on_the_clock(body) for body in settings.body if not isinstance(body, Mask)]
    settings = settings.changed(body=stated)
    findings = [
        Finding("mesh", "warning", f"{wall.source}: {note}.")
        for wall in settings.walls
        for note in wall.notes
    ]
    # While reading still lacks a scale, a hole's motion cannot be compared with the flow.
    if masks and all(finding.level != "refused" for finding in observations.provenance.findings):
        from ..data.masks import find_bodies

        tables, found = find_bodies(observations, settings.walls)
        bodies = map(on_the_clock, settings.changed(body=tables).body)
        settings = settings.changed(body=[*settings.body[: masks[0]], *bodies, *settings.body[masks[0] :]])
        findings += found
    return settings, findings
