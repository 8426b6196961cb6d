"""netCDF files with a JSON header, written whole or not at all. Nothing in them is pickled."""

import json
import sys
from collections.abc import Mapping
from contextlib import nullcontext
from enum import StrEnum
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_dl._version import __version__
from bayes_dl.data.text import atomic_path
from bayes_dl.errors import InputError

# A change to what is stored needs a new number here, a step in migrations.py, and new files for the tests.
FORMAT = 3
ATTRIBUTE = "bayes_dl"

type Header = dict[str, Any]


class Kind(StrEnum):
    """What a file holds."""

    FIT = "fit"
    MIXTURE = "mixture"
    REFERENCE = "reference"
    TRIALS = "trials"


def write_file(kind: Kind, tree: xr.DataTree, header: Mapping[str, Any], path: str | PathLike[str]) -> None:
    """Write the tree, with the header as one attribute, since netCDF's attributes hold few types."""
    tree.attrs[ATTRIBUTE] = json.dumps({"format": FORMAT, "kind": kind, **header})
    # Checksums turn silent damage to the numbers into an error.
    encoding = {
        node.path: {name: {"fletcher32": True} for name, value in node.data_vars.items() if value.size}
        for node in tree.subtree
    }
    # Made in memory, because HDF5 crashes the process when a write fails, as on a full disk.
    # Copied, because xarray's view can crash it too, if a traceback keeps the view until Python exits.
    # While a Dask client is open, xarray would ask its cluster for a lock on that memory, and fail.
    dask = sys.modules.get("dask")
    with dask.config.set(scheduler="synchronous") if dask else nullcontext():
        content = bytes(tree.to_netcdf(engine="h5netcdf", encoding=encoding))
    try:
        with atomic_path(path) as temporary:
            temporary.write_bytes(content)
    except (FileNotFoundError, PermissionError, NotADirectoryError, IsADirectoryError):
        raise InputError(
            f"Cannot write {path}. Check that its folder exists and can be written to."
        ) from None


def open_file(path: str | PathLike[str]) -> tuple[xr.DataTree, Header]:
    """Read a file's tree and header into memory, in whichever format they were written."""
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}.")
    # Given a name, HDF5 would lock the file, which many network drives refuse. Given an open file, it does
    # not. No lock is needed, since our files are replaced whole and never changed in place.
    try:
        with Path(path).open("rb") as file:
            tree = xr.load_datatree(file, engine="h5netcdf")
    except PermissionError:
        raise InputError(f"Cannot read {path}. Check that you may, and that no program holds it.") from None
    if ATTRIBUTE not in tree.attrs:
        raise InputError(f"{path} is a netCDF file, but not one saved by bayes_dl.")
    header = json.loads(tree.attrs[ATTRIBUTE])
    if header["format"] > FORMAT:
        raise InputError(
            f"{path} is in format {header['format']}, from a newer bayes_dl. "
            f"This version ({__version__}) reads formats up to {FORMAT}: upgrade it."
        )
    return tree, header


def pack_frame(frame: pd.DataFrame) -> tuple[xr.Dataset, list[Any]]:
    """Split a table into arrays and a description of its columns for the header.

    Numbers are stored as they are, and anything else as codes into a list in the description.
    """
    variables = {}
    columns = []
    for position, (name, column) in enumerate(frame.items()):
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
            values = column.to_numpy()
            levels = None
        else:
            values, distinct = pd.factorize(column)
            levels = distinct.tolist()
        variables[f"column_{position}"] = ("row", values)
        columns.append([name, str(column.dtype), levels])
    return xr.Dataset(variables), columns


def unpack_frame(group: Any, columns: list[Any]) -> pd.DataFrame:
    """Rebuild the table that `pack_frame` split."""
    restored = {}
    for position, (name, dtype, levels) in enumerate(columns):
        values = group[f"column_{position}"].to_numpy()
        if levels is not None:
            # An empty cell has the code -1.
            values = np.array([*levels, None], dtype=object)[values]
        restored[name] = pd.Series(values, dtype=dtype)
    return pd.DataFrame(restored)
