"""The functions that make a fit: from trials, from draws that PyMC made, or from a file."""

from os import PathLike
from typing import Any

import xarray as xr

from bayes_dl.api.display import warn
from bayes_dl.api.fits import Fit
from bayes_dl.api.mixture import MixtureFit
from bayes_dl.api.model import ModelSource, ModelSources, definitions, get_model
from bayes_dl.data.formula import Formula
from bayes_dl.data.terms import Reference
from bayes_dl.data.trials import Trials
from bayes_dl.errors import count, listing, warnings_of
from bayes_dl.inference.exchange.graph import origin_of
from bayes_dl.inference.fitting import attempt, solve
from bayes_dl.inference.options import FitOptions
from bayes_dl.inference.progress import progress_bar
from bayes_dl.inference.record import FailedFit, FitRecord
from bayes_dl.inference.seeds import resolve_seed
from bayes_dl.inference.storage import load_record
from bayes_dl.inference.workers import Workers
from bayes_dl.modelling.card import ByModel
from bayes_dl.modelling.parameter import Priors


def fit(
    trials: Trials,
    model: ModelSource,
    *,
    method: str = "hierarchical",
    seed: int | None = None,
    priors: Priors = None,
    formula: Formula = None,
    reference: Reference = None,
    joint: str | None = None,
    population: str = "independent",
    spread: Formula = None,
    engine: str = "fused",
    sampler: str | None = None,
    draws: int | None = None,
    tune: int | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> Fit:
    """Fit one model to the trials of one task.

    Args:
        model: Anything that `get_model` accepts.
        method: "mle", "individual" (a posterior and evidence per participant) or "hierarchical".
        seed: The same seed gives the same numbers, for any number of workers.
        priors: As for `get_model`.
        formula: Covariates for every parameter, "~ group + age", or for some, {"lambda": "~ group"}.
            With several visits it may cross them with covariates: "~ group * session". It may also name
            a column that varies within a run, such as "~ condition * group". `mle` and `individual` take
            a formula that has only such columns.
        reference: The level that the others are set against, as in {"group": "control"}, or a list of the
            levels in order, as in {"session": ["pre", "post"]}.
        joint: For trials of two to four tasks or visits: "correlated" estimates each parameter's shifts and
            correlations; "shared" gives each person one set of parameters for all.
        population: "correlated" lets a person's parameters correlate with each other.
        spread: Covariates for how much people differ (sigma), written as for `formula`.
        engine: "fused", or "scan" for the much slower PyTensor graph.
        sampler: "nuts", in place of "smc" for `individual` or "marginal" for `hierarchical`.
        draws: Draws per chain. Left out, a hierarchical fit extends itself until it converges.
        tune: Warm-up iterations per chain.
        jobs: Cores to use. By default, all.
        scheduler: A Dask address or client. Its workers share the participants of `mle` and `individual`,
            and a hierarchical fit goes whole to one of them.
        progress: Show a progress bar.
    """
    options = FitOptions(
        method=method,
        seed=seed,
        priors=priors,
        formula=formula,
        reference=reference,
        joint=joint,
        population=population,
        spread=spread,
        engine=engine,
        sampler=sampler,
        draws=draws,
        tune=tune,
    )
    workers = Workers(jobs, scheduler)
    chosen = get_model(model)
    label = chosen._label
    (problem,) = options.problems({label: chosen._definition}, trials).values()
    with progress_bar(label, progress) as report:
        record = solve(problem, workers, report)
    warn(_announced(label, record))
    return Fit(record, label)


def fit_models(
    trials: Trials,
    models: ModelSources,
    *,
    method: str = "hierarchical",
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    priors: Priors = None,
    formula: Formula = None,
    reference: Reference = None,
    joint: str | None = None,
    population: str = "independent",
    spread: Formula = None,
    engine: str = "fused",
    sampler: str | None = None,
    draws: int | None = None,
    tune: int | None = None,
    progress: bool = True,
) -> dict[str, Fit]:
    """Fit several models, given as a list or by label, with the options of `fit`. Returns label -> Fit.

    A model that fails is left out with a warning, and the others are kept.
    """
    options = FitOptions(
        method=method,
        seed=seed,
        priors=priors,
        formula=formula,
        reference=reference,
        joint=joint,
        population=population,
        spread=spread,
        engine=engine,
        sampler=sampler,
        draws=draws,
        tune=tune,
    )
    workers = Workers(jobs, scheduler)
    problems = options.problems(definitions(models), trials)
    with progress_bar(count(len(problems), "model"), progress) as report:
        if len(problems) == 1:
            # The workers then share its participants.
            outcomes = [attempt(problem, workers, report) for problem in problems.values()]
        else:
            outcomes = workers.map(attempt, list(problems.values()), report, options.method)
    fits: ByModel[Fit] = ByModel()
    failures = []
    for label, outcome in zip(problems, outcomes, strict=True):
        if isinstance(outcome, FailedFit):
            warn([f"{label}: {outcome.issue}"])
            failures.append(outcome.issue)
        else:
            assert isinstance(outcome, FitRecord)
            warn(_announced(label, outcome))
            fits[label] = Fit(outcome, label)
    if not fits:
        raise RuntimeError(f"Every fit failed: {listing(failures, 3)}")
    return fits


def from_pymc(
    model: Any, tree: xr.DataTree, *, seed: int | None = None, jobs: int | None = None, progress: bool = True
) -> Fit:
    """Make a fit of a model from `to_pymc`, which you may have added to, and of its draws from `pm.sample`.

    If you added observed variables or potentials, the fit has no evidence and no Bayes factors: they would
    be of other data than those of the fits that it is compared with.

    Args:
        seed: For the evidence, and whatever else is later simulated from the fit.
    """
    name = origin_of(model).problem.definition.name
    from bayes_dl.inference.exchange.returning import record_from  # imports PyTensor

    with progress_bar(name, progress) as report:
        record = record_from(model, tree, resolve_seed(seed), Workers(jobs), report)
    warn(_announced(name, record))
    # Without additions, `to_pymc` can build the graph by either engine.
    extended = record.problem.settings.added or record.problem.settings.also_observed
    return Fit(record, graph=model if extended else None)


def load(path: str | PathLike[str]) -> Fit | MixtureFit:
    """Open a saved fit or mixture. A fit can be compared, generalized and simulated without sampling."""
    record = load_record(path)
    return Fit(record) if isinstance(record, FitRecord) else MixtureFit(record)


def _announced(label: str, record: FitRecord) -> list[str]:
    """List the warnings that a new fit raises. Those of its trials were raised when they were read."""
    return [f"{label}: {text}" for text in warnings_of(record.issues)]
