"""From the sampler's coordinates to each person's parameters, as nodes that a kernel can differentiate.

`Population.eta_given` and the links are run once on symbols, for one person. Their derivatives come from
reverse-mode differentiation of what that records, so a change to the equation needs no change here.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.nodes import LEAVES, Node, NodeList
from bayes_dl.engine.operations import OPERATIONS
from bayes_dl.engine.population import Population
from bayes_dl.modelling.parameter import LARGEST_LOG, Parameter
from bayes_dl.native.simd import Lanes

# The kinds of leaf. An entry of the population's coordinates:
COORDINATE = "parameter"
# The knee of one sigma's coordinate:
KNEE = "trial"
# A row of z:
Z = "state"
# A row of the covariates:
COVARIATE = "column"


class Symbol:
    """A number whose arithmetic is recorded. The equation's matrices are mostly zeros, which drop out.

    NumPy's functions call the methods of the same name.
    """

    def __init__(self, built: NodeList, *node: Any) -> None:
        self.built = built
        self.index = built.node(*node)

    def apply(self, name: str, *others: "Symbol | float") -> "Symbol":
        indices = (x.index if isinstance(x, Symbol) else self.built.number(x) for x in others)
        return Symbol(self.built, name, self.index, *indices)

    def __add__(self, other: "Symbol | float") -> "Symbol":
        return self if other == 0 else self.apply("add", other)

    def __mul__(self, other: "Symbol | float") -> "Symbol | float":
        if other == 0:
            return 0.0
        return self if other == 1 else self.apply("mul", other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Symbol":
        return self.apply("neg")

    def __rsub__(self, other: float) -> "Symbol":
        return -self + other

    def __abs__(self) -> "Symbol":
        return self.apply("abs")

    def exp(self) -> "Symbol":
        return self.apply("exp")

    def log(self) -> "Symbol":
        return self.apply("log")

    def log1p(self) -> "Symbol":
        return self.apply("log1p")

    def clip(self, low: float, high: float) -> "Symbol":
        raised = self.apply("lt", low).apply("switch", low, self)
        return raised.apply("lt", high).apply("switch", raised, high)

    def logistic(self) -> "Symbol":
        # The clip keeps exp, and so the derivative, finite in single precision.
        odds_against = (-self).clip(-LARGEST_LOG, LARGEST_LOG).exp()
        return Symbol(self.built, "constant", 1.0).apply("div", odds_against + 1)

    def tanh(self) -> "Symbol":
        return (self + self).logistic().apply("mul", 2) + -1


def _elementwise(name: str) -> Any:
    return np.frompyfunc(
        lambda x: x.apply(name) if isinstance(x, Symbol) else OPERATIONS[name].numpy(x), 1, 1
    )


# What the equation asks of NumPy.
SYMBOLIC = SimpleNamespace(
    exp=_elementwise("exp"), sqrt=_elementwise("sqrt"), cumprod=np.cumprod, concatenate=np.concatenate
)


class Coordinates(NamedTuple):
    """The x in which gradients are followed. It is phi, except that sigma = knee * ln(1 + e^x).

    The data cannot tell one tiny sigma from another, so ln sigma has a long flat tail and then a steep wall.
    x is like ln sigma below the knee and like sigma above it, which cuts the one and softens the other.
    """

    sigmas: slice
    knees: Array  # (sigma, 1)

    def to_phi(self, x: Array) -> Array:
        own = x[self.sigmas]
        phi = x.copy()
        phi[self.sigmas] = np.log(self.knees * ((own + abs(own)) * 0.5 + np.log1p(np.exp(-abs(own)))))
        return phi

    def from_phi(self, phi: Array) -> Array:
        ratio = np.exp(phi[self.sigmas]) / self.knees
        x = phi.copy()
        x[self.sigmas] = ratio + np.log(-np.expm1(-ratio))
        return x

    def log_jacobian(self, phi: Array) -> Array:
        """Return ln (d phi / d x) for each entry."""
        ratio = np.exp(phi[self.sigmas]) / self.knees
        terms = np.zeros(phi.shape)
        terms[self.sigmas] = np.log(-np.expm1(-ratio) / ratio)
        return terms


class Recorded(NamedTuple):
    """The nodes, and the index of each row of theta among them."""

    nodes: tuple[Node, ...]
    theta: tuple[int, ...]


def record(population: Population, parameters: Sequence[Parameter]) -> tuple[Recorded, Array]:
    """Return the equation, and the covariates (row, participant) that it reads."""
    built = NodeList()
    covariates: list[Array] = []

    def symbols(kind: str, size: int) -> Array:
        return np.array([Symbol(built, kind, row) for row in range(size)])[:, None]

    def symbolic(patterns: Array) -> Array:
        result = patterns[:, :, :1].astype(object)
        for at in zip(*np.nonzero(np.ptp(patterns, axis=2)), strict=True):
            result[at] = Symbol(built, COVARIATE, len(covariates))
            covariates.append(patterns[at])
        return result

    coordinates = Coordinates(population.entries_of["sigma"], symbols(KNEE, population.dim))
    values = population.values(coordinates.to_phi(symbols(COORDINATE, population.entries)))
    eta = population.with_patterns(symbolic).eta_given(values, symbols(Z, population.dim)[:, None], SYMBOLIC)
    theta = [
        parameters[population.parameter_of(row)].natural(latent, lambda x: x.apply("ndtr"), Symbol.logistic)
        for row, latent in enumerate(eta.flat)
    ]
    recorded = Recorded(tuple(built.nodes), tuple(row.index for row in theta))
    return recorded, np.reshape(covariates, (-1, population.size))


def pull_back(
    nodes: Sequence[Node], value: Callable[[int], Lanes], by: Mapping[int, Lanes], through: Iterable[int]
) -> dict[int, Lanes]:
    """Apply the chain rule `through` these nodes, from the derivatives `by` some to those by their inputs."""
    by = dict(by)
    for index in sorted(through, reverse=True):
        name, *arguments = nodes[index]
        if index not in by or name in LEAVES:
            continue
        derivative = by.pop(index)
        partials = OPERATIONS[name].partials
        if name == "switch":
            found = (0, value(arguments[0]), 1 - value(arguments[0]))
        elif partials:
            found = partials(value(index), *map(value, arguments))
        else:
            continue
        for argument, partial in zip(arguments, found, strict=True):
            term = derivative * partial
            by[argument] = by[argument] + term if argument in by else term
    return by
