"""The population, written once for the PyMC graph and for the samplers that work on arrays.

    eta_i = X_i b + sigma_i * (L z_i),    ln sigma_i = ln sigma + W_i g,    z_i ~ N(0, I)

eta_i holds person i's latent values, a row for each parameter and task. b is mu and then the effects, and
L L' is the rows' correlation matrix. `blocks` lists the unknowns with their priors, and `eta_given` is the
equation. The graph, the sampler's vector and gradient, the labels and the ArviZ tree follow from those two.

Samplers see the unknowns as one vector `phi`: b, ln sigma, atanh of each partial correlation, then g. `phi`
is (entry, draw), and `eta` and `z` are (latent, draw, participant).
"""

import copy
import itertools
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.design import TASK, Design
from bayes_dl.engine.population_parts import (
    FISHER_Z,
    LOG,
    Block,
    Effect,
    design_matrix,
    partial_correlation_prior,
)
from bayes_dl.engine.priors import LOG_ROOT_TAU, IndependentPriors
from bayes_dl.modelling.parameter import LARGEST_LOG_SIGMA, Parameter, prior_of
from bayes_dl.modelling.prior import Prior
from bayes_dl.stats.mixture import Mixture

TASK_TERM = (TASK,)
# The LKJ shapes of a parameter's correlations between tasks (uniform), and of a correlated population.
LKJ_OF_TASKS, LKJ_OF_ALL = 1, 2
SIGMA_EFFECT_PRIOR = Prior.of("Normal", mu=0, sigma=0.5)
REGRESSION_BATCH = 32


def _by_draw(matrices: Any, columns: Any) -> Any:
    """(draw, latent, latent) times (latent, draw, participant)."""
    return (matrices @ columns.swapaxes(0, 1)).swapaxes(0, 1)


