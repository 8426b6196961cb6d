"""What a fit says about each trial. It is worked out a participant at a time, and never stored."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from bayes_dl.arrays import Array
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.kernel.scorer import FusedScorer
from bayes_dl.engine.observed import observed_name, observed_values
from bayes_dl.evaluation.criteria.baselines import chosen
from bayes_dl.inference.record import FitRecord
from bayes_dl.inference.tree import scored_coordinates
from bayes_dl.modelling.runs import Runs
from bayes_dl.native.exponential import exp_reusing
from bayes_dl.stats import criteria
from bayes_dl.stats.convergence import mean_error
from bayes_dl.stats.importance import PARETO_K_LIMIT, log_sum_exp, means_over_draws, normalised, pareto_smooth

# Above this variance of a trial's log-likelihood, WAIC is unreliable (Vehtari, Gelman & Gabry 2017).
WAIC_VARIANCE_LIMIT = 0.4
# Mean probabilities need far fewer draws than the tails that LOO rests on.
DRAWS_FOR_MEANS = 256
# The chance of a timed choice can take a quadrature at each draw.
DRAWS_FOR_CHOICES = 1000


def each_run(record: FitRecord) -> Iterator[tuple[int, Runs, FusedScorer, Array]]:
    """Yield each scorable run, task by task: its participant's position, itself, its scorer and its draws."""
    for _, runs, theta in record.by_task():
        for i in np.flatnonzero(runs.scorable).tolist():
            run = runs.take([i])
            yield i, run, record.definition.scorer(run), theta[:, :, i]


def scored_pointwise(scorer: FusedScorer, run: Runs, theta: Array) -> Array:
    """Give the log-likelihood (response, draw) of each scored response of one run, which the scorer is of."""
    pointwise = scorer.pointwise(theta)
    scored = run.scored[0]
    return pointwise if scored.all() else pointwise[scored]


