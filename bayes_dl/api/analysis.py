"""The whole study in one call: what `bayes-dl analyze` and `bayes-dl report` run."""

from collections.abc import Iterable, Mapping, Sequence
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_dl import plots
from bayes_dl.api.battery import BatterySource, describe_parts, is_battery
from bayes_dl.api.display import Result
from bayes_dl.api.fits import Fit
from bayes_dl.api.mixture import mixture_models
from bayes_dl.api.model import ModelSources, definitions, models_for, paradigm_of
from bayes_dl.api.reading import read
from bayes_dl.api.simulation import looks_simulated
from bayes_dl.data.battery import Battery
from bayes_dl.data.formula import Formula
from bayes_dl.data.terms import Reference
from bayes_dl.data.trials import Trials
from bayes_dl.display.blocks import Block
from bayes_dl.engine.definition import Definition
from bayes_dl.errors import InputError, listing, unknown
from bayes_dl.evaluation.across_tasks.paper import paper_tables
from bayes_dl.inference.options import FitOptions
from bayes_dl.inference.record import METHODS, FitRecord
from bayes_dl.inference.workers import Workers
from bayes_dl.modelling.card import ByModel
from bayes_dl.modelling.parameter import Priors
from bayes_dl.report import Study
from bayes_dl.report.terminal import analysis_blocks
from bayes_dl.study.folder import Folder
from bayes_dl.study.plan import MixtureModels, StudyOptions, runs_on
from bayes_dl.study.running import rebuild_study, run_study
from bayes_dl.study.saved import saved_fit


