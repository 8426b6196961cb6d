"""Simulate from known parameters, fit, and compare: parameter recovery, model recovery and calibration."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.design import Design
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.latent import natural
from bayes_dl.engine.population import Population
from bayes_dl.errors import Severity
from bayes_dl.evaluation.cohorts import cohort, simulated_ids
from bayes_dl.evaluation.criteria.pointwise import each_run
from bayes_dl.evaluation.criteria.registry import CRITERIA
from bayes_dl.evaluation.criteria.scores import score
from bayes_dl.evaluation.criteria.thorough import add_extras
from bayes_dl.evaluation.estimates.people import parameters_table
from bayes_dl.evaluation.estimates.population import population_table
from bayes_dl.evaluation.people import columns_of, recording
from bayes_dl.evaluation.playing import REDRAWS, invalid_people, simulated_trials, valid_people
from bayes_dl.evaluation.table_spec import Evaluation, Tables
from bayes_dl.inference.fitting import HERE, NO_MAXIMA, solve
from bayes_dl.inference.options import FitOptions
from bayes_dl.inference.progress import Report, silent
from bayes_dl.inference.record import FailedFit, FitRecord, Problem
from bayes_dl.inference.seeds import stream
from bayes_dl.inference.workers import Workers
from bayes_dl.modelling.task import Task

# An estimate within this share of the range has been recovered. Without a range, of 4 prior scales.
TOLERANCE = 0.1
# How much better the truth must fit than anything found before the search is said to have failed.
MISSED_BY = {"mle": 0.01, "individual": 2.0, "hierarchical": 2.0}
RECOVERED = "recovered"
SEARCH_FAILED = "search failed"
NOT_IDENTIFIABLE = "not identifiable"
RANKED_DRAWS = 200
THOROUGH_CRITERIA = ("mdl", "elpd_future")


class Truth(NamedTuple):
    """One simulated cohort's true values."""

    parameters: pd.DataFrame  # a row per participant and a column per parameter
    phi: Array | None  # the population (entry, 1), where it was drawn from its prior

    @property
    def theta(self) -> Array:
        """The parameters as (parameter, participant)."""
        return np.asarray(self.parameters.to_numpy().T)


@dataclass(frozen=True)
class Generator:
    """A model that makes data, with its people's `parameters`, their `population`, or else its prior."""

    definition: Definition
    parameters: Any = None
    population: Any = None

    @property
    def uses_prior(self) -> bool:
        return self.parameters is None and self.population is None

    def truth(self, method: str, size: int, task: Task, rng: np.random.Generator) -> Truth:
        """Draw a cohort that is valid on the task. The prior is that of the method, as calibration needs."""
        if not (self.uses_prior and method == "hierarchical"):
            draw = partial(cohort, self.definition, size, self.parameters, self.population)
            return Truth(valid_people(self.definition, draw, [task], rng), None)
        truth = self._from_hierarchical_prior(size, rng)
        for _ in range(REDRAWS):
            if not invalid_people(self.definition, truth.parameters, [task], rng).any():
                break
            # A fit's prior is cut to where everyone is valid, so the population is drawn again too.
            truth = self._from_hierarchical_prior(size, rng.spawn(1)[0])
        return truth

    def _from_hierarchical_prior(self, size: int, rng: np.random.Generator) -> Truth:
        parameters = self.definition.parameters
        ids = simulated_ids(size)
        population = Population(parameters, Design(), pd.DataFrame(index=ids))
        phi = population.sample_prior(1, rng)
        eta = population.latent(phi, rng.standard_normal((population.dim, 1, size)))
        theta = natural(list(parameters.values()), eta[:, 0])
        return Truth(pd.DataFrame(theta.T, index=ids, columns=list(parameters)), phi)


@dataclass(frozen=True, kw_only=True)
class PlannedFit:
    """One simulated cohort, and one model to fit to it.

    Attributes:
        generator: The label of the model that made the data.
        fitted: That of the model that is fitted.
        compare: Whether the fit is scored for model recovery.
        calibrate: Whether the true values are ranked among its draws.
        extras: The costly criteria to add.
    """

    generator: str
    fitted: str
    repeat: int
    problem: Problem
    truth: Truth
    compare: bool
    calibrate: bool
    extras: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class RecoveryPlan:
    """A recovery study: each model makes `repeats` cohorts of `size` people, and every model fits each."""

    generators: Mapping[str, Generator]
    task: Task
    method: str
    size: int
    repeats: int
    seed: int
    thorough: bool

    @property
    def n_cohorts(self) -> int:
        return self.repeats * len(self.generators)

    def fits(self) -> list[PlannedFit]:
        """Simulate all cohorts, and list the fits that are to be made."""
        return [
            fit
            for label in self.generators
            for repeat in range(self.repeats)
            for fit in self._fits_of_cohort(label, repeat)
        ]

    def _fits_of_cohort(self, label: str, repeat: int) -> list[PlannedFit]:
        generator = self.generators[label]
        rng = stream(self.seed, "recover", label, repeat)
        of_rivals = columns_of(rival.definition for rival in self.generators.values())
        task = recording(self.task, of_rivals - columns_of([generator.definition]))
        truth = generator.truth(self.method, self.size, task, rng)
        people = pd.DataFrame(index=list(truth.parameters.index))
        trials = simulated_trials(generator.definition, [truth.theta], [task], people, rng)
        fits = []
        for fitted, rival in self.generators.items():
            options = FitOptions(method=self.method, seed=int(rng.integers(2**31)))
            planned = PlannedFit(
                generator=label,
                fitted=fitted,
                repeat=repeat,
                problem=options.problem(rival.definition, trials),
                truth=truth,
                compare=len(self.generators) > 1,
                calibrate=generator.uses_prior and self.method != "mle",
                extras=THOROUGH_CRITERIA if self.thorough else (),
            )
            fits.append(planned)
        return fits


