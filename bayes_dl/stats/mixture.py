"""Mixtures of multivariate normals, the proposals of every importance sampler here.

Leading axes hold several mixtures, such as one for each person. Points are (dim, ..., point).
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.native import mixtures


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: Array  # (..., component)
    means: Array  # (..., component, dim)
    covariances: Array  # (..., component, dim, dim)

    @classmethod
    def independent(cls, means: Array, sds: Array) -> "Mixture":
        """Return equal parts of normals with diagonal covariance, one for each row."""
        means, sds = np.broadcast_arrays(np.atleast_2d(means), np.atleast_2d(sds))
        return cls(np.full(len(means), 1 / len(means)), means, sds[:, :, None] ** 2 * np.eye(means.shape[1]))

    @classmethod
    def blend(cls, *parts: tuple[float, "Mixture"]) -> "Mixture":
        """Join mixtures, each with its share. One without leading axes serves all of the others' rows."""
        rows = np.broadcast_shapes(*(part.weights.shape[:-1] for _, part in parts))
        whole = [(share, part._for_rows(rows)) for share, part in parts]
        weights = np.concatenate([share * part.weights for share, part in whole], axis=-1)
        means = np.concatenate([part.means for _, part in whole], axis=-2)
        covariances = np.concatenate([part.covariances for _, part in whole], axis=-3)
        return cls(weights / weights.sum(axis=-1, keepdims=True), means, covariances)

    def _for_rows(self, rows: tuple[int, ...]) -> "Mixture":
        if self.weights.shape[:-1] == rows:
            return self
        return Mixture(
            np.broadcast_to(self.weights, rows + self.weights.shape[-1:]),
            np.broadcast_to(self.means, rows + self.means.shape[-2:]),
            np.broadcast_to(self.covariances, rows + self.covariances.shape[-3:]),
        )

    @property
    def dim(self) -> int:
        return int(self.means.shape[-1])

    def marginal(self, dims: slice) -> "Mixture":
        """Return the distribution of these dimensions alone."""
        return Mixture(self.weights, self.means[..., dims], self.covariances[..., dims, dims])

    def widened(self, factor: float) -> "Mixture":
        """Multiply every component's SD by the factor."""
        return Mixture(self.weights, self.means, self.covariances * factor**2)

    def defended(self, fallback: "Mixture") -> "Mixture":
        """Add heavier tails and a share of the fallback, which bounds the weights (Hesterberg 1995)."""
        return Mixture.blend((0.8, self), (0.14, self.widened(1 + 2 / math.sqrt(self.dim))), (0.06, fallback))

    @cached_property
    def as_normal(self) -> "Mixture":
        """The normal with the same mean and covariance."""
        mean = self.weights[..., None, :] @ self.means
        apart = self.means - mean
        second = self.covariances + apart[..., :, None] * apart[..., None, :]
        covariance = (self.weights[..., None, None] * second).sum(axis=-3, keepdims=True)
        return Mixture(np.ones(mean.shape[:-1]), mean, covariance)

    def _flat(self, offsets: Array, matrices: Array) -> Array:
        return np.concatenate([offsets, matrices], axis=-1).reshape(-1, *self.means.shape[-2:], self.dim + 1)

    @cached_property
    def _roots(self) -> Array:
        return np.linalg.cholesky(self.covariances)

    @cached_property
    def _whitening(self) -> tuple[Array, Array]:
        """Each component's weighted log density at its mean, and its map to standard normal noise."""
        inverse = np.linalg.inv(self._roots)
        log_root = np.log(np.diagonal(self._roots, axis1=-2, axis2=-1)).sum(axis=-1)
        with np.errstate(divide="ignore"):
            constants = np.log(self.weights) - log_root - self.dim * math.log(math.tau) / 2
        return constants, self._flat(-inverse @ self.means[..., None], inverse)

    def _density(self, points: Array, with_shares: bool) -> tuple[Array, Array]:
        return mixtures.density(
            *self._whitening, points.reshape(len(points), -1, points.shape[-1]), with_shares
        )

    def log_density(self, points: Array) -> Array:
        return self._density(points, False)[0].reshape(points.shape[1:])

    def shares(self, points: Array) -> Array:
        """Return the probability (..., component, point) that each point came from each component."""
        shares = self._density(points, True)[1]
        shares *= 1 / shares.sum(axis=1, keepdims=True)
        return shares.reshape(*self.weights.shape, -1)

    def components_of(self, points: Array, rng: np.random.Generator) -> Array:
        """Draw, for each point, the component that it came from."""
        reached = self.shares(points)[..., :-1, :].cumsum(axis=-2)
        return np.asarray((reached < rng.random(points.shape[1:])[..., None, :]).sum(axis=-2))

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        maps = self._flat(self.means[..., None], self._roots)
        points = mixtures.draw(self.weights.reshape(len(maps), -1), maps, size, rng)
        return points.reshape(self.dim, *self.weights.shape[:-1], size)

    def sample_given(self, dims: slice, known: Array, rng: np.random.Generator) -> Array:
        """Draw a whole point (dim, point) for each point of which these dimensions are `known`.

        This is for one mixture, without leading axes. Within a component, a free draw x becomes a draw of the
        conditional normal as x + C[:, dims] C[dims, dims]^-1 (known - x[dims]).
        """
        component = self.marginal(dims).components_of(known, rng)
        noise = rng.standard_normal((len(component), self.dim, 1))
        free = self.means[component, :, None] + self._roots[component] @ noise
        slopes = np.linalg.solve(self.covariances[:, dims, dims], self.covariances[:, dims]).swapaxes(1, 2)
        points = free + slopes[component] @ (known.T[:, :, None] - free[:, dims])
        return np.asarray(points[:, :, 0].T)


