"""How a wall is stated in a table of settings: the files that it names, and the arrays that a run keeps."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import (
    AfterValidator,
    GetPydanticSchema,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    WrapSerializer,
    model_serializer,
)

from ..arrays import Array
from ..schema import Settings


class Attachment:
    """Named arrays that are too long for a `config.toml`. Equal contents make equal attachments."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.arrays = dict(arrays)
        content = b"".join(name.encode() + values.tobytes() for name, values in self.arrays.items())
        self.name = f"wall-{hashlib.sha256(content).hexdigest()[:12]}"

    def __hash__(self) -> int:
        return hash(self.name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Attachment) and self.name == other.name


class Triangles(Attachment):
    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.vertices = np.asarray(arrays["vertices"], float)
        self.faces = np.asarray(arrays["faces"], np.int64)
        super().__init__({"vertices": self.vertices, "faces": self.faces})


class WallTable(Settings):
    """If the key `vertices` holds an attachment, the stored table names that attachment's file instead."""

    source: str | None = None  # the name of the user's file, for messages
    converted_from: str | None = None  # the unit of a file that was read into SI

    @property
    def attachment(self) -> Attachment | None:
        vertices = getattr(self, "vertices", None)
        return vertices if isinstance(vertices, Attachment) else None

    @model_serializer(mode="wrap")
    def _stored(self, serialise: SerializerFunctionWrapHandler, info: SerializationInfo) -> Any:
        if not (self.attachment and info.mode_is_json()):
            return serialise(self)
        return serialise(self.model_copy(update={"vertices": None})) | {"file": f"{self.attachment.name}.npz"}


def with_files_read(table: Any, info: ValidationInfo) -> Any:
    """The table with the contents of the files that it names, so that a run never needs them again."""
    # This is the one import against the layers: users may name files wherever they state a wall.
    from ..data.reading import read_motion, read_vertices
    from ..data.reading.walls import holds_mesh, read_mesh, read_outlines

    if not isinstance(table, dict):
        return getattr(table, "table", table)
    table, folder, unit = dict(table), Path((info.context or {}).get("folder", ".")), None
    if isinstance(table.get("file"), str | Path):
        path, shape = folder / Path(table.pop("file")).expanduser(), table.get("shape")
        if shape not in (None, "polygon", "outlines", "mesh") or table.get("vertices") is not None:
            raise ValueError("'file' goes with the shapes polygon, outlines and mesh, in place of 'vertices'")
        if shape == "outlines":
            table["vertices"], unit = read_outlines(path, table.pop("number", None))
        elif shape == "mesh" or (shape is None and holds_mesh(path)):
            table["vertices"] = Triangles(read_mesh(path))
        else:
            table["vertices"], unit = read_vertices(path)
        table.setdefault("source", path.name)
    if unit and table.get("chord") is None:  # a chord sets the size, whatever the unit
        table["converted_from"] = unit
    if isinstance(table.get("motion"), str | Path):
        table["motion"], unit = read_motion(folder / Path(table["motion"]).expanduser())
        if unit:
            table["converted_from"] = unit
    return table


def stated_as(table: Any) -> GetPydanticSchema:
    """Lets a setting be written and stored as a `table`, and be used as the wall that it describes."""
    made = AfterValidator(lambda stated: stated.wall())
    stored = WrapSerializer(lambda wall, serialise: serialise(getattr(wall, "table", wall)))
    return GetPydanticSchema(lambda _, schema: schema.generate_schema(Annotated[table, made, stored]))