def conduct(planned: PlannedFit, workers: Workers = HERE, report: Report = silent) -> Evaluation:
    """Make one fit. Return its rows of `criteria`, `estimates`, `outcomes`, `population` and `ranks`."""
    maxima = None if planned.compare else NO_MAXIMA
    try:
        record = solve(planned.problem, workers, report, maxima=maxima, evidence=planned.compare)
    except (ArithmeticError, np.linalg.LinAlgError) as error:
        return Evaluation({}, [FailedFit.of(error).issue])

    tables: Tables = {}
    if planned.compare:
        tables["criteria"] = _criteria(add_extras(record, planned.extras)).assign(fitted=planned.fitted)
    if planned.fitted == planned.generator:
        tables |= _against_the_truth(record, planned)
    for table in tables.values():
        table.insert(0, "model", planned.generator)
        table.insert(1, "repeat", planned.repeat)
    issues = [issue for issue in record.issues if issue.severity != Severity.NOTE]
    return Evaluation(tables, issues)


def _criteria(record: FitRecord) -> pd.DataFrame:
    """Score the fit so that higher is better: by participant, or for a hierarchical fit as a cohort."""
    scores = score(record)
    people = scores.people[[name for name in CRITERIA if name in scores.people]].dropna(axis=1, how="all")
    if record.method == "hierarchical":
        totals = {**people.sum(), **scores.totals}
        people = pd.DataFrame([totals], index=pd.Index(["all"], name="participant"))
    signs = [CRITERIA[name].sign for name in people]
    return (people * signs).reset_index().melt("participant", var_name="criterion")


class _Logliks(NamedTuple):
    """One participant's log-likelihood at their true values, and at each of the fit's draws."""

    at_truth: float
    at_draws: Array


def _against_the_truth(record: FitRecord, planned: PlannedFit) -> Tables:
    theta = planned.truth.theta
    columns = ["participant", "parameter", "estimate", "sd", "lower", "upper"]
    estimates = parameters_table(record, planned.fitted)[columns].copy()
    estimates.insert(2, "true", theta.T.ravel())
    logliks = {
        person: _Logliks(scorer.loglik(theta[:, [person]])[0], scorer.loglik(draws))
        for person, _, scorer, draws in each_run(record)
    }
    tables = {"estimates": estimates, "outcomes": _outcomes(record, estimates, logliks)}
    if record.phi is not None:
        population = population_table(record, planned.fitted)
        tables["population"] = population.drop(columns=["task", "model", "joint", "fit_task"])
    if planned.calibrate:
        tables["ranks"] = _ranks(record, planned.truth, logliks)
    return tables


def _outcomes(record: FitRecord, estimates: pd.DataFrame, logliks: Mapping[int, _Logliks]) -> pd.DataFrame:
    widths = [
        parameter.range[1] - parameter.range[0] if parameter.range else 4 * parameter.scale
        for parameter in record.definition.parameters.values()
    ]
    errors = (estimates["estimate"] - estimates["true"]).abs().to_numpy().reshape(-1, len(widths))
    is_close = (errors <= TOLERANCE * np.array(widths)).all(axis=1)
    at_truth = np.array([own.at_truth for own in logliks.values()])
    best = np.array([own.at_draws.max() for own in logliks.values()])
    # A participant without a result has NaN, and counts as missed.
    is_missed = ~(at_truth <= best + MISSED_BY[record.method])
    return pd.DataFrame(
        {
            "participant": record.people.index,
            "outcome": np.select([is_close, is_missed], [RECOVERED, SEARCH_FAILED], NOT_IDENTIFIABLE),
            "true_loglik": at_truth,
            "best_loglik": best,
        }
    )


def _ranks(record: FitRecord, truth: Truth, logliks: Mapping[int, _Logliks]) -> pd.DataFrame:
    """Rank each true value among thinned posterior draws, as a number that should be uniform on 0..1.

    The log-likelihood is ranked too: it exposes errors that leave each parameter's ranks uniform.
    """
    quantities: list[tuple[str, float, Array]] = []
    people = np.flatnonzero(record.fitted).tolist()
    if record.phi is not None and truth.phi is not None:
        labels = record.problem.population.labels(())
        quantities += zip(labels, truth.phi[:, 0], record.phi.reshape(len(labels), -1), strict=True)
        # The people of a hierarchical cohort are not independent, so only the first counts.
        people = people[:1]
    theta = record.draws()
    for person in people:
        quantities += zip(truth.parameters, truth.theta[:, person], theta[:, :, person], strict=True)
        quantities.append(("log-likelihood", *logliks[person]))

    rng = stream(record.problem.settings.seed, "ranks")
    rows = []
    for name, true, draws in quantities:
        kept = draws[:: max(1, len(draws) // RANKED_DRAWS)]
        # Ties are broken at random, and the rank is spread over its step, so that it is exactly uniform.
        rank = (kept < true).sum() + rng.random() * ((kept == true).sum() + 1)
        rows.append({"quantity": name, "rank": rank / (len(kept) + 1)})
    return pd.DataFrame(rows)
