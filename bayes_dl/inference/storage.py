"""Fits, mixtures and trials as files, and the one way in which any saved file is opened."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_dl.arrays import Array
from bayes_dl.data.design import Design
from bayes_dl.data.findings import Finding
from bayes_dl.data.trials import Trials
from bayes_dl.engine.definition import Definition
from bayes_dl.errors import InputError, Issue, joined
from bayes_dl.inference.evidence_summary import EvidenceSummary
from bayes_dl.inference.migrations import upgraded
from bayes_dl.inference.mixture.record import MixtureProblem, MixtureRecord, ModelScore
from bayes_dl.inference.netcdf import Header, Kind, open_file, pack_frame, unpack_frame, write_file
from bayes_dl.inference.record import FitRecord, Problem, Settings
from bayes_dl.inference.thorough import Thorough
from bayes_dl.inference.tree import DRAW, mixture_draws, to_tree
from bayes_dl.paradigms import paradigm_from_json
from bayes_dl.stats.estimate import Estimate

type Builder[T] = Callable[[xr.DataTree, Header], T]

IN_WORDS = {
    Kind.FIT: "the fit of one model",
    Kind.MIXTURE: "a mixture of models",
    Kind.REFERENCE: "a reference",
    Kind.TRIALS: "the trials of an analysis",
}
OPENED_BY = {
    Kind.FIT: "Open it with load.",
    Kind.MIXTURE: "Open it with load.",
    Kind.REFERENCE: "It has no trials. Open it with load_reference.",
    Kind.TRIALS: "Its fits are in the folder fits/ beside it.",
}
WORDS_OF_A_MODEL = ("citation", "references", "titles")
# The fields of a record that are arrays (entry, chain, draw), or None.
ARRAYS = ("phi", "effect_log_density_at_zero", "rounded_off_eta", "added_draws")


def read_file[T](path: str | PathLike[str], builders: Mapping[Kind, Builder[T]]) -> T:
    """Open a file of any format, bring it to the present one, and build what it holds.

    A file of a kind that has no builder is refused.
    """
    try:
        tree, header = upgraded(*open_file(path))
        kind = Kind(header["kind"])
        if kind not in builders:
            wanted = joined([IN_WORDS[other] for other in builders], "or")
            raise InputError(f"{path} holds {IN_WORDS[kind]}, and {wanted} is needed here. {OPENED_BY[kind]}")
        return builders[kind](tree, header)
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{path} is truncated, damaged or not a saved fit ({error}). Restore it, or fit again."
        ) from None


def save_record(record: FitRecord | MixtureRecord, path: str | PathLike[str]) -> None:
    if isinstance(record, MixtureRecord):
        write_file(Kind.MIXTURE, *_pack_mixture(record), path)
    else:
        write_file(Kind.FIT, *_pack_fit(record), path)


def load_record(path: str | PathLike[str]) -> FitRecord | MixtureRecord:
    builders: dict[Kind, Builder[FitRecord | MixtureRecord]] = {
        Kind.FIT: unpack_fit,
        Kind.MIXTURE: _unpack_mixture,
    }
    return read_file(path, builders)


def load_fit(path: str | PathLike[str]) -> FitRecord:
    return read_file(path, {Kind.FIT: unpack_fit})


def save_trials(trials: Trials, path: str | PathLike[str]) -> None:
    table, about = _pack_trials(trials)
    write_file(Kind.TRIALS, xr.DataTree.from_dict({"stored/trials": table}), {"trials": about}, path)


def load_trials(path: str | PathLike[str]) -> Trials:
    """Open a file of trials, or take those of a saved fit."""
    return read_file(path, {Kind.TRIALS: _unpack_trials, Kind.FIT: _unpack_trials})


def fingerprint(problem: Problem | MixtureProblem) -> str:
    """Give a digest that differs whenever the data, the settings or the model's code do."""
    if isinstance(problem, MixtureProblem):
        components = [[label, fingerprint(own)] for label, own in problem.components.items()]
        return hashlib.sha256(json.dumps([problem.guess, problem.draws, components]).encode()).hexdigest()
    table, about = _pack_trials(_trials_used(problem))
    # The findings name the files, whose names and places do not matter.
    del about["findings"]
    # The settings have the order of the levels that matter.
    del about["factors"]
    # Correcting a reference or a title changes no result.
    model = {key: value for key, value in problem.definition.to_json().items() if key not in WORDS_OF_A_MODEL}
    return _digest([model, asdict(problem.settings), about], table)


def trials_fingerprint(trials: Trials) -> str:
    """Give a digest that differs whenever anything in the trials does."""
    table, about = _pack_trials(trials)
    return _digest(about, table)


def _digest(description: Any, table: xr.Dataset) -> str:
    digest = hashlib.sha256(json.dumps(description, default=repr).encode())
    for column in table.values():
        digest.update(np.ascontiguousarray(column).tobytes())
    return digest.hexdigest()


def settings_from_json(stored: Mapping[str, Any]) -> Settings:
    return Settings(**{**stored, "design": Design(**stored["design"])})


def _issues_from_json(stored: list[Any]) -> tuple[Issue, ...]:
    return tuple(Issue.from_json(issue) for issue in stored)


def _trials_used(problem: Problem) -> Trials:
    """The file's other columns would only make a fit larger, and its fingerprint less stable."""
    return problem.trials.keeping(
        [*problem.layout.scored, *problem.definition.conditions.columns, *problem.settings.design.covariates]
    )


