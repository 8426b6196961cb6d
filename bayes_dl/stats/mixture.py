"""Mixtures of multivariate normals, the proposals of every importance sampler here. Points are columns."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.native.exponential import exp_reusing


def _products(points: Array) -> Array:
    """Rows 1, x_a and x_a x_b for a <= b, in which a normal log-density is linear."""
    dim, size = points.shape
    rows = np.empty((1 + dim + dim * (dim + 1) // 2, size))
    rows[0], rows[1 : 1 + dim] = 1, points
    first = 1 + dim
    for a in range(dim):
        np.multiply(points[a], points[a:], out=rows[first : first + dim - a])
        first += dim - a
    return rows


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: Array  # (component,)
    means: Array  # (component, dim)
    covariances: Array  # (component, dim, dim)

    @classmethod
    def independent(cls, means: Array, sds: Array) -> "Mixture":
        """Equal parts of normals with diagonal covariance, one per row."""
        means, sds = np.broadcast_arrays(np.atleast_2d(means), np.atleast_2d(sds))
        return cls(np.full(len(means), 1 / len(means)), means, sds[:, :, None] ** 2 * np.eye(means.shape[1]))

    @classmethod
    def blend(cls, *parts: tuple[float, "Mixture"]) -> "Mixture":
        weights = np.concatenate([share * part.weights for share, part in parts])
        means = np.concatenate([part.means for _, part in parts])
        return cls(weights / weights.sum(), means, np.concatenate([part.covariances for _, part in parts]))

    def widened(self, factor: float) -> "Mixture":
        """Every component's SD times the factor."""
        return Mixture(self.weights, self.means, self.covariances * factor**2)

    def defended(self, fallback: "Mixture") -> "Mixture":
        """With heavier tails and a share of the fallback, which bounds the weights (Hesterberg 1995)."""
        wider = self.widened(1 + 2 / math.sqrt(self.means.shape[1]))
        return Mixture.blend((0.8, self), (0.14, wider), (0.06, fallback))

    @cached_property
    def as_normal(self) -> "Mixture":
        """The normal with the same mean and covariance."""
        apart = self.means - self.weights @ self.means
        covariance = np.tensordot(self.weights, self.covariances, 1) + (apart.T * self.weights) @ apart
        return Mixture(np.ones(1), (self.weights @ self.means)[None], covariance[None])

    @cached_property
    def _roots(self) -> Array:
        return np.linalg.cholesky(self.covariances)

    @cached_property
    def _coefficients(self) -> Array:
        dim = self.means.shape[1]
        precision = np.linalg.inv(self.covariances)
        linear = np.einsum("kab,kb->ka", precision, self.means)
        log_root = np.log(np.diagonal(self._roots, axis1=1, axis2=2)).sum(axis=1)
        constant = (
            np.log(self.weights) - log_root - ((linear * self.means).sum(1) + dim * math.log(math.tau)) / 2
        )
        a, b = np.triu_indices(dim)
        return np.column_stack([constant, linear, -precision[:, a, b] * np.where(a == b, 0.5, 1)])

    def _shares(self, products: Array) -> tuple[Array, Array]:
        """Each component's weighted density over the largest, and the log of the largest."""
        terms = self._coefficients @ products
        peak = terms.max(axis=0)
        terms -= peak
        # The floor keeps later products clear of denormal numbers, which are many times slower.
        return exp_reusing(terms, floor=-60), peak

    def log_density(self, points: Array) -> Array:
        batches = (self._shares(_products(points[:, i : i + 2048])) for i in range(0, points.shape[1], 2048))
        return np.concatenate([np.log(shares.sum(axis=0)) + peak for shares, peak in batches])

    def components_of(self, points: Array, rng: np.random.Generator) -> Array:
        """For each point, a draw of the component that it came from."""
        reached = self._shares(_products(points))[0].cumsum(axis=0)
        return np.asarray((reached < rng.random(points.shape[1]) * reached[-1]).sum(axis=0))

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        points = rng.standard_normal((self.means.shape[1], size))
        ends = np.cumsum(rng.multinomial(size, self.weights))
        for mean, root, first, end in zip(self.means, self._roots, [0, *ends], ends, strict=False):
            points[:, first:end] = root @ points[:, first:end] + mean[:, None]
        return points.take(rng.permutation(size), axis=1)


def fit_mixture(points: Array, components: int, rng: np.random.Generator, sweeps: int = 12) -> Mixture:
    """A rough EM fit. A proposal need only cover the points, so it is not run to convergence."""
    dim, size = points.shape
    centre, spread = points.mean(axis=1), points.std(axis=1) + 1e-6
    standard = (points - centre[:, None]) / spread[:, None]
    products, (a, b) = _products(standard), np.triu_indices(dim)
    components = max(1, min(components, size // (8 * dim)))

    # k-means++ seeds, which favour far points and so find small, distant modes.
    distances = np.empty((components, size))
    nearest = np.ones(size)
    for component in range(components):
        seed = min(int(np.searchsorted(nearest.cumsum(), rng.random() * nearest.sum())), size - 1)
        distances[component] = ((standard - standard[:, [seed]]) ** 2).sum(axis=0)
        nearest = distances[: component + 1].min(axis=0)
    shares = (distances.argmin(axis=0) == np.arange(components)[:, None]).astype(float)

    for _ in range(sweeps):
        moments = shares @ products.T
        moments = moments[moments[:, 0] > 0.5]
        counts, moments = moments[:, 0], moments / moments[:, :1]
        means, covariances = moments[:, 1 : 1 + dim], np.empty((len(counts), dim, dim))
        covariances[:, a, b] = covariances[:, b, a] = moments[:, 1 + dim :]
        covariances -= means[:, :, None] * means[:, None, :]
        # A component with few points is widened, so that it cannot collapse onto them.
        covariances *= (1 + 2 * dim / counts)[:, None, None]
        covariances += np.eye(dim) * (0.02 / counts)[:, None, None]
        shares, _ = Mixture(counts / counts.sum(), means, covariances)._shares(products)
        shares /= shares.sum(axis=0)
    return Mixture(counts / counts.sum(), means * spread + centre, covariances * np.outer(spread, spread))
