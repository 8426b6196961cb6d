"""netCDF files with a format number, written whole or not at all."""

import json
import sys
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

import xarray as xr

from bayes_dl._version import __version__
from bayes_dl.data.text import atomic_path
from bayes_dl.errors import InputError

FORMAT = 2
ATTRIBUTE = "bayes_dl"


def write_tree(tree: xr.DataTree, header: Mapping[str, Any], path: str | PathLike[str]) -> None:
    tree.attrs[ATTRIBUTE] = json.dumps({"format": FORMAT, **header})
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


def read_tree[T](path: str | PathLike[str], build: Callable[[xr.DataTree, Mapping[str, Any]], T]) -> T:
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}.")
    try:
        tree = xr.load_datatree(Path(path), engine="h5netcdf")
        if ATTRIBUTE not in tree.attrs:
            raise InputError(f"{path} is a netCDF file, but not one saved by bayes_dl.")
        header = json.loads(tree.attrs[ATTRIBUTE])
        if header["format"] > FORMAT:
            raise InputError(
                f"{path} is in format {header['format']}, from a newer bayes_dl. "
                f"This version ({__version__}) "
                f"reads formats up to {FORMAT}: upgrade it."
            )
        return build(tree, header)
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{path} is truncated, damaged or not a saved fit ({error}). Restore it, or fit again."
        ) from None
