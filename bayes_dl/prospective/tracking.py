"""One person's posterior, step by step, by importance sampling with a proposal that follows it.

Every step weighs the same points by the whole run so far. When the weights grow uneven, new points come from
a proposal that is fitted to the old ones. No point is ever copied, so errors do not build up.
"""

import itertools
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import special

from bayes_dl.arrays import Array
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.kernel.codegen import SCORED
from bayes_dl.engine.kernel.scorer import FusedScorer
from bayes_dl.engine.latent import natural
from bayes_dl.engine.step import FRESH, trial_columns
from bayes_dl.errors import InputError
from bayes_dl.modelling.runs import Layout, Runs
from bayes_dl.stats.adaptive import ImportanceSettings, WeightedPoints, adapt_proposal, sample_one
from bayes_dl.stats.importance import normalised
from bayes_dl.stats.mixture import Mixture

# `benchmarks/prospective.py` times these, and `validation/one_person.py` holds them against `assess`.
FOLLOWING = ImportanceSettings(
    sweeps=4, fitted_points=768, fitting_ess=62.5, fitting_ess_per_dim=0, points=2048, wanted_ess=250
)
# Estimates are asked for less often than steps are taken, so they can afford to be more exact.
ESTIMATING = replace(FOLLOWING, points=6144, wanted_ess=1500, most_rounds=4)
# New points are also drawn when the effective size has fallen to this share of what it was.
DECLINE = 0.6
FORECAST_POINTS = 512

# The layout's columns and `afresh`, unscaled, with labels as positions.
type Steps = Mapping[str, Array]


class Filter:
    """The posterior of one person's latent values, given the steps so far."""

    def __init__(
        self, definition: Definition, prior: Mixture, layout: Layout, scale: float, rng: np.random.Generator
    ) -> None:
        self._program = definition.program
        self._parameters = list(definition.parameters.values())
        self._prior = prior
        self._layout = layout
        self._scale = scale
        self._rng = rng
        self._remembers = bool(self._program.start) or any(node[0] == "trial" for node in self._program.nodes)

        self._history: Steps = {name: np.zeros(0) for name in ("afresh", *dict(layout.columns))}
        # The same points twice: weighted for the prior, and for the posterior so far.
        self._of_prior = WeightedPoints.equal(prior.sample(FOLLOWING.points, rng))
        self._of_posterior = self._of_prior
        self._theta = natural(self._parameters, self._of_prior.points)
        self._least_ess = DECLINE * FOLLOWING.points
        # The kernel is compiled now, so that no trial has to wait for it.
        self.forecast(dict.fromkeys(self._history, np.zeros(1)), list(layout.choices))

    def __len__(self) -> int:
        return len(self._history["afresh"])

    @property
    def run_so_far(self) -> Runs:
        """The steps that were taken in, as one unscaled run."""
        return self._one_run(self._history)

    def update(self, step: Steps) -> None:
        """Take in one step. If the model rules it out, raise and stay as before."""
        history = {name: np.append(values, step[name]) for name, values in self._history.items()}
        run = self._one_run(history)
        of_prior = self._of_prior
        theta = self._theta
        # Points are renewed before the step is scored, so that no step scores the run twice.
        renewing = self._of_posterior.ess < self._least_ess
        if renewing:
            proposal = adapt_proposal(self._of_posterior, self._prior.as_normal, FOLLOWING, self._rng)
            of_prior = WeightedPoints.drawn(self._prior.log_density, proposal, FOLLOWING.points, self._rng)
            theta = natural(self._parameters, of_prior.points)
        loglik = self._scorer(run, run.counted).loglik(theta)
        of_posterior = WeightedPoints(of_prior.points, of_prior.log_weights + loglik)
        if np.isnan(loglik).any() or not of_posterior.has_weight:
            raise InputError("The model gives this choice no probability, so the trial was not taken in.")

        self._history = history
        self._of_prior = of_prior
        self._of_posterior = of_posterior
        self._theta = theta
        if renewing:
            self._least_ess = max(FOLLOWING.wanted_ess, DECLINE * float(of_posterior.ess))

    def posterior(self, rng: np.random.Generator) -> tuple[Array, bool]:
        """Return equally weighted draws (latent, draw), and whether they are reliable. Nothing is changed."""
        if not len(self):
            return self._prior.sample(ESTIMATING.points, rng), True
        run = self.run_so_far
        scorer = self._scorer(run, run.counted)

        def log_posterior(eta: Array) -> Array:
            return np.asarray(self._prior.log_density(eta) + scorer.loglik(natural(self._parameters, eta)))

        found = sample_one(log_posterior, self._of_posterior, self._prior.as_normal, ESTIMATING, rng)
        return found.resampled(ESTIMATING.points, rng), bool(found.ess >= FOLLOWING.wanted_ess)

    def forecast(self, offers: Steps, open_choices: list[str]) -> Array:
        """Return the probability (point, offer, option) of each option of the first open choice.

        The points are equally weighted. Each probability is joint with any choices that the offers hold
        already, and later choices are summed out.
        """
        options = [self._layout.choices[name].options for name in open_choices]
        responses = np.array(list(itertools.product(*map(range, options))))
        n_offers = len(offers["afresh"])
        # There is a run for each offer and each response to it.
        last_step = {name: values.repeat(len(responses)) for name, values in offers.items()}
        last_step |= dict(zip(open_choices, np.tile(responses.T, n_offers), strict=True))
        columns = {}
        for name, values in last_step.items():
            # A model with no memory needs no history, which matters where there are many offers.
            past = self._history[name] if self._remembers else np.zeros(0)
            columns[name] = np.column_stack([np.broadcast_to(past, (len(values), len(past))), values])
        runs = self._runs(columns)

        # The points are picked evenly and not at random, so that asking changes nothing that follows.
        marks = (np.arange(FORECAST_POINTS) + 0.5) / FORECAST_POINTS
        theta = self._theta[:, np.searchsorted(normalised(self._of_posterior.log_weights).cumsum(), marks)]
        scorer = self._scorer(runs, np.arange(runs.width) == runs.width - 1)
        loglik = scorer.loglik(theta[:, :, None].repeat(len(runs), axis=2))
        return np.asarray(np.exp(loglik).reshape(FORECAST_POINTS, n_offers, options[0], -1).sum(axis=3))

    def _one_run(self, steps: Steps) -> Runs:
        return self._runs({name: values[None] for name, values in steps.items()})

    def _runs(self, columns: Steps) -> Runs:
        """Make runs of columns (run, step)."""
        size, width = columns["afresh"].shape
        return Runs(("",) * size, self._layout, columns, np.broadcast_to(np.arange(width), (size, width)))

    def _scorer(self, runs: Runs, scored: Array) -> FusedScorer:
        # FRESH is always given, so that the first restart does not need another kernel.
        columns = {FRESH: np.zeros(runs.row.shape), SCORED: np.broadcast_to(scored, runs.row.shape)}
        columns |= trial_columns(self._program, runs.in_model_units(self._scale))
        return FusedScorer(self._program, self._layout, columns)


def information(forecast: Array) -> Array:
    """Return each offer's mutual information of the response and the parameters (Cavagnaro et al. 2010).

    I = H(mean of p) - mean of H(p), over the posterior, with H the entropy of the response.
    """
    entropy_of_mean = special.entr(forecast.mean(axis=0)).sum(axis=1)
    mean_entropy = special.entr(forecast).sum(axis=2).mean(axis=0)
    return np.asarray(entropy_of_mean - mean_entropy)
