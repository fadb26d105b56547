"""Data in memory: an xarray Dataset, a pandas DataFrame or a dict of arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...errors import InputError
from ..settings import DataSettings
from .arrays import Variable, stated_unit
from .containers import tabulate_dataset
from .dialects import Dialect
from .table import Table


def tables_of(data: Any, settings: DataSettings, needed: Sequence[str]) -> list[Table]:
    """The data gives the tables that a file of the same arrays would. They may share memory with it."""
    import pandas as pd
    import xarray as xr

    arrays: Mapping[Any, Any]
    if isinstance(data, xr.Dataset):
        # One that was opened without decoding still holds its fill values and packed numbers.
        kind, arrays = "Dataset", xr.decode_cf(data, decode_times=False, decode_timedelta=False).variables
    elif isinstance(data, pd.DataFrame):
        kind, arrays = "DataFrame", _columns(data)
    elif isinstance(data, Mapping):
        kind, arrays = "arrays", data
    else:
        raise InputError(
            f"a {type(data).__name__} does not name its columns; give an xarray Dataset, a pandas DataFrame "
            "or a dict of arrays"
        )
    variables = {str(name): _variable(name, array) for name, array in arrays.items()}
    return [tabulate_dataset(variables, getattr(data, "attrs", {}), settings, needed, Dialect(kind))]


def _columns(frame: Any) -> dict[Any, Any]:
    """An index counts among the columns if it has a name or holds times."""
    if frame.columns.has_duplicates:
        raise InputError(f"two columns are named '{frame.columns[frame.columns.duplicated()][0]}'")
    index = {name: frame.index.get_level_values(name) for name in frame.index.names if name is not None}
    if not index and frame.index.dtype.kind in "mM":
        index = {"t": frame.index}
    return {name: column.values for name, column in (index | dict(frame.items())).items()}


def _variable(name: Any, array: Any) -> Variable:
    """Units come from an xarray's attributes or from a Pint quantity."""
    if hasattr(array, "dims"):  # it may be on disk still, and is loaded only if it is used
        return Variable(array.shape, array.to_numpy, stated_unit(array.attrs), tuple(map(str, array.dims)))
    if hasattr(array, "magnitude"):
        return replace(Variable.of(array.magnitude), unit=f"{array.units:~C}")
    try:
        return Variable.of(np.asanyarray(array))
    except ValueError:
        raise InputError(f"the rows of '{name}' differ in length") from None
