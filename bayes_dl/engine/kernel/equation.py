"""The population's equation as kernels, for moves that follow its gradient through many small steps.

`Population.eta_given` is run once on symbols, for one person. Its derivatives come from reverse-mode
differentiation of what that records, so a change to the equation needs no change here.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.nodes import LEAVES, Node, NodeList, evaluator
from bayes_dl.engine.operations import OPERATIONS
from bayes_dl.engine.population import Population
from bayes_dl.native.function import Function, whole_blocks
from bayes_dl.native.jit import Kernel, compile_module
from bayes_dl.native.simd import WIDTH, Lanes

# The kinds of leaf. An entry of the population's values:
VALUE = "parameter"
# A row of z:
Z = "state"
# A row of the covariates:
COVARIATE = "column"


class Symbol:
    """A number whose arithmetic is recorded. The equation's matrices are mostly zeros, which drop out."""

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

    def __rsub__(self, other: float) -> "Symbol":
        return self.apply("neg") + other


def _elementwise(name: str) -> Any:
    return np.frompyfunc(
        lambda x: x.apply(name) if isinstance(x, Symbol) else OPERATIONS[name].numpy(x), 1, 1
    )


# What the equation asks of NumPy.
SYMBOLIC = SimpleNamespace(
    exp=_elementwise("exp"), sqrt=_elementwise("sqrt"), cumprod=np.cumprod, concatenate=np.concatenate
)


class Recorded(NamedTuple):
    """The equation's nodes, and the index of each row of eta among them."""

    nodes: tuple[Node, ...]
    eta: tuple[int, ...]


def _record(population: Population) -> tuple[Recorded, Array]:
    """Return the equation, and the covariates (row, participant) that it reads, after a row of ones."""
    built = NodeList()
    covariates = [np.ones(population.size)]

    def symbols(kind: str, size: int) -> Array:
        return np.array([Symbol(built, kind, row) for row in range(size)])[:, None]

    def symbolic(patterns: Array) -> Array:
        result = patterns[:, :, :1].astype(object)
        for at in zip(*np.nonzero(np.ptp(patterns, axis=2)), strict=True):
            result[at] = Symbol(built, COVARIATE, len(covariates))
            covariates.append(patterns[at])
        return result

    entries = symbols(VALUE, population.entries)
    values = {name: entries[at] for name, at in population.entries_of.items()}
    eta = population.with_patterns(symbolic).eta_given(values, symbols(Z, population.dim)[:, None], SYMBOLIC)
    return Recorded(tuple(built.nodes), tuple(row.index for row in eta.flat)), np.array(covariates)


def _on_lanes(nodes: Sequence[Node], leaf: Callable[[Node], Lanes]) -> list[Lanes]:
    value = evaluator(nodes, leaf, lambda name, *arguments: OPERATIONS[name].value(*arguments))
    return [value(index) for index in range(len(nodes))]


def _pulled_back(nodes: Sequence[Node], computed: Sequence[Lanes], by: dict[int, Lanes]) -> dict[Node, Lanes]:
    """Apply the chain rule, from the derivatives `by` the results to those by the leaves."""
    for index in reversed(range(len(nodes))):
        name, *arguments = nodes[index]
        partials = None if name in LEAVES else OPERATIONS[name].partials
        if index not in by or partials is None:
            continue
        found = partials(computed[index], *(computed[argument] for argument in arguments))
        for argument, partial in zip(arguments, found, strict=True):
            term = by[index] * partial
            by[argument] = by[argument] + term if argument in by else term
    return {nodes[index]: derivative for index, derivative in by.items()}


@lru_cache(maxsize=128)
def _kernel(recorded: Recorded, backward: bool) -> Kernel:
    """Compile the kernel that writes eta, or the one that reads the gradient by eta and writes the others."""
    code = Function(pointers=6 if backward else 4, integers=2)
    values, z, covariates, eta, *gradients, draws, lanes = code.arguments
    entries = [node for node in recorded.nodes if node[0] == VALUE]
    with code.loop(draws) as draw:
        sums = {entry: code.variable(0) for entry in entries if backward}
        # Read outside the loop over people, so that LLVM works out L only once.
        shared = {entry: code.broadcast(values, (entry[1], draws), draw) for entry in entries}
        with code.blocks(lanes) as first:
            places = [
                code.offset((row, draws, lanes), (draw, lanes), first) for row in range(len(recorded.eta))
            ]

            def leaf(node: Node) -> Lanes:
                if node[0] == Z:
                    return code.load(z, places[node[1]])
                if node[0] == COVARIATE:
                    return code.load(covariates, (node[1], lanes), first)
                return shared[node] if node[0] == VALUE else code.lanes(node[1])

            computed = _on_lanes(recorded.nodes, leaf)
            results = list(zip(recorded.eta, places, strict=True))
            if backward:
                present = leaf((COVARIATE, 0))
                by_eta = {index: code.load(eta, at) * present for index, at in results}
                by = _pulled_back(recorded.nodes, computed, by_eta)
                for row, at in enumerate(places):
                    code.store(by[Z, row], gradients[1], at)
                for entry, total in sums.items():
                    total.set(total.get() + by.get(entry, 0))
            else:
                for index, at in results:
                    code.store(computed[index], eta, at)
        for (_, row), total in sums.items():
            code.store_sum(total.get(), gradients[0], (row, draws), draw)
    return compile_module(code.finished())


class Equation:
    """A population's equation and its derivatives.

    `values` is (entry, draw), the blocks of `Population.values` end to end. `z` is as in `Population`.
    """

    def __init__(self, population: Population) -> None:
        recorded, covariates = _record(population)
        self._entries = population.entries
        self._dim = population.dim
        self._size = population.size
        # Zeros in the first row keep the spare lanes out of the sums.
        self._covariates = np.pad(covariates, [(0, 0), (0, -self._size % WIDTH)])
        self._forward = _kernel(recorded, backward=False)
        self._backward = _kernel(recorded, backward=True)

    def _arguments(self, values: Array, z: Array) -> tuple[Array, Array, Array]:
        # The kernels check no bounds, so the shapes are checked here.
        if len(values) != self._entries or z.shape != (self._dim, values.shape[1], self._size) or not z.size:
            raise ValueError(f"values of shape {values.shape} and z of {z.shape} do not fit the population")
        return np.ascontiguousarray(values, float), whole_blocks(z), self._covariates

    def eta(self, values: Array, z: Array) -> Array:
        values, z, covariates = self._arguments(values, z)
        eta = np.empty(z.shape)
        self._forward(values, z, covariates, eta, *z.shape[1:])
        return eta[..., : self._size]

    def pullback(self, values: Array, z: Array, by_eta: Array) -> tuple[Array, Array]:
        """Turn a gradient by eta into those by the values and by z."""
        by_eta = whole_blocks(by_eta.reshape(z.shape))
        values, z, covariates = self._arguments(values, z)
        by_values = np.empty(values.shape)
        by_z = np.empty(z.shape)
        self._backward(values, z, covariates, by_eta, by_values, by_z, *z.shape[1:])
        return by_values, by_z[..., : self._size]
