"""Mixtures of models: different people follow different models."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, NoReturn

import pandas as pd
import xarray as xr

from bayes_dl import plots
from bayes_dl.api.display import Result, Shown, flagged, table, warn
from bayes_dl.api.fits import Fit
from bayes_dl.api.labelled import as_list
from bayes_dl.api.model import ModelSources, definitions
from bayes_dl.data.trials import Trials
from bayes_dl.engine.cache import make_pytensor_importable, without_c_compiler
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.interface import check_engine
from bayes_dl.errors import InputError, count, warnings_of
from bayes_dl.evaluation.cohorts import whole_number
from bayes_dl.evaluation.estimates.mixture import mixture_tables, sentences
from bayes_dl.evaluation.estimates.posterior import tidy_mixture_draws
from bayes_dl.inference.fitting import solve_mixture
from bayes_dl.inference.mixture import GUESS
from bayes_dl.inference.mixture.record import FEWEST_DRAWS, MixtureRecord, check_labels
from bayes_dl.inference.options import FitOptions
from bayes_dl.inference.progress import progress_bar
from bayes_dl.inference.sampler_settings import SamplerSettings
from bayes_dl.inference.storage import save_record
from bayes_dl.inference.tree import mixture_draws, population_variables
from bayes_dl.inference.workers import Workers


class NeedsOneModel(InputError, AttributeError):
    """A mixture was asked for something that only the fit of one model has."""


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
        super().__init__(mixture_tables(record), record.all_issues)
        self._record = record

    @property
    def trials(self) -> Trials:
        return self._record.problem.trials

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
        from bayes_dl.engine.pymc_model import build_mixture

        record = self._record
        models = [(own.definition, own.problem.population) for own in record.components.values()]
        guess = record.problem.guess_loglik
        with without_c_compiler():
            return build_mixture(record.labels, models, guess, record.problem.runs, check_engine(engine))

    def to_frame(self, *, draws: int | None = None) -> pd.DataFrame:
        """The draws of `tree` as a tidy table, as for `Fit.to_frame`, with a further column for the model."""
        warn(warnings_of(self._record.issues))
        return tidy_mixture_draws(self._record, draws)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(Fit, name):
            raise AttributeError(f"A MixtureFit has no attribute {name!r}.", name=name, obj=self)
        raise NeedsOneModel(
            f"`{name}` needs one model for everyone, and a mixture has several. Its draws are in `tree` and "
            "`to_frame()`. For the rest, fit one model, to everyone or to its members with "
            "trials.select(participant=[...])."
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write one netCDF file, which `load` opens."""
        save_record(self._record, path)

    def plot(self, *, ax: Any = None) -> Any:
        """Each participant's probability of following each model. Returns matplotlib axes."""
        return plots.membership(self.membership, ax=ax)

    def _sections(self) -> Iterable[Shown]:
        problem = self._record.problem
        people = count(len(problem.trials.participants), "participant")
        yield f"A mixture of models, fitted to {people} on {problem.task} (seed {self.seed})"
        yield self.shares[["model", "share", "lower", "upper", "members"]]
        yield "Beside each model alone (delta is the mixture's lead):"
        yield self.evidence.drop(columns=["task", "elpd_mcse", "warning", "status"])
        yield from sentences(self._tables)[1:]
        yield from flagged(self.warnings)


def _is_guess(model: object) -> bool:
    return isinstance(model, str) and model.lower() == GUESS


def mixture_models(models: ModelSources) -> tuple[dict[str, Definition], bool]:
    """Return the models that have parameters by label, and whether `guess` is among the given ones."""
    if not isinstance(models, Mapping):
        models = as_list(models)
    guess = any(_is_guess(model) for model in as_list(models))
    others: Any
    if isinstance(models, Mapping):
        others = {label: model for label, model in models.items() if not _is_guess(model)}
    else:
        others = [model for model in models if not _is_guess(model)]
    chosen = definitions(others) if others else {}
    if GUESS in chosen:
        raise InputError(f"{GUESS!r} stands for uniform choice, so give that model another label.")
    check_labels([*chosen, GUESS] if guess else list(chosen))
    unnamed = [{**definition.to_json(), "name": ""} for definition in chosen.values()]
    if any(unnamed.count(own) > 1 for own in unnamed):
        raise InputError("A mixture cannot tell two copies of one model apart. Give them different priors.")
    return chosen, guess


def fit_mixture(
    trials: Trials,
    models: ModelSources,
    *,
    seed: int | None = None,
    population: str = "independent",
    draws: int = SamplerSettings.draws,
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
    chosen, guess = mixture_models(models)
    workers = Workers(jobs)
    options = FitOptions(seed=seed, population=population, draws=whole_number("draws", draws, FEWEST_DRAWS))
    problem = options.mixture_problem(chosen, guess, trials)
    with progress_bar("mixture", progress) as report:
        record = solve_mixture(problem, workers, report)
    # The warnings of the trials were raised when they were read.
    warn(warnings_of(record.score_issues))
    return MixtureFit(record)