def fit_mixture(points: Array, components: int, rng: np.random.Generator, sweeps: int = 12) -> Mixture:
    """Fit a mixture by EM. A proposal need only cover the points, so EM is not run to convergence."""
    dim = len(points)
    centre = points.mean(axis=-1, keepdims=True)
    spread = points.std(axis=-1, keepdims=True) + 1e-6
    standard = np.ascontiguousarray((points - centre) / spread)
    # With 1, x and the products of x for each point, all moments of a component are one matrix product.
    a, b = np.triu_indices(dim)
    products = np.moveaxis(
        np.concatenate([np.ones_like(standard[:1]), standard, standard[a] * standard[b]]), 0, -1
    )

    def fitted_to(shares: Array) -> Mixture:
        moments = shares @ products
        # A component without points stays in its place, with no weight.
        weights = np.where(moments[..., 0] > 0.5, moments[..., 0], 0)
        counts = np.maximum(moments[..., :1], 0.5)
        moments /= counts
        means = moments[..., 1 : 1 + dim]
        covariances = np.empty((*weights.shape, dim, dim))
        covariances[..., a, b] = covariances[..., b, a] = moments[..., 1 + dim :]
        covariances -= means[..., :, None] * means[..., None, :]
        # A component with few points is widened, so that it cannot collapse onto them.
        covariances = covariances * (1 + 2 * dim / counts[..., None]) + np.eye(dim) * 0.02 / counts[..., None]
        return Mixture(weights / weights.sum(axis=-1, keepdims=True), means, covariances)

    components = max(1, min(components, points.shape[-1] // (8 * dim)))
    fitted = fitted_to(_seeded(standard, components, rng))
    if components > 1:
        for _ in range(sweeps - 1):
            fitted = fitted_to(fitted.shares(standard))
    centre = np.moveaxis(centre, 0, -1)
    spread = np.moveaxis(spread, 0, -1)
    scale = spread[..., :, None] * spread[..., None, :]
    return Mixture(fitted.weights, fitted.means * spread + centre, fitted.covariances * scale)


def _seeded(points: Array, components: int, rng: np.random.Generator) -> Array:
    """Assign the points to k-means++ seeds, which favour far points and so find small, distant modes."""
    nearest = np.ones(points.shape[1:])
    owner = np.zeros(points.shape[1:], dtype=int)
    for component in range(components):
        reached = nearest.cumsum(axis=-1)
        seed = (reached >= rng.random((*nearest.shape[:-1], 1)) * reached[..., -1:]).argmax(axis=-1)
        distances = np.square(points - np.take_along_axis(points, seed[None, ..., None], -1)).sum(axis=0)
        owner[distances < nearest] = component
        nearest = np.minimum(nearest, distances) if component else distances
    return np.asarray(owner[..., None, :] == np.arange(components)[:, None], dtype=float)
