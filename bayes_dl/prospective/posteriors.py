"""Hundreds of people's posteriors at once, by adaptive importance sampling (Cappé et al. 2008).

Each is rough, with an effective size of about 50. That is enough for averages over thousands of people,
and takes about a millisecond a person. The work is on z, where eta = centre + L z and the prior is N(0, I).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.latent import LatentLikelihood, individual_prior
from bayes_dl.engine.priors import IndependentPriors
from bayes_dl.errors import Issue, Severity
from bayes_dl.modelling.runs import Runs
from bayes_dl.native.simd import WIDTH
from bayes_dl.stats.importance import effective_size, log_mean_exp, normalised

# People integrated at once, which bounds memory.
BATCH = 248
POINTS_PER_ROW, FEWEST_POINTS = 64, 192
WANTED_ESS, MOST_ROUNDS = 40, 7
# A proposal's variance over its estimate of the posterior's, and the share of points from the prior.
WIDENING, DEFENSIVE = 1.4, 1 / 16
# Below this effective size a posterior is too rough to use, and past this share of such the result is.
POOR_ESS, POOR_SHARE = 10, 0.1


@dataclass(frozen=True)
class Posteriors:
    eta: Array  # (latent, point, person)
    log_weights: Array  # (person, point)

    @property
    def log_integral(self) -> Array:
        return log_mean_exp(self.log_weights)

    @property
    def mean(self) -> Array:
        """(latent, person)."""
        return np.asarray((self.eta * normalised(self.log_weights).T).sum(axis=1))

    @property
    def variance(self) -> Array:
        """(latent, person), without the bias of a small effective size."""
        weights = normalised(self.log_weights).T
        spread = (np.square(self.eta - self.mean[:, None]) * weights).sum(axis=1)
        return np.asarray(spread / (1 - np.square(weights).sum(axis=0)).clip(0.1))

    def halves(self) -> tuple["Posteriors", ...]:
        """Two estimates of the same posteriors, with independent errors."""
        return tuple(Posteriors(self.eta[:, i::2], self.log_weights[:, i::2]) for i in (0, 1))


def posteriors(
    definition: Definition,
    runs: Sequence[Runs],
    centre: Array,
    covariance: Array,
    rng: np.random.Generator,
    prior: IndependentPriors | None = None,
) -> Posteriors:
    """Under the prior N(centre, covariance), with a centre (latent, person) for each person or one for all.

    Given another `prior`, that normal only guides the search.
    """
    size, dim, root = len(runs[0]), len(covariance), np.linalg.cholesky(covariance)
    points, centre = max(FEWEST_POINTS, POINTS_PER_ROW * dim), np.broadcast_to(centre, (dim, size))

    def eta_of(z: Array, people: Array) -> Array:
        return np.asarray((root @ z).transpose(1, 2, 0) + centre[:, None, people])

    def loglik(z: Array, people: Array) -> Array:
        eta = eta_of(z, people)
        value = LatentLikelihood(definition, [task.take(people) for task in runs]).loglik(eta).T
        if prior is None:
            return value
        own = prior.log_density(eta.reshape(dim, -1)).reshape(eta.shape[1:]).T
        return np.asarray(value + own - _log_normal(z, root))

    everyone, z = np.arange(size), rng.standard_normal((size, dim, points))
    log_weights = loglik(z, everyone)
    # A model may rule out someone's choices altogether.
    possible = np.isfinite(log_weights).any(axis=1)
    for _ in range(MOST_ROUNDS):
        people = everyone[possible][effective_size(log_weights[possible]) < WANTED_ESS]
        if not people.size:
            break
        # The kernel is fastest on whole blocks of people.
        people = np.resize(people, -(-len(people) // WIDTH) * WIDTH)
        proposed, log_prior_over_proposal = _propose(z[people], log_weights[people], rng)
        weighed = loglik(proposed, people) + log_prior_over_proposal
        found = np.isfinite(weighed).any(axis=1)
        z[people[found]], log_weights[people[found]] = proposed[found], weighed[found]
    return Posteriors(eta_of(z, everyone), log_weights)


def under_own_prior(definition: Definition, runs: Runs, rng: np.random.Generator) -> Posteriors:
    """As in an `individual` fit."""
    prior = individual_prior(definition)
    normal = prior.as_normal
    exact = None if prior.all_normal else prior
    return posteriors(definition, [runs], normal.means.T, normal.covariances[0], rng, exact)


def _log_normal(z: Array, root: Array) -> Array:
    """The log density at root @ z, for z (person, latent, point)."""
    log_root = np.log(np.diagonal(root, axis1=-2, axis2=-1) * np.sqrt(2 * np.pi)).sum(axis=-1, keepdims=True)
    return np.asarray(-np.square(z).sum(axis=1) / 2 - log_root)


def _propose(z: Array, log_weights: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """New points from a normal fitted to each person's weighted ones, and ln(prior / proposal) at them."""
    _, dim, points = z.shape
    # Where a few points hold all the weight, flatter weights take the proposal part of the way.
    for _ in range(12):
        log_weights = log_weights * np.where(effective_size(log_weights) < 2 * dim + 6, 0.6, 1)[:, None]
    weights = normalised(log_weights)[:, :, None]
    mean = z @ weights
    covariance = (z - mean) @ ((z - mean).swapaxes(1, 2) * weights)
    root = np.linalg.cholesky(WIDENING * covariance + 1e-8 * np.eye(dim))

    proposed, from_prior = rng.standard_normal(z.shape), round(DEFENSIVE * points)
    proposed[:, :, from_prior:] = mean + root @ proposed[:, :, from_prior:]
    fitted = _log_normal(np.linalg.inv(root) @ (proposed - mean), root) - _log_normal(proposed, np.eye(dim))
    return proposed, -np.logaddexp(np.log(DEFENSIVE), np.log1p(-DEFENSIVE) + fitted)


def is_rough(found: Posteriors) -> Array:
    """Say, by person, whether their posterior was measured too roughly to use."""
    return np.asarray(effective_size(found.log_weights) < POOR_ESS)


def roughness_issues(rough: Sequence[Array], subject: str) -> list[Issue]:
    """Warn if too many of the people in these batches are `rough`."""
    share = np.concatenate(rough).mean()
    if share <= POOR_SHARE:
        return []
    text = (
        f"{subject}: the posteriors of {share:.0%} of the simulated people were too narrow or irregular to "
        "measure well, so these figures are rough. Check them with recover."
    )
    return [Issue("rough_posteriors", Severity.WARNING, text)]
