"""A mixture as one netCDF file, with each model's draws stored as those of a fit."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
import xarray as xr

from bayes_dl.inference.mixture import MIXTURE
from bayes_dl.inference.mixture.fit import MixtureRecord
from bayes_dl.inference.netcdf import read_tree, write_tree
from bayes_dl.inference.record import FitRecord
from bayes_dl.inference.storage import pack_record, unpack_record
from bayes_dl.inference.tree import labelled


def mixture_draws(record: MixtureRecord) -> xr.Dataset:
    models = {"model": np.array(record.labels, dtype=object)}
    people = {"participant": np.array(record.problem.trials.participants, dtype=object)}
    by_person = np.moveaxis(record.membership, -1, 1).reshape(-1, *record.shares.shape[1:])
    return xr.Dataset(
        {"share": labelled(record.shares, models), "membership": labelled(by_person, models | people)}
    )


def save_mixture(record: MixtureRecord, path: str | PathLike[str]) -> None:
    groups, headers = {"posterior": mixture_draws(record)}, []
    for position, component in enumerate(record.components.values()):
        tree, header = pack_record(component)
        groups |= {
            f"model_{position}{node.path}": node.to_dataset(inherit=False) for node in tree.descendants
        }
        headers.append(header)
    about = {"labels": record.labels, "models": headers, "scores": record.scores, "warnings": record.warnings}
    write_tree(xr.DataTree.from_dict(groups), {MIXTURE: about}, path)


def _unpack(tree: xr.DataTree, header: Mapping[str, Any]) -> FitRecord | MixtureRecord:
    if MIXTURE not in header:
        return unpack_record(tree, header)
    about = header[MIXTURE]
    components = {
        about["labels"][position]: unpack_record(tree.children[f"model_{position}"].copy(), own)
        for position, own in enumerate(about["models"])
    }
    shares, membership = (
        tree["posterior"][name].to_numpy().swapaxes(1, 2).swapaxes(0, 1) for name in ("share", "membership")
    )
    return MixtureRecord(
        about["labels"], components, shares, membership, about["scores"], tuple(about["warnings"])
    )


def load_fit_or_mixture(path: str | PathLike[str]) -> FitRecord | MixtureRecord:
    return read_tree(path, _unpack)
