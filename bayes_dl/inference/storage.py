"""Fits as ArviZ trees and as netCDF files. Text and settings are one JSON attribute; nothing is pickled."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_dl._version import __version__
from bayes_dl.arrays import Array
from bayes_dl.data.design import Design
from bayes_dl.data.text import atomic_path
from bayes_dl.data.trials import Trials
from bayes_dl.engine.definition import Definition
from bayes_dl.errors import InputError, listing
from bayes_dl.inference.record import FitRecord, Problem, Settings

FORMAT = 1
ATTRIBUTE = "bayes_dl"
DRAW = ("chain", "draw")


def scored_coordinates(problem: Problem) -> xr.Dataset:
    """Each scored choice with its task, participant and trial, in the order of every `scored` axis."""
    rows = np.concatenate([runs.row[:, 1:][runs.scored] for runs in problem.runs.values()])
    choice = np.concatenate([runs.choice[:, 1:][runs.scored] for runs in problem.runs.values()])
    frame = problem.trials._frame.iloc[rows]
    labels = {
        name: ("scored", frame[name].to_numpy(int if name == "trial" else object))
        for name in ("task", "participant", "trial")
    }
    return xr.Dataset({"choice": ("scored", choice)}, coords={"scored": np.arange(len(rows)), **labels})


def to_tree(record: FitRecord) -> xr.DataTree:
    """The draws as ArviZ expects them. Maximum-likelihood fits have `estimates` in place of a posterior."""
    problem, names = record.problem, list(record.definition.parameters)
    theta = record.theta.reshape(-1, len(names), *record.theta.shape[1:])
    tasks = ("task",) * (len(theta) > 1)
    variables: dict[str, Any] = {
        name: ((*DRAW, *tasks, "participant"), np.moveaxis(theta[:, j], 0, 2) if tasks else theta[0, j])
        for j, name in enumerate(names)
    }
    coords: dict[str, Any] = {"chain": range(theta.shape[2]), "draw": range(theta.shape[3])}
    statistics = xr.Dataset(
        {name: (DRAW, value) for name, value in record.extras.items() if value.ndim == 2}, coords
    )
    coords |= {"participant": np.array(problem.trials.participants, dtype=object)}
    if tasks:
        coords["task"] = np.array(problem.trials.tasks, dtype=object)
    if record.phi is not None:
        population, k = problem.population, len(names)
        sigma, correlation = population.spread(record.phi)

        def last(values: Array, *dims: str) -> tuple[tuple[str, ...], Array]:
            shape = (*values.shape[1:], *(len(coords[dim]) for dim in dims))
            return (*DRAW, *dims), np.moveaxis(values, 0, -1).reshape(shape)

        coords["parameter"] = names
        variables |= {"mu": last(record.phi[:k], "parameter"), "sigma": last(sigma, *tasks, "parameter")}
        if population.effects:
            coords["coefficient"] = population.effect_labels
            variables["effect"] = last(record.phi[population.coefficients][k:], "coefficient")
        if correlation is not None:
            variables["correlation"] = last(correlation, "parameter")
    draws = xr.Dataset(variables, coords)
    groups = {"estimates": draws.squeeze(DRAW, drop=True)} if record.method == "mle" else {"posterior": draws}
    if statistics.data_vars:
        groups["sample_stats"] = statistics
    return xr.DataTree.from_dict(groups | {"observed_data": scored_coordinates(problem)})


def _pack(frame: pd.DataFrame) -> tuple[xr.Dataset, list[Any]]:
    """Numbers as they are, and anything else as codes into a list that goes in the JSON."""
    variables, columns = {}, []
    for position, (name, column) in enumerate(frame.items()):
        plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf"
        codes, levels = (column.to_numpy(), None) if plain else pd.factorize(column)
        variables[f"column_{position}"] = ("row", codes)
        columns.append([name, str(column.dtype), None if levels is None else levels.tolist()])
    return xr.Dataset(variables), columns


def _unpack(group: Any, columns: list[Any]) -> pd.DataFrame:
    restored = {}
    for position, (name, dtype, levels) in enumerate(columns):
        values = group[f"column_{position}"].to_numpy()
        restored[name] = pd.Series(
            values if levels is None else np.array([*levels, None], dtype=object)[values], dtype=dtype
        )
    return pd.DataFrame(restored)


def _pack_trials(trials: Trials) -> tuple[xr.Dataset, dict[str, Any]]:
    table, columns = _pack(trials._frame)
    about = {"scale": trials.scale, "decks": trials.decks, "notes": trials.notes, "columns": columns}
    return table, about | {"net_only": sorted(trials._net_only), "varying": dict(trials._varying)}


def _unpack_trials(tree: xr.DataTree, header: Mapping[str, Any]) -> Trials:
    about = header["trials"]
    varying = {name: tuple(people) for name, people in about["varying"].items()}
    frame = _unpack(tree["stored/trials"], about["columns"])
    return Trials(
        frame, about["scale"], about["decks"], tuple(about["notes"]), frozenset(about["net_only"]), varying
    )


def fingerprint(problem: Problem) -> str:
    """Differs whenever the data, the settings or the model's code do."""
    table, about = _pack_trials(problem.trials)
    # The notes name the files, whose names and places do not matter.
    parts = [problem.definition.to_json(), asdict(problem.settings), {**about, "notes": None}]
    digest = hashlib.sha256(json.dumps(parts, default=repr).encode())
    for column in table.values():
        digest.update(np.ascontiguousarray(column).tobytes())
    return digest.hexdigest()


