"""Mends a mesh of triangles: its faces are made to agree on the outside, and small holes are closed."""

import numpy as np

from ..arrays import Array
from .space import norm
from .vectors import vector_areas

LARGEST_HOLES = 0.02  # of the area; anything more that is missing is not mended


def _components(pairs: Array, count: int) -> Array:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    return connected_components(coo_array((np.ones(len(pairs)), tuple(pairs.T)), (count, count)), False)[1]


def _edges(faces: Array) -> tuple[Array, Array]:
    """The directed edges, three for each face, and for each a number that it shares with its reverse."""
    edges = np.stack([faces, np.roll(faces, -1, axis=1)], axis=-1).reshape(-1, 2).astype(np.int64)
    return edges, np.unique(edges.min(axis=1) * (faces.max() + 1) + edges.max(axis=1), return_inverse=True)[1]


def open_edges(faces: Array) -> Array:
    edges, numbers = _edges(faces)
    return edges[np.bincount(numbers)[numbers] == 1]


def wound_alike(faces: Array) -> tuple[Array, Array]:
    """The faces, turned so that neighbours agree on the outside; and the part that each belongs to."""
    (edges, numbers), count = _edges(faces), len(faces)
    shared = np.flatnonzero(np.bincount(numbers)[numbers] == 2)
    first, second = shared[np.argsort(numbers[shared], kind="stable")].reshape(-1, 2).T
    # Each face has two nodes, one for each way round. Neighbours agree if they cross their edge oppositely.
    links = np.column_stack([first // 3, second // 3 + count * (edges[first, 0] == edges[second, 0])])
    kept, turned = _components(np.vstack([links, (links + count) % (2 * count)]), 2 * count).reshape(2, -1)
    if (kept == turned).any():
        raise ValueError("the mesh has no inside and outside: its faces cannot be made to agree")
    return np.where((turned < kept)[:, None], faces[:, ::-1], faces), np.minimum(kept, turned)


def mended(vertices: Array, faces: Array) -> tuple[Array, Array, list[str]]:
    """A closed mesh whose normals point outwards, and what had to be done to get it."""
    given, faces = faces, wound_alike(faces)[0]
    notes, area = [], norm(vector_areas(vertices[faces])).sum()
    if len(rim := open_edges(faces)):
        _, holes = np.unique(_components(rim, len(vertices))[rim[:, 0]], return_inverse=True)
        middles = np.column_stack([np.bincount(holes, column) for column in vertices[rim[:, 0]].T])
        lids = np.column_stack([rim[:, ::-1], len(vertices) + holes])
        vertices = np.vstack([vertices, middles / np.bincount(holes)[:, None]])
        if (missing := norm(vector_areas(vertices[lids])).sum() / area) > LARGEST_HOLES:
            remedy = "close it, or declare it as a [[wall]]"
            raise ValueError(f"the mesh is open: its holes have {missing:.0%} of its own area; {remedy}")
        faces = np.vstack([faces, lids])
        notes.append(f"{holes.max() + 1:,} small holes were closed")
    faces, parts = wound_alike(faces)
    triangles = vertices[faces] - vertices.mean(axis=0)
    volumes = np.bincount(parts, np.sum(triangles[:, 0] * vector_areas(triangles), axis=1) / 3)
    faces = np.where((volumes[parts] < 0)[:, None], faces[:, ::-1], faces)
    is_flat = np.abs(volumes).sum() < 1e-6 * area**1.5
    if is_flat or norm(vector_areas(vertices[faces]).sum(axis=0)) > 1e-3 * area:
        raise ValueError("the mesh encloses no volume; give it a thickness, or declare it as a [[wall]]")
    if turned := int((faces[: len(given)] != given).any(axis=1).sum()):
        notes.append(f"{turned:,} of its {len(given):,} faces were inside out, and were turned")
    return vertices, faces, notes
