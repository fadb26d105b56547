"""The stresses on the walls as a table of panels, and in space also on the walls' own meshes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..arrays import Array
from ..data.stencils import search_tree
from ..geometry import Wall
from ..geometry.vectors import quarter_turn, vector_areas
from ..physics.loads import Stresses
from ..training.task import SurfaceMesh
from .flow import Flow

NEAREST_PANELS = 4


def surface_table(flow: Flow, stresses: Stresses, number: int, seen: Array, supported: Array) -> pd.DataFrame:
    """The rows are the panels in view, at each frame. In a plane, shear is positive in the direction of s."""
    places, normals, areas, _ = stresses.surface

    def by_axis(prefix: str, vectors: Array) -> dict[str, Array]:
        return {prefix + axis: vectors[..., index] for index, axis in enumerate(flow.space.axes)}

    values = {"p": stresses.pressure, "cp": stresses.pressure / flow.dynamic_pressure}
    if stresses.wall.dimensions == 2:
        onward = np.sign(np.sum(np.diff(places[0], axis=0) * quarter_turn(normals[0, 1:])))
        where = {"s": stresses.surface.arcs} | by_axis("", places)
        values["shear"] = onward * np.sum(stresses.shear * quarter_turn(normals), axis=-1)
    else:
        where = by_axis("", places)
        values |= by_axis("shear_", stresses.shear) | by_axis("normal_", normals) | {"area": areas}
    columns = {"t": stresses.times[:, None] + 0 * areas, "body": np.full(areas.shape, number)} | where
    columns |= {name: column.astype(np.float32) for name, column in values.items()}
    columns["supported"] = supported.astype(int)
    rows = seen & flow.region.contains(places, 2 * flow.observations.spacing)
    rows &= np.isin(stresses.times, flow.frame_times)[:, None]
    return pd.DataFrame({name: column[rows] for name, column in columns.items()})


def on_mesh(wall: Wall, panels: pd.DataFrame, t: float) -> SurfaceMesh:
    """The wall's own triangles. Each corner has the stresses of the panels near it, or NaN out of view."""
    (vertices, faces), names = wall.mesh(t), ["p", "cp", "shear_x", "shear_y", "shear_z"]
    values = np.full((len(vertices), len(names)), np.nan, np.float32)
    if len(panels) >= NEAREST_PANELS:
        gaps, rows = search_tree(panels[["x", "y", "z"]].to_numpy()).query(vertices, NEAREST_PANELS)
        normals = np.zeros_like(vertices)
        np.add.at(normals, faces, vector_areas(vertices[faces])[:, None])
        # A panel on the far side of a thin body must not count.
        theirs = panels[["normal_x", "normal_y", "normal_z"]].to_numpy()[rows]
        weights = ((np.einsum("ni,nki->nk", normals, theirs) > 0) + 1e-6) / (gaps + 1e-9 * wall.length) ** 2
        near = gaps[:, 0] < 3 * np.sqrt(panels["area"].max())
        shares = weights / weights.sum(axis=1)[:, None]
        values[near] = np.einsum("nk,nkj->nj", shares, panels[names].to_numpy()[rows])[near]
    return SurfaceMesh(vertices, faces, {"p": values[:, 0], "cp": values[:, 1], "shear": values[:, 2:]})


def surface_mesh(walls: Sequence[Wall], surface: pd.DataFrame, t: float) -> SurfaceMesh:
    """All the walls at one frame, as one mesh."""
    frame = surface[surface["t"] == t]
    meshes = [on_mesh(wall, frame[frame["body"] == number], t) for number, wall in enumerate(walls, start=1)]
    counts = [len(mesh.vertices) for mesh in meshes]
    faces = [mesh.faces + first for mesh, first in zip(meshes, np.cumsum([0, *counts]), strict=False)]
    fields = {name: np.concatenate([mesh.fields[name] for mesh in meshes]) for name in meshes[0].fields}
    fields["body"] = np.repeat(np.arange(1, len(walls) + 1, dtype=np.int32), counts)
    return SurfaceMesh(np.vstack([mesh.vertices for mesh in meshes]), np.vstack(faces), fields)