def _write(tree: xr.DataTree, header: Mapping[str, Any], path: str | PathLike[str]) -> None:
    tree.attrs[ATTRIBUTE] = json.dumps({"format": FORMAT, **header})
    # Checksums turn silent damage to the numbers into an error.
    encoding = {
        node.path: {name: {"fletcher32": True} for name, value in node.data_vars.items() if value.size}
        for node in tree.subtree
    }
    try:
        with atomic_path(path) as temporary:
            tree.to_netcdf(temporary, engine="h5netcdf", encoding=encoding)
    except (FileNotFoundError, PermissionError, NotADirectoryError, IsADirectoryError):
        raise InputError(
            f"Cannot write {path}. Check that its folder exists and can be written to."
        ) from None


def _read[T](path: str | PathLike[str], build: Callable[[xr.DataTree, Mapping[str, Any]], T]) -> T:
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


def save_trials(trials: Trials, path: str | PathLike[str]) -> None:
    table, about = _pack_trials(trials)
    _write(xr.DataTree.from_dict({"stored/trials": table}), {"trials": about}, path)


def load_trials(path: str | PathLike[str]) -> Trials:
    return _read(path, _unpack_trials)


def save_record(record: FitRecord, path: str | PathLike[str]) -> None:
    problem = record.problem
    if foreign := problem.definition.traced.foreign:
        raise InputError(
            f"{problem.definition.name} cannot be saved, "
            "because a saved model may hold only listed operations "
            f"and {listing(foreign)} is not one. Its draws can: fit.tree.to_netcdf(path)."
        )
    tree = to_tree(record)
    tree["stored/trials"], trials = _pack_trials(problem.trials)
    tree["stored/people"], people = _pack(record.people)
    arrays = {
        name: value for name, value in {"phi": record.phi, **record.extras}.items() if value is not None
    }
    tree["stored/arrays"] = xr.Dataset(
        {n: ((f"{n}_entry", *DRAW), v) for n, v in arrays.items() if v.ndim == 3}
    )
    header = {
        "model": problem.definition.to_json(),
        "settings": asdict(problem.settings),
        "trials": trials,
        "people": people,
        "totals": dict(record.totals),
        "warnings": record.warnings,
        "versions": dict(record.versions),
    }
    _write(tree, header, path)


def _record(tree: xr.DataTree, header: Mapping[str, Any]) -> FitRecord:
    settings = Settings(**{**header["settings"], "design": Design(**header["settings"]["design"])})
    problem = Problem(Definition.from_json(header["model"]), _unpack_trials(tree, header), settings)
    draws = (
        tree["estimates"].to_dataset().expand_dims(DRAW)
        if settings.method == "mle"
        else tree["posterior"].to_dataset()
    )
    stacked = (
        draws[list(problem.definition.parameters)]
        .to_dataarray("row")
        .transpose(..., "row", *DRAW, "participant")
    )
    theta = stacked.to_numpy().reshape(-1, *stacked.shape[-3:])
    people = _unpack(tree["stored/people"], header["people"])
    people.index = pd.Index(problem.trials.participants, name="participant")
    groups = [tree[name] for name in ("sample_stats", "stored/arrays") if f"/{name}" in tree.groups]
    extras = {str(name): value.to_numpy() for group in groups for name, value in group.data_vars.items()}
    phi = extras.pop("phi", None)
    return FitRecord(
        problem, theta, people, phi, header["totals"], extras, tuple(header["warnings"]), header["versions"]
    )


def load_record(path: str | PathLike[str]) -> FitRecord:
    return _read(path, _record)
