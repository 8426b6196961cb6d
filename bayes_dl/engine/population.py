"""The population layer: eta_i ~ N(mu + x_i b, sigma), each parameter correlated across two tasks.

Samplers see its parameters as one unconstrained vector `phi`: the coefficients (mu, then effects), ln sigma,
then atanh of each correlation. `phi` is (entry, draw) and `eta` is (latent, draw, participant).
"""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.design import Design, orthonormal_contrasts
from bayes_dl.modelling.parameter import Parameter
from bayes_dl.stats.mixture import Mixture

TASK_TERM = ("task",)
LOG_ROOT_TAU = math.log(math.tau) / 2


class Effect(NamedTuple):
    parameter: str
    term: tuple[str, ...]
    entries: slice


def colour(z: Any, sigma: Any, correlation: Any, concatenate: Any = np.concatenate) -> Any:
    """Deviations from the mean for standard normal z, on arrays or PyTensor variables alike."""
    if correlation is not None:
        half = correlation.shape[0]
        z = concatenate([z[:half], correlation * z[:half] + (1 - correlation**2) ** 0.5 * z[half:]])
    return sigma * z


class Population:
    def __init__(
        self, parameters: Mapping[str, Parameter], design: Design, covariates: pd.DataFrame, copies: int = 1
    ) -> None:
        self.names, self.copies, self.size = list(parameters), copies, len(covariates)
        k = len(parameters)
        self.dim = k * copies
        task_of_row, parameter_of_row = np.divmod(np.arange(self.dim), k)

        # One (latent, participant) pattern per coefficient.
        everyone = np.ones(self.size)
        patterns = [np.outer(parameter_of_row == j, everyone) for j in range(k)]
        self.effects: list[Effect] = []
        for j, name in enumerate(parameters):
            own = parameter_of_row == j
            by_term = {
                tuple(term): [np.outer(own, column) for column in design.columns(term, covariates).T]
                for term in design.terms.get(name, ())
            }
            if copies == 2:
                by_term[TASK_TERM] = [np.outer(own * orthonormal_contrasts(2)[task_of_row, 0], everyone)]
            for term, added in by_term.items():
                self.effects.append(Effect(name, term, slice(len(patterns), len(patterns) + len(added))))
                patterns += added
        self.patterns = np.stack(patterns, axis=1)  # (latent, coefficient, participant)

        self.coefficients = slice(0, len(patterns))
        self.scales = slice(len(patterns), len(patterns) + self.dim + k * (copies - 1))
        self.entries = self.scales.stop
        priors = [parameter.mu for parameter in parameters.values()] + [(0, design.effect_sd)] * (
            len(patterns) - k
        )
        self.prior_mean, self.prior_sd = np.array(priors, dtype=float).T[:, :, None]
        each = list(parameters.values()) * copies
        self.sigma_scale = np.array([[parameter.sigma] for parameter in each], dtype=float)
        self.sigma_cauchy = np.array([[parameter.sigma_family == "halfcauchy"] for parameter in each])

    @property
    def effect_labels(self) -> list[str]:
        labels = []
        for parameter, term, entries in self.effects:
            width = entries.stop - entries.start
            labels += [
                f"{parameter}~{':'.join(term)}" + (f".{i + 1}" if width > 1 else "") for i in range(width)
            ]
        return labels

    def labels(self, tasks: Sequence[str]) -> list[str]:
        """A name for each entry of phi."""
        suffixes = [f", {task}" for task in tasks] if self.copies == 2 else [""]
        return [
            *(f"mu[{name}]" for name in self.names),
            *(f"effect[{label}]" for label in self.effect_labels),
            *(f"sigma[{name}{suffix}]" for suffix in suffixes for name in self.names),
            *(f"correlation[{name}]" for name in self.names * (self.copies - 1)),
        ]

    def spread(self, phi: Array) -> tuple[Array, Array | None]:
        """sigma (latent, ...), and the correlations (parameter, ...) if there are two tasks."""
        scales = phi[self.scales]
        return np.exp(scales[: self.dim]), np.tanh(scales[self.dim :]) if self.copies == 2 else None

    def mean(self, phi: Array, people: Any = slice(None)) -> Array:
        return np.asarray(phi[self.coefficients].T @ self.patterns[:, :, people])

    def grand_mean(self, phi: Array, row: int) -> Array:
        """One latent row's mean with every covariate at its centre: mu, and its task's share of the shift."""
        j = row % len(self.names)
        shifts = [
            e.entries.start for e in self.effects if (e.parameter, e.term) == (self.names[j], TASK_TERM)
        ]
        return np.asarray(phi[j] + sum(phi[entry] * self.patterns[row, entry, 0] for entry in shifts))

    def latent(self, phi: Array, z: Array, people: Any = slice(None)) -> Array:
        return np.asarray(self.mean(phi, people) + colour(z, *self.spread(phi[..., None])))

    def whiten(self, phi: Array, deviations: Array) -> Array:
        """The inverse of `colour`, for deviations (latent, draw, ...)."""
        sigma, correlation = self.spread(phi[..., None])
        z = deviations / sigma
        if correlation is not None:
            half = len(correlation)
            z[half:] = (z[half:] - correlation * z[:half]) / np.sqrt(1 - correlation**2)
        return np.asarray(z)

    def precision(self, phi: Array) -> Array:
        """(draw, latent, latent)."""
        root = self.whiten(phi, np.eye(self.dim)[:, None, :]).transpose(1, 0, 2)
        return np.asarray(root.transpose(0, 2, 1) @ root)

    def log_normaliser(self, phi: Array) -> Array:
        """(parameter, draw): ln of the density of a parameter's latent values at their mean."""
        sigma, correlation = self.spread(phi)
        terms = -(np.log(sigma) + LOG_ROOT_TAU).reshape(self.copies, -1, phi.shape[1]).sum(axis=0)
        return np.asarray(terms if correlation is None else terms - np.log1p(-(correlation**2)) / 2)

    def log_prior_of_scales(self, phi: Array) -> Array:
        """(parameter, draw), with the Jacobians of ln and atanh. Correlations are uniform."""
        sigma, correlation = self.spread(phi)
        ratio = sigma / self.sigma_scale
        half = np.where(
            self.sigma_cauchy, -np.log1p(ratio**2) - math.log(math.pi), -(ratio**2) / 2 - LOG_ROOT_TAU
        )
        terms = (half + np.log(2 * ratio)).reshape(self.copies, -1, phi.shape[1]).sum(axis=0)
        return np.asarray(terms if correlation is None else terms + np.log((1 - correlation**2) / 2))

    def log_prior(self, phi: Array) -> Array:
        standard = (phi[self.coefficients] - self.prior_mean) / self.prior_sd
        normal = -(standard**2) / 2 - np.log(self.prior_sd) - LOG_ROOT_TAU
        return np.asarray(normal.sum(axis=0) + self.log_prior_of_scales(phi).sum(axis=0))

    def prior_slope(self, phi: Array) -> Array:
        """The gradient of `log_prior`."""
        sigma, correlation = self.spread(phi)
        square = (sigma / self.sigma_scale) ** 2
        parts = [
            (self.prior_mean - phi[self.coefficients]) / self.prior_sd**2,
            1 - np.where(self.sigma_cauchy, 2 * square / (1 + square), square),
        ]
        return np.concatenate(parts if correlation is None else [*parts, -2 * correlation])

    @cached_property
    def _gram(self) -> Array:
        return np.asarray(np.einsum("dpn,eqn->depq", self.patterns, self.patterns).reshape(self.dim**2, -1))

    def coefficients_given(self, phi: Array, eta: Array) -> tuple[Array, Array]:
        """Given eta and the scales, the coefficients are normal: its precision, and precision times mean."""
        within, prior = self.precision(phi), self.prior_sd[:, 0] ** -2
        precision = (within.reshape(len(within), -1) @ self._gram).reshape(-1, len(prior), len(prior))
        weighted = (within @ eta.transpose(1, 0, 2)).transpose(1, 0, 2)
        shift = (weighted @ self.patterns.transpose(0, 2, 1)).sum(axis=0)
        return precision + np.diag(prior), shift + prior * self.prior_mean[:, 0]

    def sample_prior(self, size: int, rng: np.random.Generator) -> Array:
        shape = (self.dim, size)
        ratio = np.abs(np.where(self.sigma_cauchy, rng.standard_cauchy(shape), rng.standard_normal(shape)))
        return np.vstack(
            [
                rng.normal(self.prior_mean, self.prior_sd, (len(self.prior_mean), size)),
                np.log(ratio * self.sigma_scale),
                np.arctanh(rng.uniform(-1, 1, (self.dim - len(self.names), size))),
            ]
        )

    def predictive(self, phi: Array, person: int) -> Mixture:
        """The distribution of this person's latent values before their data, over these draws."""
        means = self.mean(phi, [person])[:, :, 0].T
        return Mixture(np.full(len(means), 1 / len(means)), means, np.linalg.inv(self.precision(phi)))