def thinned(theta: Array, size: int = DRAWS_FOR_MEANS) -> Array:
    return theta[:, :: max(1, theta.shape[1] // size)]


def random_loglik(definition: Definition, runs: Runs) -> Array:
    """Give each participant's log-likelihood for responding at random, in all that the model scores."""
    layout = runs.layout
    if layout.scored == layout.choices:
        return runs.chance_loglik
    time_of = {choice: time for time, choice in layout.times.items()}
    densities = []
    for first, response in zip(layout.responses, definition.program.responses, strict=True):
        names = [first, time_of[first]] if first in time_of else [first]
        columns = [layout.scored[name] for name in names]
        densities.append(response.baseline_log_density(columns, [runs.values[name] for name in names]))
    return np.asarray(np.where(runs.scored, runs.by_choice(densities), 0).sum(axis=1))


def predictive_responses(record: FitRecord, rng: np.random.Generator) -> Array:
    """Draw each scored response again at each draw, one step ahead of the observed history.

    The first axis is the draw, and the others are those of the graph's observed variable. The responses of a
    participant whose fit failed are -1.
    """
    parts = []
    for i, run, scorer, theta in each_run(record):
        n_draws = theta.shape[1]
        copies = run.take(np.zeros(n_draws, dtype=int))
        # A rating that was not asked for is not scored, and stays empty.
        drawn = {
            name: np.where(np.isnan(copies.values[name]), np.nan, values.T)
            for name, values in scorer.trace(theta).draw(rng).items()
        }
        values = observed_values(replace(copies, values={**copies.values, **drawn}))
        parts.append(np.where(record.fitted[i], values.reshape(n_draws, -1, *values.shape[1:]), -1))
    return np.concatenate(parts, axis=1)


def log_likelihood(record: FitRecord) -> xr.DataArray:
    """The log-likelihood of each scored response at each draw, as (chain, draw, scored)."""
    coordinates = scored_coordinates(record.problem).drop_dims("response_column", errors="ignore")
    chains, draws = record.theta.shape[1:3]
    values = np.empty((chains * draws, coordinates.sizes["scored"]))
    first = 0
    for _, run, scorer, theta in each_run(record):
        part = scored_pointwise(scorer, run, theta)
        values[:, first : first + len(part)] = part.T
        first += len(part)
    coords = {"chain": range(chains), "draw": range(draws), **coordinates.coords}
    name = observed_name(record.problem.layout)
    return xr.DataArray(values.reshape(chains, draws, -1), coords, ("chain", "draw", "scored"), name=name)


def _by_participant(record: FitRecord, values: Array) -> pd.Series:
    """Label the values, with NaN for whoever has no fit or no scored choice."""
    scorable = np.any([runs.scorable for runs in record.problem.runs.values()], axis=0)
    return pd.Series(values, record.people.index).where(record.fitted & scorable)


def squared_errors(record: FitRecord) -> pd.Series:
    """Each participant's sum of (mean predicted probability - 1 if chosen, else 0)^2, over all options."""
    sums = np.zeros(len(record.people))
    for i, run, scorer, theta in each_run(record):
        if not record.fitted[i]:
            continue
        for column, log_probability in scorer.trace(thinned(theta)).log_probability.items():
            errors = exp_reusing(log_probability).mean(axis=2) - chosen(run, column)[..., 0]
            sums[i] += np.square(errors[:, run.counted[0]]).sum()
    return _by_participant(record, sums)


class TrialScore(NamedTuple):
    """Each participant's elpd, at how many of their choices it is unreliable, and the error of the total."""

    elpd: pd.Series
    n_unreliable: pd.Series
    mcse: float


class LeftOutTrials(NamedTuple):
    loo: TrialScore
    waic: TrialScore


class _Sums:
    """A `TrialScore` while it is added up. `influence` is how much each draw moves it, to first order."""

    def __init__(self, record: FitRecord) -> None:
        self.record = record
        self.elpd = np.zeros(len(record.people))
        self.n_unreliable = np.zeros(len(record.people))
        self.influence = np.zeros(record.theta[0, ..., 0].size)

    def finished(self) -> TrialScore:
        record = self.record
        mcse = float(mean_error(self.influence.reshape(record.theta.shape[1:3])))
        return TrialScore(
            _by_participant(record, self.elpd), _by_participant(record, self.n_unreliable), mcse
        )


def left_out_trials(record: FitRecord) -> LeftOutTrials:
    """PSIS-LOO and WAIC, in one pass over the log-likelihoods (Vehtari, Gelman & Gabry 2017)."""
    loo = _Sums(record)
    waic = _Sums(record)
    for i, run, scorer, theta in each_run(record):
        if not record.fitted[i]:
            continue
        pointwise = scored_pointwise(scorer, run, theta)

        elpd, pareto_k = criteria.loo(pointwise)
        loo.elpd[i] += elpd.sum()
        loo.n_unreliable[i] += (pareto_k > PARETO_K_LIMIT).sum()
        loo.influence += means_over_draws(-pointwise).influence

        terms = criteria.waic_in_full(pointwise)
        waic.elpd[i] += terms.elpd.sum()
        waic.n_unreliable[i] += (terms.variance > WAIC_VARIANCE_LIMIT).sum()
        waic.influence += terms.influence
    return LeftOutTrials(loo.finished(), waic.finished())


def left_out_choices(record: FitRecord) -> TrialScore:
    """Score each answered choice by PSIS-LOO, whatever else the model explains.

    The choice is left out together with its time, by the weights w = 1 / p(choice, time), and then the choice
    alone is predicted: elpd = ln sum_s w_s p(choice | theta_s). Without times this is the usual score.
    """
    step = max(1, record.theta[0, ..., 0].size // DRAWS_FOR_CHOICES)
    record = replace(record, theta=record.theta[:, :, ::step])
    sums = _Sums(record)
    for i, run, scorer, theta in each_run(record):
        if not record.fitted[i]:
            continue
        responses = list(run.layout.responses)
        whole = scorer.pointwise(theta).reshape(-1, len(responses), theta.shape[1])
        trials = np.flatnonzero((run.counted & run.responded)[0])
        if not trials.size:
            continue
        for column, log_probability in scorer.trace(theta).log_probability.items():
            of_choice = log_probability[run.values[column][0, trials].astype(int), trials]
            left_out = whole[trials - run.layout.unscored_trials, responses.index(column)]
            log_weights, pareto_k = pareto_smooth(-left_out)
            sums.elpd[i] += log_sum_exp(log_weights + of_choice).sum()
            sums.n_unreliable[i] += (pareto_k > PARETO_K_LIMIT).sum()
            moved = normalised(log_weights + of_choice) - normalised(log_weights)
            sums.influence += moved.sum(axis=0) * theta.shape[1]
    return sums.finished()
