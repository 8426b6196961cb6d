"""One person's posterior, step by step, by importance sampling with a proposal that follows it.

Every step weighs the same points by the whole run so far. When the weights grow uneven, new points come from
a mixture fitted to the old ones (Cappé et al. 2008). No point is ever copied, so errors do not build up.
"""

import itertools
from collections.abc import Mapping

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
from bayes_dl.stats.importance import effective_size, normalised, resample
from bayes_dl.stats.mixture import Mixture, fit_mixture

POINTS, FORECAST_POINTS, FITTED_POINTS, COMPONENTS = 2048, 512, 768, 4
# New points are drawn when the effective size has fallen to this share of what it was, or to FEWEST.
DECLINE, FEWEST = 0.6, 250
# Estimates are asked for less often than steps are taken, so they can afford to be more exact.
ESTIMATE_POINTS, ESTIMATE_ESS, ESTIMATE_ROUNDS = 6144, 1500, 4

type Steps = Mapping[str, Array]


class Filter:
    """Steps are the layout's columns and `afresh`, unscaled, with labels as positions."""

    def __init__(
        self, definition: Definition, prior: Mixture, layout: Layout, scale: float, rng: np.random.Generator
    ) -> None:
        self._program, self._parameters = definition.program, list(definition.parameters.values())
        self._prior, self._layout, self._scale, self._rng = prior, layout, scale, rng
        self.history: Steps = {name: np.zeros(0) for name in ("afresh", *dict(layout.columns))}
        self._eta, self._log_ratio = prior.sample(POINTS, rng), np.zeros(POINTS)
        self._theta, self._log_weights = natural(self._parameters, self._eta), self._log_ratio
        self._enough = DECLINE * POINTS
        self._remembers = bool(self._program.start) or any(node[0] == "trial" for node in self._program.nodes)
        # The kernel is compiled now, so that no trial has to wait for it.
        self.forecast(dict.fromkeys(self.history, np.zeros(1)), list(layout.choices))

    def __len__(self) -> int:
        return len(self.history["afresh"])

    def runs(self, values: Steps) -> Runs:
        """From columns (run, step)."""
        size, width = values["afresh"].shape
        return Runs(("",) * size, self._layout, values, np.broadcast_to(np.arange(width), (size, width)))

    @property
    def run_so_far(self) -> Runs:
        """The steps that were taken in, as one unscaled run."""
        return self.runs({name: values[None] for name, values in self.history.items()})

    def _scorer(self, runs: Runs, scored: Array) -> FusedScorer:
        # FRESH is always given, so that the first restart does not need another kernel.
        columns = {FRESH: np.zeros(runs.row.shape), SCORED: np.broadcast_to(scored, runs.row.shape)}
        columns |= trial_columns(self._program, runs.in_model_units(self._scale))
        return FusedScorer(self._program, self._layout, columns)

    def update(self, step: Steps) -> None:
        history = {name: np.append(values, step[name]) for name, values in self.history.items()}
        runs = self.runs({name: values[None] for name, values in history.items()})
        scorer = self._scorer(runs, runs.counted)
        eta, theta, log_ratio = self._eta, self._theta, self._log_ratio
        # Renewed before the step is scored, so that no step scores the run twice.
        if renewed := effective_size(self._log_weights) < self._enough:
            eta, log_ratio = self._renewed(eta, self._log_weights, POINTS, self._rng)
            theta = natural(self._parameters, eta)
        log_weights = log_ratio + scorer.loglik(theta)
        if np.isnan(log_weights).any() or not np.isfinite(log_weights).any():
            raise InputError("The model gives this choice no probability, so the trial was not taken in.")
        self._eta, self._theta, self._log_ratio, self._log_weights = eta, theta, log_ratio, log_weights
        self.history, self._so_far = history, scorer
        if renewed:
            self._enough = max(FEWEST, DECLINE * float(effective_size(log_weights)))

    def _renewed(
        self, eta: Array, log_weights: Array, size: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """New points, with ln(prior / proposal) at each."""
        # After a surprise a few points hold all the weight. Flatter weights go part of the way.
        while effective_size(log_weights) < min(FEWEST, np.isfinite(log_weights).sum()) / 4:
            log_weights = 0.7 * log_weights
        fitted = fit_mixture(eta[:, resample(log_weights, FITTED_POINTS, rng)], COMPONENTS, rng, sweeps=4)
        proposal = fitted.defended(self._prior.as_normal)
        eta = proposal.sample(size, rng)
        return eta, self._prior.log_density(eta) - proposal.log_density(eta)

    def posterior(self, rng: np.random.Generator) -> tuple[Array, bool]:
        """Equally weighted draws (latent, draw) and their effective size. The filter stays as it is."""
        if not len(self):
            return self._prior.sample(ESTIMATE_POINTS, rng), True
        eta, log_weights = self._eta, self._log_weights
        for _ in range(ESTIMATE_ROUNDS):
            if effective_size(log_weights) >= ESTIMATE_ESS:
                break
            eta, log_ratio = self._renewed(eta, log_weights, ESTIMATE_POINTS, rng)
            log_weights = log_ratio + self._so_far.loglik(natural(self._parameters, eta))
        return eta[:, resample(log_weights, ESTIMATE_POINTS, rng)], bool(
            effective_size(log_weights) >= FEWEST
        )

    def forecast(self, offers: Steps, open_choices: list[str]) -> Array:
        """(point, offer, option): the probability of each option of the first open choice, at equally
        weighted points, together with any choices that the offers hold already. Later ones are summed out.
        """
        responses = np.array(
            list(itertools.product(*(range(self._layout.choices[name].options) for name in open_choices)))
        )
        size = len(offers["afresh"])
        last = {name: values.repeat(len(responses)) for name, values in offers.items()}
        last |= dict(zip(open_choices, np.tile(responses.T, size), strict=True))
        # A model with no memory needs no history, which matters where there are many offers.
        past = {name: values if self._remembers else values[:0] for name, values in self.history.items()}
        runs = self.runs(
            {
                name: np.column_stack([np.broadcast_to(past[name], (len(values), len(past[name]))), values])
                for name, values in last.items()
            }
        )
        # Evenly spaced rather than random, so that asking changes nothing that follows.
        marks = (np.arange(FORECAST_POINTS) + 0.5) / FORECAST_POINTS
        theta = self._theta[:, np.searchsorted(normalised(self._log_weights).cumsum(), marks)]
        scorer = self._scorer(runs, np.arange(runs.width) == runs.width - 1)
        loglik = scorer.loglik(theta[:, :, None].repeat(len(runs), axis=2))
        options = self._layout.choices[open_choices[0]].options
        return np.asarray(np.exp(loglik).reshape(FORECAST_POINTS, size, options, -1).sum(axis=3))


def information(forecast: Array) -> Array:
    """By offer: the mutual information of the response and the parameters (Cavagnaro et al. 2010).

    I = H(mean of p) - mean of H(p), over the posterior, with H the entropy of the response.
    """
    return np.asarray(
        special.entr(forecast.mean(axis=0)).sum(axis=1) - special.entr(forecast).sum(axis=2).mean(axis=0)
    )