class Population:
    """With several `copies`, each task has its own rows, and a parameter's rows are correlated.

    In a `correlated` population, all rows are.
    """

    def __init__(
        self,
        parameters: Mapping[str, Parameter],
        design: Design,
        covariates: pd.DataFrame,
        copies: int = 1,
        correlated: bool = False,
    ) -> None:
        self.names, self.copies, self.size = list(parameters), copies, len(covariates)
        k = len(parameters)
        self.dim, self._design = k * copies, design
        terms = {name: [tuple(term) for term in design.terms.get(name, ())] for name in parameters}
        if copies > 1:
            terms = {name: list(dict.fromkeys([*own, TASK_TERM])) for name, own in terms.items()}
        self.patterns, self.effects = design_matrix(self.names, copies, design, terms, covariates)
        # W and its terms. Their entries count the columns of W, whose first k are not in g.
        self._sigma_patterns, self.sigma_effects = design_matrix(
            self.names, copies, design, design.spread, covariates
        )
        # The rows with a free partial correlation. All others are independent.
        self.pairs = [
            (a, b) for a, b in itertools.combinations(range(self.dim), 2) if correlated or a % k == b % k
        ]
        # With one pair to a parameter, partial correlations are plain ones.
        plain = copies == 2 and len(self.pairs) == k
        self._partials = "correlation" if plain else "partial_correlation"
        firsts, shape = [a for a, _ in self.pairs], LKJ_OF_ALL if correlated else LKJ_OF_TASKS

        self._identity, self._one_later = np.eye(self.dim), np.eye(self.dim, k=1)
        self._places = np.array(
            [np.outer(self._identity[b], self._identity[a]).ravel() for a, b in self.pairs]
        )

        self.row_dims = ("task", "parameter") if copies > 1 else ("parameter",)
        shifted = [parameters[name] for name, _, at in self.effects for _ in range(at.start, at.stop)]
        blocks = [
            Block("mu", ("parameter",), [prior_of(p, "mu") for p in parameters.values()]),
            Block("effect", ("coefficient",), [prior_of(p, "effect") for p in shifted]),
            Block("sigma", self.row_dims, [prior_of(p, "sigma") for p in parameters.values()] * copies, LOG),
            Block(
                self._partials,
                ("parameter",) if plain else ("correlated_pair",),
                [partial_correlation_prior(shape, firsts.count(a)) for a in firsts],
                FISHER_Z,
            ),
            Block(
                "sigma_effect",
                ("sigma_coefficient",),
                [SIGMA_EFFECT_PRIOR] * (self._sigma_patterns.shape[1] - k),
            ),
        ]
        self.blocks = [block for block in blocks if block.priors]
        edges = [0, *itertools.accumulate(len(block.priors) for block in self.blocks)]
        self.entries_of = {block.name: slice(*edges[i : i + 2]) for i, block in enumerate(self.blocks)}
        self.entries = edges[-1]
        self.coefficients = slice(0, self.patterns.shape[1])
        self.scales = slice(self.patterns.shape[1], self.entries)
        self.prior = IndependentPriors([prior for block in self.blocks for prior in block.priors])
        self.coefficient_prior = IndependentPriors(self.prior.priors[self.coefficients])

    # The equation. `values` has each block as (entry, draw), and `xp` is NumPy or has its functions.

    def eta_given(self, values: Mapping[str, Any], z: Any, xp: Any = np, people: Any = slice(None)) -> Any:
        if self.pairs:
            z = _by_draw(self._root(values, xp), z)
        return self._mean(values, xp, people) + self._sd(values, people, xp) * z

    def _mean(self, values: Mapping[str, Any], xp: Any, people: Any) -> Any:
        """(latent, draw, participant), the last of length 1 where everyone has the same."""
        if not self.effects:
            return values["mu"][:, :, None]
        return xp.concatenate([values["mu"], values["effect"]]).T @ self.patterns[:, :, people]

    def _sd(self, values: Mapping[str, Any], people: Any, xp: Any = np) -> Any:
        """In the shape of `_mean`."""
        if not self.sigma_effects:
            return values["sigma"][:, :, None]
        patterns = self._sigma_patterns[:, len(self.names) :, people]
        return values["sigma"][:, :, None] * xp.exp(values["sigma_effect"].T @ patterns)

    def correlations_given(self, values: Mapping[str, Any], xp: Any = np) -> Any:
        """(pair, draw)."""
        root = self._root(values, xp)
        return self._places @ (root @ root.swapaxes(1, 2)).reshape((-1, self.dim**2)).T

    def _root(self, values: Mapping[str, Any], xp: Any = np) -> Any:
        """L (draw, latent, latent), from partial correlations (Lewandowski, Kurowicka & Joe 2009)."""
        partial = (values[self._partials].T @ self._places).reshape((-1, self.dim, self.dim))
        # Each entry takes its share of the length that the earlier ones in its row have left.
        remaining = xp.cumprod(xp.sqrt(1 - (partial * partial) @ self._one_later), axis=2)
        return (partial + self._identity) * remaining

    # The same for phi.

    def values(self, phi: Array) -> dict[str, Array]:
        parts = ((block, phi[self.entries_of[block.name]]) for block in self.blocks)
        return {b.name: b.transform.to_value(part) if b.transform else part for b, part in parts}

    def phi_of(self, values: Mapping[str, Array]) -> Array:
        parts = ((block.transform, values[block.name]) for block in self.blocks)
        return np.concatenate([transform.to_phi(part) if transform else part for transform, part in parts])

    def spread(self, phi: Array) -> tuple[Array, Array | None]:
        """sigma (latent, ...) with every covariate at its centre, and any correlations (pair, ...)."""
        if not self.pairs:
            return self.values(phi)["sigma"], None
        correlations = self.correlations_given(self.values(phi.reshape(len(phi), -1)))
        return self.values(phi)["sigma"], correlations.reshape(-1, *phi.shape[1:])

    def sigma_coefficients(self, phi: Array, effect: Effect) -> Array:
        """Those of one of `sigma_effects`."""
        first, last = (at - len(self.names) for at in (effect.entries.start, effect.entries.stop))
        return phi[self.entries_of["sigma_effect"]][first:last]

    def sd(self, phi: Array, people: Any = slice(None)) -> Array:
        return np.asarray(self._sd(self.values(phi), people))

    def mean(self, phi: Array, people: Any = slice(None)) -> Array:
        return np.asarray(self._mean(self.values(phi), np, people))

    def grand_mean(self, phi: Array, row: int) -> Array:
        """One latent row's mean with every covariate at its centre: mu, and its task's share of the shift."""
        shifts = (effect.entries for effect in self.effects if effect.term == TASK_TERM)
        shift = sum(np.tensordot(self.patterns[row, at, 0], phi[at], 1) for at in shifts)
        return np.asarray(phi[row % len(self.names)] + shift)

    def latent(self, phi: Array, z: Array, people: Any = slice(None)) -> Array:
        return np.asarray(self.eta_given(self.values(phi), z, np, people))

    def standardised(self, phi: Array, eta: Array, people: Any = slice(None)) -> Array:
        """z, the inverse of `latent`."""
        values = self.values(phi)
        z = (eta - self._mean(values, np, people)) / self._sd(values, people)
        return np.asarray(_by_draw(self.inverse_root(values), z) if self.pairs else z)

    def inverse_root(self, values: Mapping[str, Array]) -> Array:
        """(draw, latent, latent)."""
        return np.linalg.inv(self._root(values)) if self.pairs else self._identity[None]

    # A person's normal distribution given phi.

    def take(self, people: Sequence[int]) -> "Population":
        """The same population, with only these people's covariates."""
        return self.with_patterns(lambda patterns: patterns[:, :, people])

    def with_patterns(self, change: Callable[[Array], Array]) -> "Population":
        """A copy, with this done to X and to W, which are (latent, coefficient, participant)."""
        other = copy.copy(self)
        other.patterns, other._sigma_patterns = change(self.patterns), change(self._sigma_patterns)
        other.size = other.patterns.shape[2]
        vars(other).pop("_gram", None)
        return other

    def precision(self, phi: Array) -> Array:
        """(draw, latent, latent), of the first person."""
        values = self.values(phi)
        root = self.inverse_root(values) / self._sd(values, [0]).transpose(1, 2, 0)
        return np.asarray(root.transpose(0, 2, 1) @ root)

    def log_normaliser(self, phi: Array, people: Any = slice(None)) -> Array:
        """(latent, draw, participant or 1): less z^2 / 2, these add up to the log density of eta."""
        values = self.values(phi)
        sd = self._sd(values, people)
        if self.pairs:
            sd = sd * np.diagonal(self._root(values), axis1=1, axis2=2).T[:, :, None]
        return np.asarray(-np.log(sd) - LOG_ROOT_TAU)

    def predictive(self, phi: Array, people: int | slice = slice(None)) -> Mixture:
        """The distribution of a person's latent values before their data, over these draws, or of several."""
        values, chosen = self.values(phi), np.arange(self.size)[people]
        shape, index = (*np.shape(chosen), phi.shape[1], self.dim), np.ravel(chosen)
        means, sd = (
            np.broadcast_to(x.T, (len(index), *shape[-2:])).reshape(shape)
            for x in (self._mean(values, np, index), self._sd(values, index))
        )
        root = sd[..., None] * (self._root(values) if self.pairs else self._identity)
        return Mixture(np.full(shape[:-1], 1 / phi.shape[1]), means, root @ root.swapaxes(-1, -2))

    @cached_property
    def _gram(self) -> Array:
        return np.asarray(np.einsum("dpn,eqn->depq", self.patterns, self.patterns).reshape(self.dim**2, -1))

    def regression(self, phi: Array, eta: Array) -> tuple[Array, Array]:
        """Given eta and the scales, b has a normal likelihood: its precision, and precision times mean."""
        if self.sigma_effects:
            starts = range(0, phi.shape[1], REGRESSION_BATCH)
            batches = (slice(start, start + REGRESSION_BATCH) for start in starts)
            parts = [self._weighted_regression(phi[:, at], eta[:, at]) for at in batches]
            precision, shift = map(np.concatenate, zip(*parts, strict=True))
            return precision, shift
        within, width = self.precision(phi), self.patterns.shape[1]
        precision = (within.reshape(len(within), -1) @ self._gram).reshape(-1, width, width)
        weighted = _by_draw(within, eta)
        return precision, (weighted @ self.patterns.transpose(0, 2, 1)).sum(axis=0)

    def _weighted_regression(self, phi: Array, eta: Array) -> tuple[Array, Array]:
        """Where each person has their own sigma: least squares after whitening X and eta alike."""
        values = self.values(phi)
        sd, inverse = self._sd(values, slice(None)).swapaxes(0, 1), self.inverse_root(values)
        x = inverse[:, None] @ (self.patterns.swapaxes(0, 1) / sd[:, None])
        x, y = x.reshape(*x.shape[:2], -1), (inverse @ (eta.swapaxes(0, 1) / sd)).reshape(len(sd), -1, 1)
        return x @ x.swapaxes(1, 2), (x @ y)[:, :, 0]

    @cached_property
    def independent_sets(self) -> tuple[Array, Array]:
        """Rows that no correlation joins are independent: the set of each row, and of each scale in phi."""
        first = np.arange(self.dim)
        for a, b in self.pairs:
            first[first == first[b]] = first[a]
        of_row = np.unique(first, return_inverse=True)[1]
        rows = [*range(self.dim), *(a for a, _ in self.pairs)]
        for name, _, at in self.sigma_effects:
            rows += [self.names.index(name)] * (at.stop - at.start)
        return of_row, of_row[rows]

    @cached_property
    def dependent_rows(self) -> tuple[tuple[int, int], ...]:
        """Where the inverse of L differs from the identity."""
        of_row = self.independent_sets[0]
        joined = [(a, b) for a in range(self.dim) for b in range(a) if of_row[a] == of_row[b]]
        return (*joined, *((a, a) for a in sorted({a for a, _ in joined})))

    # The prior of phi.

    def log_prior_terms(self, phi: Array) -> Array:
        """(entry, draw), with the transforms' Jacobians."""
        values = self.values(phi)
        terms = self.prior.terms(np.concatenate(list(values.values())))
        for block in self.blocks:
            if block.transform:
                terms[self.entries_of[block.name]] += block.transform.log_jacobian(values[block.name])
        return terms

    def log_prior(self, phi: Array) -> Array:
        return np.asarray(self.log_prior_terms(phi).sum(axis=0))

    def slope_with_prior(self, values: Array, slope: Array) -> Array:
        """By phi, of `log_prior` plus something with this slope by the values, which are (entry, draw)."""
        slope = slope + self.prior.slope(values)
        for block in self.blocks:
            if block.transform:
                at = self.entries_of[block.name]
                slope[at] = block.transform.slope(values[at], slope[at])
        return slope

    def sample_prior(self, size: int, rng: np.random.Generator) -> Array:
        values = self.prior.sample(size, rng)
        return self.phi_of({name: values[at] for name, at in self.entries_of.items()})

    def within_reach(self, phi: Array) -> Array:
        """Beyond this a sigma is 3e-7 or a correlation 1 to 13 places: no mass, and no precision left."""
        return np.asarray(np.abs(phi[self.scales]).max(axis=0) < LARGEST_LOG_SIGMA)

    def clipped(self, phi: Array) -> Array:
        """A copy that is safe to compute with."""
        scales = phi[self.scales].clip(-LARGEST_LOG_SIGMA, LARGEST_LOG_SIGMA)
        return np.concatenate([phi[self.coefficients], scales])

    # Names.

    @property
    def effect_labels(self) -> list[str]:
        labels = []
        for parameter, term, entries in self.effects:
            label, width = f"{parameter}~{':'.join(term)}", entries.stop - entries.start
            labels += [f"{label}.{i + 1}" for i in range(width)] if width > 1 else [label]
        return labels

    def pair_labels(self, tasks: Sequence[str]) -> list[tuple[str, str]]:
        """Each pair's first parameter, and its two rows, as in "igt, sgt" or "A, c"."""
        labels = []
        for pair in self.pairs:
            (task, first), (other_task, second) = (divmod(row, len(self.names)) for row in pair)
            ends = self.names[first], self.names[second]
            if first == second:
                ends = tasks[task], tasks[other_task]
            elif self.copies > 1:
                ends = f"{ends[0]} on {tasks[task]}", f"{ends[1]} on {tasks[other_task]}"
            labels.append((self.names[first], ", ".join(ends)))
        return labels

    def coords(self, tasks: Sequence[str]) -> dict[str, list[str]]:
        """The labels along each dimension that a block has."""
        known = {"parameter": self.names, "coefficient": self.effect_labels, "task": list(tasks)}
        known["correlated_pair"] = [f"{name}: [{rows}]" for name, rows in self.pair_labels(tasks)]
        known["sigma_coefficient"] = [
            f"{name}: {label}"
            for name, term, _ in self.sigma_effects
            for label in self._design.column_labels(term)
        ]
        return {dim: known[dim] for block in self.blocks for dim in block.dims}

    def labels(self, tasks: Sequence[str]) -> list[str]:
        """A name for each entry of phi."""
        coords = self.coords(tasks)
        return [
            f"{block.name}[{', '.join(reversed(place))}]"
            for block in self.blocks
            for place in itertools.product(*(coords[dim] for dim in block.dims))
        ]
