"""The proposal from which particle Gibbs draws its candidates for phi."""

from collections.abc import Sequence

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.inference.hierarchical.chains import Chains
from bayes_dl.inference.hierarchical.moves.particle_gibbs import Experience
from bayes_dl.stats.density_regression import regressed_normal
from bayes_dl.stats.mixture import Mixture, fit_mixture

# The mixture on the visited points has so many components, and a tail reaches so far down each ln sigma.
COMPONENTS, TAIL = 3, 1.3
# The normal that is fitted to the candidates' densities has this share, and uses so many of the last moves.
REGRESSED_SHARE, REGRESSED_MOVES = 0.6, 20


def from_draws(chains: Chains, phi: Array) -> Mixture:
    return _defended(chains, fit_mixture(phi, 1, chains.rng))


def from_moves(chains: Chains, moves: Sequence[Experience], used: Mixture) -> Mixture:
    """The regression is the more precise, and the mixture can follow a skew or a second mode."""
    visited = np.hstack([move.visited for move in moves])
    fitted = fit_mixture(visited, min(COMPONENTS, visited.shape[1] // (50 * len(visited))), chains.rng)
    candidates = np.concatenate([move.candidates for move in moves[-REGRESSED_MOVES:]], axis=1)
    log_weights = np.concatenate([move.log_weights for move in moves[-REGRESSED_MOVES:]])
    log_density = log_weights + used.log_density(candidates.reshape(len(visited), -1)).reshape(
        log_weights.shape
    )
    # Few distinct points give chance correlations, so the start has weaker ones.
    whole = fitted.as_normal
    start = Mixture(whole.weights, whole.means, whole.covariances * (0.8 + 0.2 * np.eye(whole.dim)))
    regressed = regressed_normal(candidates, log_density, log_weights, start)
    return _defended(chains, Mixture.blend((REGRESSED_SHARE, regressed), (1 - REGRESSED_SHARE, fitted)))


def _defended(chains: Chains, fitted: Mixture) -> Mixture:
    """A chain that the stretch takes towards sigma = 0 would stick there, without a tail for each."""
    whole = fitted.as_normal
    lower = TAIL * np.eye(whole.dim)[chains.population.entries_of["sigma"]]
    tails = Mixture(
        np.full(len(lower), 1 / len(lower)),
        whole.means - lower,
        whole.covariances + lower[:, :, None] * lower[:, None, :],
    )
    return Mixture.blend((0.73, fitted), (0.15, fitted.widened(1 + whole.dim**-0.5)), (0.12, tails))