def _pack_trials(trials: Trials) -> tuple[xr.Dataset, Header]:
    table, columns = pack_frame(trials._frame)
    about = {
        "scale": trials.scale,
        "paradigm": trials.paradigm.to_json(),
        "findings": [asdict(finding) for finding in trials._findings],
        "columns": columns,
        "net_only": sorted(trials._net_only),
        "factors": dict(trials._factors),
    }
    return table, about


def _unpack_trials(tree: xr.DataTree, header: Header) -> Trials:
    about = header["trials"]
    return Trials(
        unpack_frame(tree["stored/trials"], about["columns"]),
        about["scale"],
        paradigm_from_json(about["paradigm"]),
        tuple(Finding.from_json(finding) for finding in about["findings"]),
        frozenset(about["net_only"]),
        about.get("factors", {}),
    )


def _pack_fit(record: FitRecord) -> tuple[xr.DataTree, Header]:
    """The draws go where ArviZ looks for them, and all else under `stored`."""
    problem = record.problem
    tree = to_tree(record)
    tree["stored/trials"], trials = _pack_trials(_trials_used(problem))
    tree["stored/people"], people = pack_frame(record.people)
    arrays = {name: getattr(record, name) for name in ARRAYS}
    tree["stored/arrays"] = xr.Dataset(
        {name: ((f"{name}_entry", *DRAW), values) for name, values in arrays.items() if values is not None}
    )
    header = {
        "model": problem.definition.to_json(),
        "settings": asdict(problem.settings),
        "trials": trials,
        "people": people,
        "issues": [asdict(issue) for issue in record.issues],
        "person_issues": [asdict(issue) for issue in record.person_issues],
        "evidence": None if record.evidence_summary is None else asdict(record.evidence_summary),
        "warm_up": record.warm_up,
        "extensions": record.extensions,
        "thorough": asdict(record.thorough),
        "versions": dict(record.versions),
    }
    return tree, header


def unpack_fit(tree: xr.DataTree, header: Header) -> FitRecord:
    """Build the record of a fit from the contents of its file, in the present format."""
    settings = settings_from_json(header["settings"])
    problem = Problem(Definition.from_json(header["model"]), _unpack_trials(tree, header), settings)
    participants = pd.Index(problem.trials.participants, name="participant")
    people = unpack_frame(tree["stored/people"], header["people"])
    arrays = _arrays_in(tree, "stored/arrays")
    return FitRecord(
        problem,
        _theta_in(tree, problem),
        people.reindex(range(len(participants))).set_axis(participants),
        arrays.get("phi"),
        issues=_issues_from_json(header["issues"]),
        person_issues=_issues_from_json(header["person_issues"]),
        evidence_summary=None if header["evidence"] is None else EvidenceSummary(**header["evidence"]),
        warm_up=header.get("warm_up"),
        extensions=header["extensions"],
        sampler_stats=_arrays_in(tree, "sample_stats"),
        effect_log_density_at_zero=arrays.get("effect_log_density_at_zero"),
        rounded_off_eta=arrays.get("rounded_off_eta"),
        added_draws=arrays.get("added_draws"),
        thorough=Thorough.from_json(header["thorough"]),
        versions=header["versions"],
    )


def _arrays_in(tree: xr.DataTree, group: str) -> dict[str, Array]:
    if f"/{group}" not in tree.groups:
        return {}
    return {str(name): values.to_numpy() for name, values in tree[group].data_vars.items()}


def _theta_in(tree: xr.DataTree, problem: Problem) -> Array:
    if problem.settings.method == "mle":
        draws = tree["estimates"].to_dataset().expand_dims(DRAW)
    else:
        draws = tree["posterior"].to_dataset()
    stacked = draws[list(problem.definition.parameters)].to_dataarray("row")
    theta = stacked.transpose(..., "row", *DRAW, "participant").to_numpy()
    return theta.reshape(-1, *theta.shape[-3:])


def _pack_mixture(record: MixtureRecord) -> tuple[xr.DataTree, Header]:
    """Each model's draws are stored as those of a fit, in a group of their own."""
    groups = {"posterior": mixture_draws(record)}
    components = {}
    for position, (label, component) in enumerate(record.components.items()):
        tree, components[label] = _pack_fit(component)
        for node in tree.descendants:
            groups[f"model_{position}{node.path}"] = node.to_dataset(inherit=False)
    scores = {
        label: asdict(score) | {"elpd_by_person": score.elpd_by_person.tolist()}
        for label, score in record.scores.items()
    }
    problem = record.problem
    header = {"components": components, "guess": problem.guess, "draws": problem.draws, "scores": scores}
    return xr.DataTree.from_dict(groups), header


def _unpack_mixture(tree: xr.DataTree, header: Header) -> MixtureRecord:
    components = {
        label: unpack_fit(tree.children[f"model_{position}"].copy(), own)
        for position, (label, own) in enumerate(header["components"].items())
    }
    problems = {label: component.problem for label, component in components.items()}
    scores = {
        label: ModelScore(
            Estimate.from_json(stored["log_evidence"]),
            Estimate.from_json(stored["elpd"]),
            np.array(stored["elpd_by_person"]),
            _issues_from_json(stored["fit_issues"]),
        )
        for label, stored in header["scores"].items()
    }
    posterior = tree["posterior"].to_dataset().transpose("model", *DRAW, ...)
    return MixtureRecord(
        MixtureProblem(problems, header["guess"], header["draws"]),
        components,
        posterior["share"].to_numpy(),
        posterior["membership"].to_numpy(),
        scores,
    )