class Analysis(Result):
    """The results of `analyze`, all of which are also in its folder."""

    def __init__(self, folder: Folder, study: Study) -> None:
        super().__init__(study.tables, study.issues)
        self._folder = folder
        self._study = study

    @property
    def folder(self) -> Path:
        return self._folder.path

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, by the name of its CSV file."""
        return {name: self._table(name) for name in self._tables}

    def fits(self, *, task: str, method: str, group: str | None = None) -> dict[str, Fit]:
        """The saved fits of one task by one method, as `fit_models` would return them."""
        entries = [entry for entry in self._folder.run.fits if entry.method in METHODS]
        entries = [entry for entry in entries if (self.folder / entry.file).exists()]
        for key, value in {"group": group, "task": task, "method": method}.items():
            known = dict.fromkeys(getattr(entry, key) for entry in entries)
            if value not in known:
                raise unknown(key, value, known)
            entries = [entry for entry in entries if getattr(entry, key) == value]
        records = {entry.model: saved_fit(self._folder, entry) for entry in entries}
        return ByModel(
            {label: Fit(record, label) for label, record in records.items() if isinstance(record, FitRecord)}
        )

    def paper_tables(self, *, method: str = "mle") -> dict[str, pd.DataFrame]:
        """Tables 3 to 6 of Ahn et al. (2008), in their layout: `estimates`, `short_term` and `long_term`."""
        methods = self._tables["participants"]["method"].unique()
        if method not in methods:
            raise unknown("method", method, methods)
        return paper_tables(self._tables, method)

    def plot(self, *, ax: Any = None) -> Any:
        """The ranking on the first task, by the most complete method. Returns matplotlib axes."""
        if not self._study.comparisons:
            raise InputError("Every fit failed, so there is nothing to plot.")
        return plots.comparison(self._study.comparisons[0], ax=ax)

    def _sections(self) -> Iterable[Block]:
        return analysis_blocks(self._study, self.folder)


def analyze(
    source: BatterySource,
    *,
    out: str | PathLike[str],
    models: ModelSources | None = None,
    methods: str | Sequence[str] = METHODS,
    seed: int | None = None,
    thorough: bool = False,
    priors: Priors = None,
    formula: Formula = None,
    reference: Reference = None,
    by: str | None = None,
    joint: str | None = None,
    population: str = "independent",
    spread: Formula = None,
    mixture: ModelSources | None = None,
    engine: str = "fused",
    sampler: str | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
    exclude: str | Sequence[str] | None = None,
    include: str | Sequence[str] = (),
    **reading: Any,
) -> Analysis:
    """Fit, compare and generalize models on every task, and write the tables, fits and report to a folder.

    Run again on the same folder, it keeps each finished fit whose data, settings and model are unchanged.

    Args:
        source: Trials, or anything that `read` accepts, with its options as further keywords. For a
            battery of different paradigms: a dict from each task's name to its trials, or a battery file.
        models: By default the paradigm's usual ones. Without `paradigm`, files are read as the one that
            these were written for. In a battery, each is fitted to every task that it runs on.
        seed: By default that of the folder's earlier run, or a new one.
        thorough: Add `mdl`, `elpd_future`, `g2_joint`, prior sensitivity and headroom.
        by: A covariate: fit and rank the models within each of its groups.
        joint: Also fit two to four tasks together, "correlated" or "shared". A formula with `session` does
            so by itself, and the fits to single tasks then leave those terms out.
        mixture: Also fit a mixture of these models to each task, as `fit_mixture` does.
        exclude: The ids of participants to leave out, or a condition such as "reject == 1".
        include: Covariates for the tables and the report to show. Otherwise they show only those that the
            analysis uses, so that names and dates of birth stay out of what you send round.

    The other options are those of `fit`.
    """
    keywords = [*signature(analyze).parameters, *signature(read).parameters]
    for name in reading:
        if name not in keywords:
            raise unknown("option", name, [own for own in keywords if own not in ("source", "reading")])
    workers = Workers(jobs, scheduler)
    with Folder(out) as folder:
        if seed is None and folder.earlier_run is not None:
            seed = folder.earlier_run.seed
        by_method = FitOptions.for_methods(
            methods,
            seed=seed,
            priors=priors,
            formula=formula,
            reference=reference,
            joint=joint,
            population=population,
            spread=spread,
            engine=engine,
            sampler=sampler,
        )
        named = {} if models is None else definitions(models)
        if not (isinstance(source, Trials) or is_battery(source)) and reading.get("paradigm") is None:
            reading["paradigm"] = paradigm_of(named.values())
        descriptions = describe_parts(source, exclude=exclude, **reading)
        battery = Battery(tuple(description.trials for description in descriptions))
        chosen = _models_by_task(battery, named)
        mixed = None if mixture is None else MixtureModels(*mixture_models(mixture))
        included = [include] if isinstance(include, str) else list(include)
        if reading.get("label") in battery.covariates.columns:
            included.append(reading["label"])
        study = run_study(
            folder,
            battery,
            StudyOptions(chosen, by_method, by, thorough, mixed, included),
            workers,
            simulated=any(looks_simulated(part, chosen[part.tasks[0]].values()) for part in battery.parts),
            introduction=[description.short() for description in descriptions],
            progress=progress,
        )
    return Analysis(folder, study)


def analyze_first_task(
    trials: Trials, *, out: str | PathLike[str], seed: int | None, jobs: int | None
) -> Analysis:
    """The demo's short study: fit the usual models hierarchically to one task, and predict the others."""
    models: dict[str, Mapping[str, Definition]] = {task: {} for task in trials.tasks}
    models[trials.tasks[0]] = definitions(models_for(trials.paradigm))
    options = StudyOptions(models, FitOptions.for_methods("hierarchical", seed=seed))
    with Folder(out) as folder:
        study = run_study(
            folder, Battery((trials,)), options, Workers(jobs), simulated=True, introduction=(), progress=True
        )
    return Analysis(folder, study)


def rebuild(path: str | PathLike[str], jobs: int | None = None, progress: bool = True) -> Analysis:
    """Make a folder's tables and report again from its saved fits, without sampling."""
    with Folder(path) as folder:
        return Analysis(folder, rebuild_study(folder, Workers(jobs), progress=progress))


def _models_by_task(battery: Battery, named: Mapping[str, Definition]) -> dict[str, Mapping[str, Definition]]:
    """A named model goes to every task that it runs on. With none named, each task gets its usual ones."""
    for definition in named.values():
        if not any(runs_on(definition, part) for part in battery.parts):
            definition.layout(battery.parts[0].paradigm)
    found: dict[str, Mapping[str, Definition]] = {}
    for part in battery.parts:
        own = {label: definition for label, definition in named.items() if runs_on(definition, part)}
        if named and not own:
            raise InputError(
                f"None of the models ({listing(named)}) runs on {listing(part.tasks)}. Name one for it too: "
                "`bayes-dl models` lists them by paradigm."
            )
        found |= dict.fromkeys(part.tasks, own or definitions(models_for(part.paradigm)))
    return found
