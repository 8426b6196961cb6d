"""Hundreds of simulated people's posteriors at once, each of them rough.

An effective size of about 50 is enough for averages over thousands of people, and takes about a millisecond
a person. The sampler works on z, where eta = centre + L z, so that everyone's prior is N(0, I).
"""

from collections.abc import Sequence

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.latent import LatentLikelihood, individual_prior
from bayes_dl.engine.priors import LOG_ROOT_TAU, IndependentPriors
from bayes_dl.errors import Issue, Severity
from bayes_dl.modelling.runs import Runs
from bayes_dl.stats.adaptive import ImportanceSettings, WeightedPoints, sample_many
from bayes_dl.stats.mixture import Mixture

# People integrated at once, which bounds memory.
BATCH = 248
# `benchmarks/prospective.py` times this, and `validation/power.py` checks what rests on it.
QUICK = ImportanceSettings(
    components=1,
    fitting_ess=6,
    fitting_ess_per_dim=2,
    flattening=0.6,
    widening=1.1,
    points=192,
    points_per_dim=64,
    wanted_ess=40,
    most_rounds=7,
)
# Below this effective size a posterior is too rough to use, and past this share of such the result is.
ROUGH_ESS = 10
MOST_ROUGH = 0.1


def posteriors(
    definition: Definition,
    runs: Sequence[Runs],
    centre: Array,
    covariance: Array,
    rng: np.random.Generator,
    prior: IndependentPriors | None = None,
) -> WeightedPoints:
    """Sample everyone's posterior of eta (latent, person, point), under the prior N(centre, covariance).

    Args:
        runs: The same people's runs on each task.
        centre: (latent, person), or one column for all.
        prior: Another prior. The normal then only guides the search.
    """
    size = len(runs[0])
    dim = len(covariance)
    root = np.linalg.cholesky(covariance)
    centre = np.broadcast_to(centre, (dim, size))
    everyone = np.arange(size)
    likelihood = LatentLikelihood(definition, runs)

    def eta_of(z: Array, people: Array) -> Array:
        return np.tensordot(root, z, 1) + centre[:, people, None]

    def log_prior_of_z(z: Array, eta: Array) -> Array:
        if prior is None:
            return _log_standard_normal(z)
        log_jacobian = np.log(np.diag(root)).sum()
        return np.asarray(prior.log_density(eta.reshape(dim, -1)).reshape(eta.shape[1:]) + log_jacobian)

    def log_posterior(z: Array, people: Array) -> Array:
        eta = eta_of(z, people)
        loglik = likelihood.take(people.tolist()).loglik(eta.swapaxes(1, 2)).T
        return np.asarray(loglik + log_prior_of_z(z, eta))

    z = rng.standard_normal((dim, size, QUICK.points_in(dim)))
    start = WeightedPoints(z, log_posterior(z, everyone) - _log_standard_normal(z))
    found = sample_many(log_posterior, start, Mixture.independent(np.zeros(dim), np.ones(dim)), QUICK, rng)
    return WeightedPoints(eta_of(found.points, everyone), found.log_weights)


def under_own_prior(definition: Definition, runs: Runs, rng: np.random.Generator) -> WeightedPoints:
    """Sample everyone's posterior under the prior of an `individual` fit."""
    prior = individual_prior(definition)
    normal = prior.as_normal
    exact = None if prior.all_normal else prior
    return posteriors(definition, [runs], normal.means.T, normal.covariances[0], rng, exact)


def _log_standard_normal(z: Array) -> Array:
    return np.asarray(-np.einsum("d...,d...->...", z, z) / 2 - len(z) * LOG_ROOT_TAU)


def is_rough(found: WeightedPoints) -> Array:
    """Say, by person, whether their posterior was measured too roughly to use.

    Someone whose choices the model rules out has no posterior to measure.
    """
    return np.asarray(found.has_weight & (found.ess < ROUGH_ESS))


def roughness_issues(rough: Sequence[Array], subject: str) -> list[Issue]:
    """Warn if too many of the people in these batches are `rough`."""
    share = np.concatenate(rough).mean()
    if share <= MOST_ROUGH:
        return []
    text = (
        f"{subject}: the approximation was poor for {share:.0%} of the simulated people, "
        "so these figures are rough. Check them with recover."
    )
    return [Issue("rough_posteriors", Severity.WARNING, text)]
