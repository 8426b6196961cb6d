"""Fits and trials as files. Text and settings are one JSON attribute; nothing is pickled."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_dl.data.design import Design
from bayes_dl.data.trials import Doubt, Trials
from bayes_dl.engine.definition import Definition
from bayes_dl.errors import InputError
from bayes_dl.inference.mixture import MIXTURE
from bayes_dl.inference.netcdf import read_tree, write_tree
from bayes_dl.inference.record import FitRecord, Problem, Settings
from bayes_dl.inference.tree import DRAW, to_tree
from bayes_dl.modelling.paradigm import Column, Paradigm
from bayes_dl.paradigms import find_paradigm, is_built_in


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


def paradigm_to_json(paradigm: Paradigm) -> dict[str, Any]:
    columns = {name: [column.kind, column.labels, column.amount] for name, column in paradigm.columns.items()}
    return {
        "name": paradigm.name,
        "built_in": is_built_in(paradigm),
        "afresh": paradigm.afresh,
        "columns": columns,
    }


def paradigm_from_json(about: Mapping[str, Any]) -> Paradigm:
    if "paradigm" not in about:
        # Format 1 knew one paradigm, and kept only its number of options.
        return find_paradigm(None)._with_options(about["decks"])
    stored = about["paradigm"]
    known = find_paradigm(stored["name"]).columns if stored["built_in"] else {}
    columns = {
        name: replace(known.get(name, Column(kind)), labels=labels and tuple(labels), amount=amount)
        for name, (kind, labels, amount) in stored["columns"].items()
    }
    kind = type(find_paradigm(stored["name"])) if stored["built_in"] else Paradigm
    return kind(stored["name"], columns, afresh=stored["afresh"])


def _pack_trials(trials: Trials) -> tuple[xr.Dataset, dict[str, Any]]:
    table, columns = _pack(trials._frame)
    about = {
        "scale": trials.scale,
        "paradigm": paradigm_to_json(trials.paradigm),
        "notes": trials.notes,
        "doubts": trials._doubts,
        "columns": columns,
    }
    return table, about | {"net_only": sorted(trials._net_only), "varying": dict(trials._varying)}


def _unpack_trials(tree: xr.DataTree, header: Mapping[str, Any]) -> Trials:
    about = header["trials"]
    varying = {name: tuple(people) for name, people in about["varying"].items()}
    frame = _unpack(tree["stored/trials"], about["columns"])
    return Trials(
        frame,
        about["scale"],
        paradigm_from_json(about),
        tuple(about["notes"]),
        frozenset(about["net_only"]),
        varying,
        tuple(Doubt(*doubt)._replace(runs=tuple(map(tuple, doubt[-1]))) for doubt in about.get("doubts", ())),
    )


def fingerprint(problem: Problem) -> str:
    """Differs whenever the data, the settings or the model's code do."""
    table, about = _pack_trials(problem.trials)
    # The notes and doubts name the files, whose names and places do not matter.
    del about["doubts"]
    parts = [problem.definition.to_json(), asdict(problem.settings), {**about, "notes": None}]
    digest = hashlib.sha256(json.dumps(parts, default=repr).encode())
    for column in table.values():
        digest.update(np.ascontiguousarray(column).tobytes())
    return digest.hexdigest()


def save_trials(trials: Trials, path: str | PathLike[str]) -> None:
    table, about = _pack_trials(trials)
    write_tree(xr.DataTree.from_dict({"stored/trials": table}), {"trials": about}, path)


def load_trials(path: str | PathLike[str]) -> Trials:
    return read_tree(path, _unpack_trials)


def save_record(record: FitRecord, path: str | PathLike[str]) -> None:
    write_tree(*pack_record(record), path)


def pack_record(record: FitRecord) -> tuple[xr.DataTree, dict[str, Any]]:
    problem = record.problem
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
    return tree, header


def settings_from_json(stored: Mapping[str, Any]) -> Settings:
    # Format 1 kept the prior of effects, which nobody could change, with the design.
    design = {key: value for key, value in stored["design"].items() if key != "effect_sd"}
    return Settings(**{**stored, "design": Design(**design)})


def unpack_record(tree: xr.DataTree, header: Mapping[str, Any]) -> FitRecord:
    if MIXTURE in header:
        raise InputError("This file holds a mixture of models, and the fit of one model is needed here.")
    if "reference" in header:
        raise InputError("That file is a reference, which holds no trials. Open it with load_reference.")
    settings = settings_from_json(header["settings"])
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
    return read_tree(path, unpack_record)
