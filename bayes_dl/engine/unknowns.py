"""A population's unknowns: which there are, how samplers see them, their priors and their names.

Samplers see the unknowns as one vector `phi`, which is (entry, draw). It holds the coefficients b (mu, and
then the effects), ln sigma, atanh of each partial correlation, and then the effects g on ln sigma.
`population.Population` adds what they mean for people.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.design import Design
from bayes_dl.data.formula import TASK, Term
from bayes_dl.engine.priors import IndependentPriors
from bayes_dl.modelling.parameter import LARGEST_LOG_SIGMA, Parameter, prior_of
from bayes_dl.modelling.prior import Prior

TASK_TERM = (TASK,)
# The LKJ shape of a parameter's correlations between tasks, which makes a single one uniform.
LKJ_OF_TASKS = 1
# The LKJ shape of a correlated population.
LKJ_OF_ALL = 2
SIGMA_EFFECT_PRIOR = Prior.of("Normal", mu=0, sigma=0.5)


class Transform(NamedTuple):
    """How a block's values are kept in phi.

    Attributes:
        to_value: From entries of phi to values.
        to_phi: The inverse of that.
        log_jacobian: ln |d value / d phi|, given the value.
    """

    to_value: Callable[[Array], Array]
    to_phi: Callable[[Array], Array]
    log_jacobian: Callable[[Array], Array]


LOG = Transform(to_value=np.exp, to_phi=np.log, log_jacobian=np.log)
FISHER_Z = Transform(to_value=np.tanh, to_phi=np.arctanh, log_jacobian=lambda x: np.log1p(-x * x))


class Block(NamedTuple):
    """One variable of the PyMC model, with a prior for each of its entries in row-major order."""

    name: str
    dims: tuple[str, ...]
    priors: list[Prior]
    transform: Transform | None = None


class Effect(NamedTuple):
    """One term of one parameter's formula, and the columns of the design matrix that it has."""

    parameter: str
    term: tuple[str, ...]
    entries: slice

    @property
    def width(self) -> int:
        return int(self.entries.stop - self.entries.start)


def partial_correlation_prior(shape: float, later_rows: int) -> Prior:
    """Return the prior of a row's partial correlations with so many later rows, for an LKJ(shape) matrix.

    Lewandowski, Kurowicka & Joe (2009), section 2.4.
    """
    beta = shape + (later_rows - 1) / 2
    if beta == 1:
        return Prior.of("Uniform", lower=-1, upper=1)
    return Prior(Prior.of("Beta", alpha=beta, beta=beta).text, shift=-1, stretch=2)


def design_matrix(
    names: Sequence[str], design: Design, terms: Mapping[str, Sequence[Term]], tables: Sequence[pd.DataFrame]
) -> tuple[Array, list[Effect]]:
    """Return the matrix (latent, coefficient, participant), with the intercepts first, and its effects.

    `tables` has the covariates for each task that has latent rows of its own.
    """
    task_of_row, parameter_of_row = np.divmod(np.arange(len(names) * len(tables)), len(names))
    design = design.with_tasks([str(task) for task in range(len(tables))])
    by_task = [table.assign(**{TASK: task}) for table, task in zip(tables, design.levels[TASK], strict=True)]
    patterns = [np.outer(parameter_of_row == j, np.ones(len(tables[0]))) for j in range(len(names))]
    effects = []
    for j, name in enumerate(names):
        for term in terms.get(name, ()):
            columns = np.array([design.columns(term, table) for table in by_task])[task_of_row]
            added = np.moveaxis(columns, -1, 0) * (parameter_of_row == j)[:, None]
            effects.append(Effect(name, tuple(term), slice(len(patterns), len(patterns) + len(added))))
            patterns += list(added)
    return np.stack(patterns, axis=1), effects


