"""What every reader returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ...arrays import Array
from ..labels import split_label
from .dialects import Dialect


@dataclass(frozen=True, eq=False)
class Table:
    """Flat float64 columns by role (t, x, u, mask...), as the file has them, with their stated units."""

    columns: dict[str, Array]
    units: dict[str, str | None]
    dialect: Dialect
    header: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)  # by role, as the file spells them
    epoch: str = ""  # the date that t counts from, if the file states one

    @classmethod
    def of(
        cls, columns: dict[str, Array], labels: Mapping[str, str], dialect: Dialect, header: str = ""
    ) -> Self:
        """Takes units from the labels, else from the header, which may also hold the time."""
        stated = dialect.units(header)
        units = {role: split_label(labels.get(role, ""))[1] or stated.get(role) for role in columns}
        if "t" not in columns and (time := dialect.time(header)) is not None:
            columns, units["t"] = columns | {"t": np.full(len(columns["x"]), time)}, "s"
        if (units.get("t") or "").lower() in ("frame", "frames"):
            columns = {"frame" if role == "t" else role: values for role, values in columns.items()}
            labels = {**labels, "frame": labels.get("t", "")}
            del units["t"]
        return cls(columns, units, dialect, header, labels)
