"""A hierarchical fit without its people: all that is needed to measure someone new against it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from os import PathLike
from typing import Any, Self

import pandas as pd
import xarray as xr

from bayes_dl.arrays import Array
from bayes_dl.data.trials import Trials, on_tasks, unscaled_runs
from bayes_dl.engine.definition import Definition
from bayes_dl.errors import InputError, Issue, Severity, listing
from bayes_dl.evaluation.people import population_draws
from bayes_dl.evaluation.table_spec import row_issues
from bayes_dl.inference import storage
from bayes_dl.inference.netcdf import Kind, write_file
from bayes_dl.inference.record import FitRecord, Settings, population_of
from bayes_dl.modelling.paradigm import Paradigm
from bayes_dl.modelling.runs import Layout
from bayes_dl.paradigms import paradigm_from_json
from bayes_dl.prospective.outline import Outline, outline_of
from bayes_dl.stats.mixture import Mixture

# A continuous covariate further than so many SDs from the reference's mean is an extrapolation.
FAR_OUT = 3
# A saved reference has this in place of its fit's issues, which may name participants.
HAD_WARNINGS = Issue(
    "reference_fit_had_warnings",
    Severity.WARNING,
    "The fit behind this reference had warnings. Ask for them before you rely on it.",
)


@dataclass(frozen=True, eq=False)
class ReferenceRecord:
    """A fitted population. When it is saved, it holds no trial, id, estimate or covariate of any one person.

    Attributes:
        outlines: By task, what its schedule looked like.
        size: How many people were fitted.
        phi: Draws (entry, draw) of the population.
        issues: Whatever casts doubt on the fit.
    """

    definition: Definition
    settings: Settings
    paradigm: Paradigm
    scale: float
    outlines: Mapping[str, Outline]
    size: int
    phi: Array
    issues: tuple[Issue, ...]

    @classmethod
    def of(cls, record: FitRecord) -> Self:
        """Keep a hierarchical fit's population, and leave its people behind."""
        trials = record.problem.trials
        return cls(
            phi=population_draws(record),
            definition=record.definition,
            settings=record.problem.settings,
            paradigm=trials.paradigm,
            scale=trials.scale,
            outlines={task: outline_of(unscaled_runs(trials, task)) for task in trials.tasks},
            size=len(trials.participants),
            issues=tuple(issue for issue in row_issues(record) if issue.severity != Severity.NOTE),
        )

    @property
    def covariates(self) -> list[str]:
        """The names of the covariates that the population depends on."""
        return self.settings.design.covariates

    def __repr__(self) -> str:
        return f"{self.definition.name}, fitted to {self.size} people{on_tasks(list(self.outlines))}"

    def check_comparable(self, trials: Trials) -> None:
        """Refuse trials on which the reference's parameters would mean something else."""
        ours = Layout.of(self.paradigm)
        theirs = Layout.of(trials.paradigm)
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
        self.definition.layout(trials.paradigm)

    def task_for(self, name: str | None) -> str:
        """Say which of the reference's tasks stands for the one of this name."""
        if name is not None and name in self.outlines:
            return name
        if len(self.outlines) > 1:
            raise InputError(
                f"The reference has the tasks {listing(self.outlines)}. Say which is meant: task= (--task)."
            )
        return next(iter(self.outlines))

    def priors(self, covariates: pd.DataFrame, task: str) -> list[Mixture]:
        """Return each person's latent distribution before their data: the predictive at their covariates."""
        if absent := [name for name in self.covariates if name not in covariates]:
            raise InputError(
                f"The reference depends on {listing(absent)}. Add that to the trials, or give it as "
                f"covariates={{{absent[0]!r}: ...}} (--given {absent[0]}=...)."
            )
        for name in self.settings.design.standardised:
            numbers = pd.to_numeric(covariates[name], errors="coerce")
            words = covariates[name][numbers.isna()].dropna()
            if words.size:
                raise InputError(f"The covariate {name!r} must be a number, not {words.iloc[0]!r}.")
            covariates = covariates.assign(**{name: numbers})
        population = population_of(self.definition, self.settings, covariates, len(self.outlines))
        rows = population.rows(list(self.outlines).index(task))
        return [population.predictive(self.phi, person).marginal(rows) for person in range(len(covariates))]

    def extrapolations(self, covariates: pd.Series) -> list[Issue]:
        """Warn of each of one person's covariates that lies far from those of the reference's people."""
        issues = []
        for name, (mean, sd) in self.settings.design.standardised.items():
            value = float(covariates[name])
            if abs(value - mean) > FAR_OUT * sd:
                text = (
                    f"Their {name} of {value:g} is far from the reference's (mean {mean:.3g}, "
                    f"SD {sd:.3g}), so the comparison is an extrapolation."
                )
                issues.append(Issue("extrapolation", Severity.WARNING, text))
        return issues


def save_reference(reference: ReferenceRecord, path: str | PathLike[str]) -> None:
    """Write one netCDF file that names nobody."""
    header = {
        "reference": {"size": reference.size, "scale": reference.scale, "outlines": reference.outlines},
        "model": reference.definition.to_json(),
        # What was added to a graph by hand may have a coordinate for each participant.
        "settings": asdict(reference.settings) | {"added": {}},
        "paradigm": reference.paradigm.to_json(),
        "issues": [asdict(HAD_WARNINGS)] if reference.issues else [],
    }
    tree = xr.DataTree(xr.Dataset({"phi": (("entry", "draw"), reference.phi)}))
    write_file(Kind.REFERENCE, tree, header, path)


def load_reference(path: str | PathLike[str]) -> ReferenceRecord:
    """Open a saved reference, or make one of a saved fit."""
    return storage.read_file(path, {Kind.REFERENCE: _unpack_reference, Kind.FIT: _from_saved_fit})


def _unpack_reference(tree: xr.DataTree, header: dict[str, Any]) -> ReferenceRecord:
    return ReferenceRecord(
        definition=Definition.from_json(header["model"]),
        settings=storage.settings_from_json(header["settings"]),
        paradigm=paradigm_from_json(header["paradigm"]),
        phi=tree["phi"].to_numpy(),
        issues=tuple(Issue.from_json(issue) for issue in header["issues"]),
        **header["reference"],
    )


def _from_saved_fit(tree: xr.DataTree, header: dict[str, Any]) -> ReferenceRecord:
    return ReferenceRecord.of(storage.unpack_fit(tree, header))
