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
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.interface import settle_engine
from bayes_dl.errors import InputError, count
from bayes_dl.evaluation.cohorts import whole_number
from bayes_dl.evaluation.estimates.mixture import guessing, mixture_tables, sentences
from bayes_dl.inference.fitting import checked_problem, solve
from bayes_dl.inference.hierarchical.fit import DRAWS
from bayes_dl.inference.mixture import GUESS
from bayes_dl.inference.mixture.fit import MixtureRecord, check_labels, solve_mixture
from bayes_dl.inference.mixture.storage import mixture_draws, save_mixture
from bayes_dl.inference.progress import Report, progress_bar
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.inference.seeds import settle_seed
from bayes_dl.inference.tree import population_variables
from bayes_dl.inference.workers import Workers

FEWEST_DRAWS = 100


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
        super().__init__(mixture_tables(record), mixture_warnings(record))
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
            for name, block in population_variables(own.problem, own.phi).items():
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
        yield from flagged(self.warnings)


def mixture_warnings(record: MixtureRecord) -> list[str]:
    """About the mixture and its evidence, and about each model beside it."""
    return [f"{label}: {own['warning']}" for label, own in record.scores.items() if own["warning"]]


def _is_guess(model: object) -> bool:
    return isinstance(model, str) and model.lower() == GUESS


def mixture_models(models: ModelSources) -> tuple[dict[str, Definition], bool]:
    """Those with parameters by label, and whether `guess` is among them."""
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
    return chosen, guess


def mixture_of(
    models: Mapping[str, Problem | FitRecord],
    guess: bool,
    workers: Workers,
    report: Report,
    draws: int = DRAWS,
) -> MixtureRecord:
    """The mixture starts from each model's fit to everyone, which is made here unless it is given."""
    no_maxima = pd.Series(dtype=float)
    alone = {
        label: solve(own, workers, report, no_maxima) if isinstance(own, Problem) else own
        for label, own in models.items()
    }
    return solve_mixture(alone, guessing(next(iter(alone.values())).problem, guess), workers, report, draws)


def fit_mixture(
    trials: Trials,
    models: ModelSources,
    *,
    seed: int | None = None,
    population: str = "independent",
    draws: int = DRAWS,
    jobs: int | None = None,
    progress: bool = True,
) -> MixtureFit:
    """Fit a mixture to one task: each person follows one model, and each model has its own population.

    Args:
        models: Two to six, as a list or by label. "guess" is uniform choice, for people who did not try.
            For other priors, give models from `get_model(..., priors=...)`.
        population: As for `fit`, for every model's population.
        draws: Draws per chain, from 100 up. Raise it if the fit has not converged.
    """
    (chosen, guess), workers, seed = mixture_models(models), Workers(jobs), settle_seed(seed)
    draws = whole_number("draws", draws, FEWEST_DRAWS)
    problems = {
        label: checked_problem(definition, trials, method="hierarchical", seed=seed, population=population)
        for label, definition in chosen.items()
    }
    with progress_bar("mixture", progress) as report:
        record = mixture_of(problems, guess, workers, report, draws)
    warn(mixture_warnings(record))
    return MixtureFit(record)