class Unknowns:
    """The unknowns of a population with these parameters and formulas.

    Args:
        parameters: Those that are estimated.
        design: The formulas of the means and of ln sigma.
        covariates: A table with a row for each person, or one such table for each task.
        copies: With several, each task has its own latent rows, and a parameter's rows are correlated.
        correlated: Whether all rows are correlated.

    Attributes:
        names: The parameters' names.
        size: The number of people.
        dim: The number of a person's latent values. They go task by task, and by parameter within a task.
        patterns: X (latent, coefficient, participant), whose terms are `effects`.
        sigma_effects: The terms of W. Their entries count the columns of W, whose intercepts are not in g.
        pairs: The rows with a free partial correlation. All others are independent.
        blocks: The variables that make up phi, in order.
        entries: The length of phi.
        entries_of: Where each block is in phi.
        coefficients: Where b is in phi.
        scales: Where the rest is.
    """

    def __init__(
        self,
        parameters: Mapping[str, Parameter],
        design: Design,
        covariates: pd.DataFrame | Sequence[pd.DataFrame],
        copies: int = 1,
        correlated: bool = False,
    ) -> None:
        tables = [covariates] * copies if isinstance(covariates, pd.DataFrame) else list(covariates)
        if design.by_visit and len(tables) != copies:
            raise ValueError("A covariate that changes between visits needs latent rows for each visit.")
        tables = tables[:copies]
        self.names = list(parameters)
        self.copies = copies
        self.size = len(tables[0])
        self.dim = len(parameters) * copies
        self.row_dims = ("task", "parameter") if copies > 1 else ("parameter",)
        self._design = design

        terms = {name: [tuple(term) for term in design.terms.get(name, ())] for name in parameters}
        if copies > 1:
            terms = {name: list(dict.fromkeys([*own, TASK_TERM])) for name, own in terms.items()}
        self.patterns, self.effects = design_matrix(self.names, design, terms, tables)
        self._sigma_patterns, self.sigma_effects = design_matrix(self.names, design, design.spread, tables)

        self.pairs = [
            (a, b)
            for a, b in itertools.combinations(range(self.dim), 2)
            if correlated or self.parameter_of(a) == self.parameter_of(b)
        ]
        self._correlations = self._correlation_block(LKJ_OF_ALL if correlated else LKJ_OF_TASKS)
        self.blocks = [block for block in self._all_blocks(parameters) if block.priors]

        edges = [0, *itertools.accumulate(len(block.priors) for block in self.blocks)]
        self.entries_of = {block.name: slice(edges[i], edges[i + 1]) for i, block in enumerate(self.blocks)}
        self.entries = edges[-1]
        self.coefficients = slice(0, self.patterns.shape[1])
        self.scales = slice(self.patterns.shape[1], self.entries)
        self.prior = IndependentPriors([prior for block in self.blocks for prior in block.priors])
        self.coefficient_prior = IndependentPriors(self.prior.priors[self.coefficients])

    def parameter_of(self, row: int) -> int:
        """Return the position in `names` of a latent row's parameter."""
        return row % len(self.names)

    def rows(self, task: int) -> slice:
        """Return the latent rows of the task at this position. Tasks without their own share the first."""
        return task_rows(task, len(self.names), self.dim)

    def _correlation_block(self, shape: float) -> Block:
        firsts = [a for a, _ in self.pairs]
        priors = [partial_correlation_prior(shape, firsts.count(a)) for a in firsts]
        if self.copies == 2 and len(self.pairs) == len(self.names):
            # With one pair to a parameter, partial correlations are plain ones.
            return Block("correlation", ("parameter",), priors, FISHER_Z)
        return Block("partial_correlation", ("correlated_pair",), priors, FISHER_Z)

    def _all_blocks(self, parameters: Mapping[str, Parameter]) -> list[Block]:
        effect_priors = []
        for effect in self.effects:
            effect_priors += [prior_of(parameters[effect.parameter], "effect")] * effect.width
        n_sigma_effects = sum(effect.width for effect in self.sigma_effects)
        return [
            Block("mu", ("parameter",), [prior_of(p, "mu") for p in parameters.values()]),
            Block("effect", ("coefficient",), effect_priors),
            Block(
                "sigma", self.row_dims, [prior_of(p, "sigma") for p in parameters.values()] * self.copies, LOG
            ),
            self._correlations,
            Block("sigma_effect", ("sigma_coefficient",), [SIGMA_EFFECT_PRIOR] * n_sigma_effects),
        ]

    # Between phi and the blocks' values.

    def values(self, phi: Array) -> dict[str, Array]:
        """Return each block's values, as (entry, draw)."""
        values = {}
        for block in self.blocks:
            part = phi[self.entries_of[block.name]]
            values[block.name] = block.transform.to_value(part) if block.transform else part
        return values

    def phi_of(self, values: Mapping[str, Array]) -> Array:
        """Return the phi that has these `values`."""
        parts = []
        for block in self.blocks:
            part = values[block.name]
            parts.append(block.transform.to_phi(part) if block.transform else part)
        return np.concatenate(parts)

    def sigma_coefficients(self, phi: Array, effect: Effect) -> Array:
        """Return the coefficients of one of `sigma_effects`."""
        first = effect.entries.start - len(self.names)
        return phi[self.entries_of["sigma_effect"]][first : first + effect.width]

    def within_reach(self, phi: Array) -> Array:
        """Return which draws are safe to use. Beyond, a sigma is 3e-7 or a correlation 1 to 13 places."""
        return np.asarray(np.abs(phi[self.scales]).max(axis=0) < LARGEST_LOG_SIGMA)

    def clipped(self, phi: Array) -> Array:
        """Return a copy that is safe to compute with."""
        scales = phi[self.scales].clip(-LARGEST_LOG_SIGMA, LARGEST_LOG_SIGMA)
        return np.concatenate([phi[self.coefficients], scales])

    # Which rows depend on which.

    @cached_property
    def independent_sets(self) -> tuple[Array, Array]:
        """The number of each row's set, and of each scale's in phi. No correlation joins two sets."""
        first = np.arange(self.dim)
        for a, b in self.pairs:
            first[first == first[b]] = first[a]
        of_row = np.unique(first, return_inverse=True)[1]
        row_of_scale = [*range(self.dim), *(a for a, _ in self.pairs)]
        for effect in self.sigma_effects:
            row_of_scale += [self.names.index(effect.parameter)] * effect.width
        return of_row, of_row[row_of_scale]

    @cached_property
    def dependent_rows(self) -> tuple[tuple[int, int], ...]:
        """The places where the inverse of the correlations' Cholesky factor differs from the identity."""
        of_row = self.independent_sets[0]
        below = [(a, b) for a in range(self.dim) for b in range(a) if of_row[a] == of_row[b]]
        diagonal = [(a, a) for a in sorted({a for a, _ in below})]
        return (*below, *diagonal)

    # The prior of phi.

    def log_prior_terms(self, phi: Array) -> Array:
        """Return each entry's log prior with its transform's Jacobian, as (entry, draw)."""
        values = self.values(phi)
        terms = self.prior.terms(np.concatenate(list(values.values())))
        for block in self.blocks:
            if block.transform:
                terms[self.entries_of[block.name]] += block.transform.log_jacobian(values[block.name])
        return terms

    def log_prior(self, phi: Array) -> Array:
        return np.asarray(self.log_prior_terms(phi).sum(axis=0))

    def sample_prior(self, size: int, rng: np.random.Generator) -> Array:
        values = self.prior.sample(size, rng)
        return self.phi_of({name: values[at] for name, at in self.entries_of.items()})

    # Names.

    @property
    def effect_labels(self) -> list[str]:
        labels = []
        for effect in self.effects:
            label = f"{effect.parameter}~{':'.join(effect.term)}"
            labels += [f"{label}.{i + 1}" for i in range(effect.width)] if effect.width > 1 else [label]
        return labels

    def pair_labels(self, tasks: Sequence[str]) -> list[tuple[str, str]]:
        """Return each pair's first parameter, and its two rows, as in "igt, sgt" or "A, c"."""
        labels = []
        for pair in self.pairs:
            names = [self.names[self.parameter_of(row)] for row in pair]
            own_tasks = [tasks[row // len(self.names)] for row in pair] if self.copies > 1 else []
            if names[0] == names[1]:
                ends = own_tasks
            elif own_tasks:
                ends = [f"{name} on {task}" for name, task in zip(names, own_tasks, strict=True)]
            else:
                ends = names
            labels.append((names[0], ", ".join(ends)))
        return labels

    def coords(self, tasks: Sequence[str]) -> dict[str, list[str]]:
        """Return the labels along each dimension that a block has."""
        known = {
            "parameter": self.names,
            "coefficient": self.effect_labels,
            "task": list(tasks),
            "correlated_pair": [f"{name}: [{rows}]" for name, rows in self.pair_labels(tasks)],
            "sigma_coefficient": [
                f"{effect.parameter}: {label}"
                for effect in self.sigma_effects
                for label in self._design.column_labels(effect.term)
            ],
        }
        return {dim: known[dim] for block in self.blocks for dim in block.dims}

    def labels(self, tasks: Sequence[str]) -> list[str]:
        """Return a name for each entry of phi."""
        coords = self.coords(tasks)
        return [
            f"{block.name}[{', '.join(reversed(place))}]"
            for block in self.blocks
            for place in itertools.product(*(coords[dim] for dim in block.dims))
        ]


def task_rows(task: int, n_parameters: int, n_rows: int) -> slice:
    """Return a task's rows among so many latent ones. If there is only one set, all tasks share it."""
    first = task * n_parameters % n_rows
    return slice(first, first + n_parameters)
