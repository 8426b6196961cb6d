"""The population's equation, written once for the PyMC graph and for the samplers that work on arrays.

    eta_i = X_i b + sigma_i * (L z_i),    ln sigma_i = ln sigma + W_i g,    z_i ~ N(0, I)

eta_i holds person i's latent values, a row for each parameter and task. b is mu and then the effects, and
L L' is the rows' correlation matrix. `Unknowns.blocks` lists the unknowns with their priors, and `eta_given`
is the equation. The graph, the sampler's vector and gradient, the labels and the ArviZ tree follow.

`phi` is (entry, draw), and `eta` and `z` are (latent, draw, participant).
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.priors import LOG_ROOT_TAU
from bayes_dl.engine.unknowns import TASK_TERM, Unknowns
from bayes_dl.stats.mixture import Mixture

EVERYONE = slice(None)
# Where each person has their own sigma, so many draws are regressed at once, which bounds memory.
REGRESSION_BATCH = 32


def _by_draw(matrices: Any, columns: Any) -> Any:
    """Multiply (draw, latent, latent) by (latent, draw, participant)."""
    return (matrices @ columns.swapaxes(0, 1)).swapaxes(0, 1)


class Population(Unknowns):
    """The distribution of people's latent values, given the unknowns."""

    # The equation. `values` has each block as (entry, draw), and `xp` is NumPy or has its functions.

    def eta_given(self, values: Mapping[str, Any], z: Any, xp: Any = np, people: Any = EVERYONE) -> Any:
        if self.pairs:
            z = _by_draw(self._cholesky(values, xp), z)
        return self._mean(values, people, xp) + self._sd(values, people, xp) * z

    def _mean(self, values: Mapping[str, Any], people: Any, xp: Any = np) -> Any:
        """Return X b as (latent, draw, participant). The last axis has length 1 if everyone has the same."""
        if not self.effects:
            return values["mu"][:, :, None]
        return xp.concatenate([values["mu"], values["effect"]]).T @ self.patterns[:, :, people]

    def _sd(self, values: Mapping[str, Any], people: Any, xp: Any = np) -> Any:
        """Return sigma_i, with the axes of `_mean`."""
        if not self.sigma_effects:
            return values["sigma"][:, :, None]
        patterns = self._sigma_patterns[:, len(self.names) :, people]
        return values["sigma"][:, :, None] * xp.exp(values["sigma_effect"].T @ patterns)

    @cached_property
    def _identity(self) -> Array:
        return np.eye(self.dim)

    @cached_property
    def _one_column_on(self) -> Array:
        """The matrix that moves each entry of a row one column to the right."""
        return np.eye(self.dim, k=1)

    @cached_property
    def _places(self) -> Array:
        """For each pair, a flattened matrix that is 1 at its place below the diagonal."""
        return np.array([np.outer(self._identity[b], self._identity[a]).ravel() for a, b in self.pairs])

    def _cholesky(self, values: Mapping[str, Any], xp: Any = np) -> Any:
        """Return L (draw, latent, latent), from partial correlations (Lewandowski, Kurowicka & Joe 2009)."""
        partial = (values[self._correlations.name].T @ self._places).reshape((-1, self.dim, self.dim))
        # Each entry takes its share of the length that the earlier ones in its row have left.
        remaining = xp.cumprod(xp.sqrt(1 - (partial * partial) @ self._one_column_on), axis=2)
        return (partial + self._identity) * remaining

    def correlations_given(self, values: Mapping[str, Any], xp: Any = np) -> Any:
        """Return each pair's correlation, as (pair, draw)."""
        root = self._cholesky(values, xp)
        return self._places @ (root @ root.swapaxes(1, 2)).reshape((-1, self.dim**2)).T

    def inverse_root(self, values: Mapping[str, Array]) -> Array:
        """Return the inverse of L, as (draw, latent, latent)."""
        return np.linalg.inv(self._cholesky(values)) if self.pairs else self._identity[None]

    # The same for phi.

    def latent(self, phi: Array, z: Array, people: Any = EVERYONE) -> Array:
        return np.asarray(self.eta_given(self.values(phi), z, np, people))

    def standardised(self, phi: Array, eta: Array, people: Any = EVERYONE) -> Array:
        """Return the z for which `latent` gives this eta."""
        values = self.values(phi)
        z = (eta - self._mean(values, people)) / self._sd(values, people)
        return np.asarray(_by_draw(self.inverse_root(values), z) if self.pairs else z)

    def mean(self, phi: Array, people: Any = EVERYONE) -> Array:
        return np.asarray(self._mean(self.values(phi), people))

    def sd(self, phi: Array, people: Any = EVERYONE) -> Array:
        return np.asarray(self._sd(self.values(phi), people))

    def grand_mean(self, phi: Array, row: int) -> Array:
        """Return a latent row's mean with every covariate at its centre: mu, and its task's shift."""
        shifts = [effect.entries for effect in self.effects if effect.term == TASK_TERM]
        shift = sum(np.tensordot(self.patterns[row, at, 0], phi[at], 1) for at in shifts)
        return np.asarray(phi[self.parameter_of(row)] + shift)

    def spread(self, phi: Array) -> tuple[Array, Array | None]:
        """Return sigma (latent, ...) with every covariate at its centre, and any correlations (pair, ...)."""
        sigma = self.values(phi)["sigma"]
        if not self.pairs:
            return sigma, None
        correlations = self.correlations_given(self.values(phi.reshape(len(phi), -1)))
        return sigma, correlations.reshape(-1, *phi.shape[1:])

    # Other people.

    def take(self, people: Sequence[int]) -> "Population":
        """Return the same population, with only these people's covariates."""
        return self.with_patterns(lambda patterns: patterns[:, :, people])

    def with_patterns(self, change: Callable[[Array], Array]) -> "Population":
        """Return a copy, with this done to X and to W, which are (latent, coefficient, participant)."""
        other = copy.copy(self)
        other.patterns = change(self.patterns)
        other._sigma_patterns = change(self._sigma_patterns)
        other.size = other.patterns.shape[2]
        vars(other).pop("_gram", None)
        return other

    # A person's normal distribution given phi.

    def precision(self, phi: Array) -> Array:
        """Return the first person's precision matrix, as (draw, latent, latent)."""
        values = self.values(phi)
        root = self.inverse_root(values) / self._sd(values, [0]).transpose(1, 2, 0)
        return np.asarray(root.transpose(0, 2, 1) @ root)

    def log_normaliser(self, phi: Array, people: Any = EVERYONE) -> Array:
        """Return terms (latent, draw, participant or 1) that, less z^2 / 2, add up to eta's log density."""
        values = self.values(phi)
        sd = self._sd(values, people)
        if self.pairs:
            sd = sd * np.diagonal(self._cholesky(values), axis1=1, axis2=2).T[:, :, None]
        return np.asarray(-np.log(sd) - LOG_ROOT_TAU)

    def predictive(self, phi: Array, people: int | slice = EVERYONE) -> Mixture:
        """Return the distribution of a person's latent values before their data, with a component a draw.

        For a slice of people it is a batch of such mixtures.
        """
        values = self.values(phi)
        chosen = np.arange(self.size)[people]
        index = np.ravel(chosen)
        draws = phi.shape[1]
        shape = (*np.shape(chosen), draws, self.dim)

        def by_person(rows: Array) -> Array:
            return np.broadcast_to(rows.T, (len(index), draws, self.dim)).reshape(shape)

        means = by_person(self._mean(values, index))
        sd = by_person(self._sd(values, index))
        root = sd[..., None] * (self._cholesky(values) if self.pairs else self._identity)
        return Mixture(np.full(shape[:-1], 1 / draws), means, root @ root.swapaxes(-1, -2))

    # The likelihood of b given eta.

    @cached_property
    def _gram(self) -> Array:
        """For each two latent rows, the products of their columns of X, summed over people."""
        return np.asarray(np.einsum("dpn,eqn->depq", self.patterns, self.patterns).reshape(self.dim**2, -1))

    def regression(self, phi: Array, eta: Array) -> tuple[Array, Array]:
        """Return the precision, and precision times mean, of b's likelihood given eta and the scales."""
        if self.sigma_effects:
            starts = range(0, phi.shape[1], REGRESSION_BATCH)
            batches = [slice(start, start + REGRESSION_BATCH) for start in starts]
            precisions, shifts = zip(
                *(self._weighted_regression(phi[:, at], eta[:, at]) for at in batches), strict=True
            )
            return np.concatenate(precisions), np.concatenate(shifts)
        within = self.precision(phi)
        width = self.patterns.shape[1]
        precision = (within.reshape(len(within), -1) @ self._gram).reshape(-1, width, width)
        weighted = _by_draw(within, eta)
        return precision, (weighted @ self.patterns.transpose(0, 2, 1)).sum(axis=0)

    def _weighted_regression(self, phi: Array, eta: Array) -> tuple[Array, Array]:
        """Where each person has their own sigma, use least squares after whitening X and eta alike."""
        values = self.values(phi)
        sd = self._sd(values, EVERYONE).swapaxes(0, 1)
        inverse = self.inverse_root(values)
        x = inverse[:, None] @ (self.patterns.swapaxes(0, 1) / sd[:, None])
        x = x.reshape(*x.shape[:2], -1)
        y = (inverse @ (eta.swapaxes(0, 1) / sd)).reshape(len(sd), -1, 1)
        return x @ x.swapaxes(1, 2), (x @ y)[:, :, 0]
