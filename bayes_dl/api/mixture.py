"""Mixtures of models: different people follow different models."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, NoReturn

import pandas as pd
import xarray as xr

from bayes_dl.api.display import Result, draw, flagged, table, warn
from bayes_dl.api.model import ModelSources, definitions
from bayes_dl.data.trials import Trials
from bayes_dl.engine.cache import make_pytensor_importable, without_c_compiler
from bayes_dl.engine.interface import settle_engine
from bayes_dl.errors import InputError, count
from bayes_dl.evaluation.estimates.mixture import guessing, mixture_tables, sentences
from bayes_dl.inference.draws import Report
from bayes_dl.inference.fitting import pose, solve
from bayes_dl.inference.mixture import GUESS
from bayes_dl.inference.mixture.fit import MixtureRecord, check_labels, solve_mixture
from bayes_dl.inference.mixture.storage import mixture_draws, save_mixture
from bayes_dl.inference.progress import progress_bar
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.inference.seeds import settle_seed
from bayes_dl.inference.tree import labelled_blocks
from bayes_dl.inference.workers import Workers
from bayes_dl.modelling.parameter import Priors


class MixtureFit(Result):
    """Several models fitted together, with each person following one of them."""

    shares = table(
        "mixture_shares", "The share of the population that follows each model, with its 95% interval."
    )
    membership = table("mixture_membership", "Each participant's probability of following each model.")
    parameters = table(
        "mixture_parameters", "Estimates under each model that a person has a 5% chance to follow."
    )
    population = table("mixture_population", "The population of each model's followers.")
    evidence = table(
        "mixture_evidence", "The mixture beside each model alone. `delta` is the mixture's lead."
    )

    def __init__(self, record: MixtureRecord) -> None:
        super().__init__(mixture_tables(record), record.warnings)
        self._record = record

    @property
    def seed(self) -> int:
        """The seed that was given or drawn. It repeats the fit."""
        return self._record.problem.settings.seed

    @property
    def tree(self) -> xr.DataTree:
        """A copy of the draws of the shares, memberships and populations, named as in `to_pymc`."""
        draws = mixture_draws(self._record)
        for label, own in self._record.components.items():
            assert own.phi is not None
            for name, block in labelled_blocks(own.problem, own.problem.population.values(own.phi)).items():
                draws[f"{label}::{name}"] = block.rename({dim: f"{label}::{dim}" for dim in block.dims[2:]})
        return xr.DataTree.from_dict({"posterior": draws.copy(deep=True)})

    def to_pymc(self, *, engine: str = "scan") -> Any:
        """The `pm.Model` whose posterior this fit holds. `engine` is as for `Fit.to_pymc`."""
        make_pytensor_importable()
        from bayes_dl.engine.pymc_mixture import build_mixture

        record = self._record
        models = [(own.definition, own.problem.population) for own in record.components.values()]
        guess = guessing(record.problem, GUESS in record.labels)
        with without_c_compiler():
            return build_mixture(record.labels, models, guess, record.problem.runs, settle_engine(engine))

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            "This needs one model for everyone, and a mixture has several. Its draws are in `tree`. For the "
            "rest, fit one model, to everyone or to its members with trials.select(participant=[...])."
        )

    predict = regressors = to_arviz = to_frame = _refuse

    def save(self, path: str | PathLike[str]) -> None:
        """Write one netCDF file, which `load` opens."""
        save_mixture(self._record, path)

    def plot(self, *, ax: Any = None) -> Any:
        """Each participant's probability of following each model. Returns matplotlib axes."""
        return draw("membership", self.membership, ax=ax)

    def _sections(self) -> Iterable[str | pd.DataFrame]:
        problem = self._record.problem
        people = count(len(problem.trials.participants), "participant")
        yield f"A mixture of models, fitted to {people} on {problem.task} (seed {self.seed})"
        yield self.shares[["model", "share", "lower", "upper", "members"]]
        yield "Beside each model alone (delta is the mixture's lead):"
        yield self.evidence.drop(columns=["task", "elpd_mcse", "warning"])
        yield from sentences(self._tables)[1:]
        yield from flagged(mixture_warnings(self._record))


def mixture_warnings(record: MixtureRecord) -> list[str]:
    """About the mixture, and about each evidence beside it."""
    found = {label: own["warning"] for label, own in record.scores.items() if own["warning"]}
    unsaid = [text for text in record.warnings if text not in " ".join(found.values())]
    return [*unsaid, *(f"{label}: {text}" for label, text in found.items())]


def _is_guess(model: object) -> bool:
    return isinstance(model, str) and model.lower() == GUESS


def pose_mixture(
    trials: Trials, models: ModelSources, seed: int, priors: Priors, population: str
) -> tuple[dict[str, Problem], bool]:
    """Each model's problem by label, and whether `guess` is among them."""
    real: Any
    if isinstance(models, Mapping):
        given, real = list(models.values()), {label: m for label, m in models.items() if not _is_guess(m)}
    else:
        given = [models] if isinstance(models, str) or not isinstance(models, Iterable) else list(models)
        real = [model for model in given if not _is_guess(model)]
    chosen, guess = definitions(real) if real else {}, len(real) < len(given)
    if GUESS in chosen:
        raise InputError(f"{GUESS!r} stands for uniform choice, so give that model another label.")
    check_labels([*chosen, GUESS] if guess else list(chosen))
    fingerprints = [{**definition.to_json(), "name": ""} for definition in chosen.values()]
    if any(fingerprints.count(own) > 1 for own in fingerprints):
        raise InputError("A mixture cannot tell two copies of one model apart. Give them different priors.")
    problems = {}
    for label, definition in chosen.items():
        own = (
            {n: v for n, v in priors.items() if n in definition.declared}
            if isinstance(priors, Mapping)
            else priors
        )
        problems[label] = pose(
            definition, trials, method="hierarchical", seed=seed, priors=own, population=population
        )
    return problems, guess


def mixture_of(
    alone: Mapping[str, FitRecord], guess: bool, workers: Workers, report: Report
) -> MixtureRecord:
    return solve_mixture(alone, guessing(next(iter(alone.values())).problem, guess), workers.cores, report)


def fit_mixture(
    trials: Trials,
    models: ModelSources,
    *,
    seed: int | None = None,
    population: str = "independent",
    jobs: int | None = None,
    progress: bool = True,
) -> MixtureFit:
    """Fit a mixture to one task: each person follows one model, and each model has its own population.

    Args:
        models: Two to six, as a list or by label. "guess" is uniform choice, for people who did not try.
            For other priors, give models from `get_model(..., priors=...)`.
        population: As for `fit`, for every model's population.
    """
    workers, no_maxima = Workers(jobs), pd.Series(dtype=float)
    problems, guess = pose_mixture(trials, models, settle_seed(seed), None, population)
    with progress_bar("mixture", progress) as report:
        alone = {label: solve(problem, workers, report, no_maxima) for label, problem in problems.items()}
        record = mixture_of(alone, guess, workers, report)
    warn(record.warnings)
    return MixtureFit(record)
