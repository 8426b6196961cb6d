"""Exact answers by grids, for models small enough to allow them. Likelihoods come from `plain`."""

from functools import cache

import numpy as np
import plain
from scipy import special, stats

import bayes_dl as bdl
from bayes_dl.engine.kernel.force import CHAINS, Force

# PU-DEL-TIC with only the learning rate free, so that a participant is a one-dimensional integral.
FIXED = {"alpha": 0.5, "lambda": 1.5, "c": 1.2}
ETA = np.linspace(-7, 7, 561)
STEP = ETA[1] - ETA[0]


def one_parameter_model():
    return bdl.get_model("PU-DEL-TIC", priors=FIXED)


def pointwise_on_grid(trials, participant):
    """(grid, scored trial)."""
    return _pointwise_on_grid(tuple(plain.run_of(trials, participant))).copy()


@cache
def _pointwise_on_grid(run):
    return np.array([plain.pointwise("PU-DEL-TIC", FIXED | {"A": special.ndtr(eta)}, run) for eta in ETA])


def likelihoods_on_grid(trials):
    """(participant, grid)."""
    return np.exp([pointwise_on_grid(trials, who).sum(axis=1) for who in trials.participants])


def individual_evidence(likelihoods):
    return np.log(likelihoods @ stats.norm.pdf(ETA) * STEP)


class Hierarchy:
    """eta_i ~ N(mu + x_i b, sigma) on a grid of (mu, b, sigma), with this prior. Without x, b is 0."""

    def __init__(self, likelihoods, x=None, width=1.0, density=None):
        mu, b = np.arange(-4, 4.01, 0.1) * width, [0.0] if x is None else np.arange(-2, 2.01, 0.1)
        self.mu, self.b, self.sigma = np.meshgrid(mu, b, np.arange(0.025, 4.5, 0.05) * width, indexing="ij")
        prior = stats.norm.pdf(self.mu / width) * stats.norm.pdf(self.b, 0, 0.5)
        prior = prior * stats.norm.pdf(self.sigma / width)
        if density:
            prior = density(self.mu, self.b, self.sigma)
        self.prior, self.x = prior / prior.sum(), np.zeros(len(likelihoods)) if x is None else x
        self.marginals = np.array([self.marginal(row, i) for i, row in enumerate(likelihoods)])
        joint = self.prior * self.marginals.prod(axis=0)
        self.log_evidence, self.posterior = np.log(joint.sum()), joint / joint.sum()

    def marginal(self, values, person):
        """The mean of a function on the grid over this person's population distribution."""
        z, weights = np.linspace(-6, 6, 121), stats.norm.pdf(np.linspace(-6, 6, 121))
        mean = self.mu + self.x[person] * self.b
        total = sum(
            w * np.interp(mean + self.sigma * at, ETA, values) for at, w in zip(z, weights, strict=True)
        )
        return total / weights.sum()

    def mean(self, values):
        return (self.posterior * values).sum()

    def elpd_new_participant(self):
        """Each person's predictive density from a refit without them."""
        others = (self.prior * np.delete(self.marginals, i, 0).prod(axis=0) for i in range(len(self.x)))
        return np.array([self.log_evidence - np.log(rest.sum()) for rest in others])


def samplers_gradient(problem, phi, z):
    """The gradient that the Hamiltonian move follows, by phi (entry, 1) and by z."""
    force = Force(problem.likelihood, problem.population, float32=False)
    # Far below its knee, a sigma's coordinate is ln sigma less a constant.
    force.tune(np.full(problem.population.dim, 1e8), phi)
    by_x, by_z = force(force.coordinates.from_phi(phi).repeat(CHAINS, axis=1), z.repeat(CHAINS, axis=1))
    return by_x[:, :1], by_z[:, :1]
