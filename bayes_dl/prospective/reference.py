"""A hierarchical fit without its people: all that is needed to measure someone new against it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Layout
from bayes_dl.data.trials import Trials, on_tasks, unscaled_runs
from bayes_dl.engine.definition import Definition
from bayes_dl.errors import InputError, listing
from bayes_dl.inference import storage
from bayes_dl.inference.mixture.storage import load_fit_or_mixture
from bayes_dl.inference.netcdf import read_tree, write_tree
from bayes_dl.inference.record import FitRecord, Settings, population_of
from bayes_dl.modelling.paradigm import Paradigm
from bayes_dl.prospective.outline import Outline, outline_of
from bayes_dl.stats.mixture import Mixture

KEPT_DRAWS = 240
# A continuous covariate further than so many SDs from the reference's mean is an extrapolation.
FAR_OUT = 3
HAD_WARNINGS = "The fit behind this reference had warnings. Ask for them before you rely on it."


def population_draws(record: FitRecord) -> Array:
    """phi (entry, draw), thinned evenly over the chains."""
    if record.phi is None:
        raise InputError(
            f"The {record.method} fit of {record.definition.name} has no population. "
            'Fit it with method="hierarchical".'
        )
    phi = record.phi.reshape(len(record.phi), -1)
    return phi[:, np.unique(np.linspace(0, phi.shape[1] - 1, KEPT_DRAWS).astype(int))]


@dataclass(frozen=True, eq=False)
class ReferenceRecord:
    """Saved, it holds no trial, id, estimate or covariate of any one person.

    Attributes:
        outlines: By task, what its schedule looked like.
        size: How many people were fitted.
    """

    definition: Definition
    settings: Settings
    paradigm: Paradigm
    scale: float
    outlines: Mapping[str, Outline]
    size: int
    phi: Array
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, record: FitRecord) -> "ReferenceRecord":
        phi, trials = population_draws(record), record.problem.trials
        outlines = {task: outline_of(unscaled_runs(trials, task)) for task in trials.tasks}
        about = (record.problem.settings, trials.paradigm, trials.scale, outlines, len(trials.participants))
        return cls(record.definition, *about, phi, record.warnings)

    def __repr__(self) -> str:
        return f"{self.definition.name}, fitted to {self.size} people{on_tasks(list(self.outlines))}"

    def check_comparable(self, trials: Trials) -> None:
        ours, theirs = Layout.of(self.paradigm), Layout.of(trials.paradigm)
        if (ours.paradigm, ours.choices) != (theirs.paradigm, theirs.choices):
            raise InputError(
                f"The reference is of the paradigm {ours.paradigm} with {ours.options} options, but these "
                f"trials are of {theirs.paradigm} with {theirs.options}. Its parameters do not carry over."
            )
        if trials.scale != self.scale:
            raise InputError(
                f"The reference's amounts have the scale {self.scale:g}, and these trials' {trials.scale:g}. "
                "Give the amounts in the reference's units, and read them with its scale."
            )
        self.definition.check_runs_on(theirs)

    def task_for(self, name: str | None) -> str:
        """Which of the reference's tasks stands for the one of this name."""
        if name is not None and name in self.outlines:
            return name
        if len(self.outlines) > 1:
            raise InputError(
                f"The reference has the tasks {listing(self.outlines)}. Say which is meant: task= (--task)."
            )
        return next(iter(self.outlines))

    def priors(self, covariates: pd.DataFrame, task: str) -> list[Mixture]:
        """Each person's latent values before their data: the posterior predictive at their covariates."""
        design = self.settings.design
        if absent := [name for name in (*design.levels, *design.standardised) if name not in covariates]:
            raise InputError(
                f"The reference depends on {listing(absent)}. Add that to the trials, or give it as "
                f"covariates={{{absent[0]!r}: ...}} (--given {absent[0]}=...)."
            )
        for name in design.standardised:
            numbers = pd.to_numeric(covariates[name], errors="coerce")
            if (words := covariates[name][numbers.isna()].dropna()).size:
                raise InputError(f"The covariate {name!r} must be a number, not {words.iloc[0]!r}.")
            covariates = covariates.assign(**{name: numbers})
        population = population_of(self.definition, self.settings, covariates, len(self.outlines))
        k = len(self.definition.parameters)
        first = list(self.outlines).index(task) * k % population.dim
        rows = slice(first, first + k)
        whole = (population.predictive(self.phi, person) for person in range(len(covariates)))
        return [Mixture(each.weights, each.means[:, rows], each.covariances[:, rows, rows]) for each in whole]

    def extrapolations(self, covariates: pd.Series) -> list[str]:
        return [
            f"Their {name} of {float(covariates[name]):g} is far from the reference's (mean {mean:.3g}, "
            f"SD {sd:.3g}), so the comparison is an extrapolation."
            for name, (mean, sd) in self.settings.design.standardised.items()
            if abs(float(covariates[name]) - mean) > FAR_OUT * sd
        ]


def save_reference(reference: ReferenceRecord, path: str | PathLike[str]) -> None:
    header = {
        "reference": {"size": reference.size, "scale": reference.scale, "outlines": reference.outlines},
        "model": reference.definition.to_json(),
        # What was added to a graph by hand may have a coordinate for each participant.
        "settings": asdict(reference.settings) | {"added": {}},
        "paradigm": storage.paradigm_to_json(reference.paradigm),
        # The warnings themselves may name participants.
        "warnings": [HAD_WARNINGS] if reference.warnings else [],
    }
    write_tree(xr.DataTree(xr.Dataset({"phi": (("entry", "draw"), reference.phi)})), header, path)


def load_reference(path: str | PathLike[str]) -> ReferenceRecord:
    """From a saved reference, or a saved fit."""

    def build(tree: xr.DataTree, header: Mapping[str, Any]) -> ReferenceRecord | None:
        if "reference" not in header:
            return None
        return ReferenceRecord(
            Definition.from_json(header["model"]),
            storage.settings_from_json(header["settings"]),
            storage.paradigm_from_json(header),
            phi=tree["phi"].to_numpy(),
            warnings=tuple(header["warnings"]),
            **header["reference"],
        )

    if (reference := read_tree(path, build)) is not None:
        return reference
    if not isinstance(record := load_fit_or_mixture(path), FitRecord):
        raise InputError(f"{path} is a mixture of models. A reference is a hierarchical fit of one.")
    return ReferenceRecord.of(record)
