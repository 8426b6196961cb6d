"""The gradient of the whole non-centred log posterior as one kernel, for the Hamiltonian move.

It works out everyone's parameters, calls the model's own kernel on them, and applies the chain rule. Four
chains lie side by side in its lanes, so a vector holds all chains of a few people.

The force only steers: the exact density decides where a trajectory ends. So it may be in single precision,
takes the prior's slope from a table, and counts a slope that is not finite as 0.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.kernel import equation
from bayes_dl.engine.kernel.codegen import kernel_for
from bayes_dl.engine.kernel.equation import COORDINATE, COVARIATE, KNEE, Coordinates, Recorded, Z
from bayes_dl.engine.kernel.scorer import FusedScorer
from bayes_dl.engine.latent import LatentLikelihood
from bayes_dl.engine.nodes import Node, evaluator, leaves_of
from bayes_dl.engine.operations import OPERATIONS
from bayes_dl.engine.population import Population
from bayes_dl.engine.unknowns import task_rows
from bayes_dl.native import simd
from bayes_dl.native.function import Function
from bayes_dl.native.jit import Kernel, argument_table, compile_module
from bayes_dl.native.simd import DOUBLE, SINGLE, Lanes, Precision

CHAINS = 4
# The prior's slope is tabulated at even steps of d / (1 + |d|), where d is the distance from a centre.
TABLE_CELLS = 4096
DIFFERENCE = 1e-5


class _Writer:
    """Writes `kernel(position, force, arguments)`. `Force.tune` lists the arguments."""

    def __init__(self, recorded: Recorded, parameters: int, tasks: int, precision: Precision) -> None:
        self.recorded = recorded
        self.parameters = parameters
        self.code = code = Function(pointers=3, integers=0, precision=precision)
        self.position, self.force, table = code.arguments
        self.theta, self.scored, self.weights, self.covariates = code.pointers_in(table, 0, 4)
        self.knees, self.centres, self.prior_slopes = code.pointers_in(table, 4, 3)
        (self.lanes,) = code.integers_in(table, 7, 1)
        self.tasks = [
            (*code.pointers_in(table, 8 + 3 * task, 2), *code.integers_in(table, 10 + 3 * task, 1))
            for task in range(tasks)
        ]
        self.entries = sum(node[0] == COORDINATE for node in recorded.nodes)
        # What is the same for everyone, such as L, is worked out once.
        kinds = [{kind for kind, _ in leaves} for leaves in leaves_of(recorded.nodes)]
        value = self._on_lanes(first=None, known={})
        self.shared = {index: value(index) for index, own in enumerate(kinds) if own <= {COORDINATE, KNEE}}

    def _z_at(self, row: int, first: Any) -> tuple[Any, ...]:
        return self.entries * CHAINS, (row, self.lanes), first

    def _on_lanes(self, first: Any, known: dict[int, Lanes]) -> Callable[[int], Lanes]:
        code = self.code

        def leaf(node: Node) -> Lanes:
            kind, row = node
            if kind == COORDINATE:
                return code.load_doubles(CHAINS, self.position, row * CHAINS)
            if kind == KNEE:
                return code.broadcast(self.knees, row)
            if kind == Z:
                return code.load_doubles(code.precision.width, self.position, *self._z_at(row, first))
            return (
                code.load(self.covariates, (row, self.lanes), first) if kind == COVARIATE else code.lanes(row)
            )

        return evaluator(self.recorded.nodes, leaf, lambda name, *each: OPERATIONS[name].value(*each), known)

    def _rows(self, task: int) -> range:
        dim = len(self.recorded.theta)
        return range(dim)[task_rows(task, self.parameters, dim)]

    def score(self) -> None:
        """Write theta, and call the model's gradient kernel for each task."""
        code = self.code
        with code.blocks(self.lanes) as first:
            value = self._on_lanes(first, self.shared)
            for row, index in enumerate(self.recorded.theta):
                code.store(value(index), self.theta, (row, self.lanes), first)
        for task, (kernel, data, trials) in enumerate(self.tasks):
            theta = code.address(self.theta, (self._rows(task).start, self.lanes))
            out = code.address(self.scored, (task * (1 + self.parameters), self.lanes))
            # Each block has its own data, so any period beyond the last block will do.
            code.call(kernel, theta, data, out, self.lanes, trials, self.lanes)

    def _by_theta(self, first: Any) -> dict[int, Lanes]:
        code = self.code
        weight = code.load(self.weights, first)
        by = dict.fromkeys(self.recorded.theta, code.lanes(0))
        for task in range(len(self.tasks)):
            for place, row in enumerate(self._rows(task), task * (1 + self.parameters) + 1):
                slope = code.load(self.scored, (place, self.lanes), first)
                by[self.recorded.theta[row]] += weight * simd.where(abs(slope) < math.inf, slope, 0)
        return by

    def pull_back(self) -> None:
        """Write the likelihood's part of the force on x, and all of that on z."""
        code = self.code
        nodes = self.recorded.nodes
        totals = {index: code.variable(0) for index in self.shared}
        with code.blocks(self.lanes) as first:
            value = self._on_lanes(first, self.shared)
            own = set(range(len(nodes))) - self.shared.keys()
            by = equation.pull_back(nodes, value, self._by_theta(first), own)
            for index, derivative in by.items():
                if index in totals:
                    totals[index].add(derivative)
                elif nodes[index][0] == Z:
                    at = self._z_at(nodes[index][1], first)
                    code.store_doubles(code.precision.width, derivative - value(index), self.force, *at)
        summed = {index: totals[index].get() for index in sorted(by.keys() & totals)}
        by = equation.pull_back(nodes, self.shared.__getitem__, summed, self.shared)
        for entry in range(self.entries):
            derivative = by.get(nodes.index((COORDINATE, entry)), code.lanes(0))
            code.store_doubles(CHAINS, derivative, self.force, entry * CHAINS)

    def add_prior(self) -> None:
        code = self.code
        with code.loop(code.offset(self.entries)) as entry:
            x = code.load_doubles(CHAINS, self.position, (entry, CHAINS))
            distance = x - code.broadcast(self.centres, entry)
            place = (distance / (1 + abs(distance)) + 1) * (TABLE_CELLS / 2)
            # A trajectory that has diverged to NaN must still read within the table.
            place = simd.where(place > 0, place, 0).clip(0, TABLE_CELLS - 1)
            cell = simd.intrinsic("floor", place)
            below, above = (
                code.gather(self.prior_slopes, cell, 1, (entry, TABLE_CELLS + 1), i) for i in (0, 1)
            )
            slope = below + (place - cell) * (above - below)
            total = code.load_doubles(CHAINS, self.force, (entry, CHAINS)) + slope
            # Every copy of a chain holds the whole total, and storing adds the copies up.
            code.store_doubles(CHAINS, total * (CHAINS / code.precision.width), self.force, (entry, CHAINS))


@lru_cache(maxsize=128)
def _kernel(recorded: Recorded, parameters: int, tasks: int, precision: Precision) -> Kernel:
    writer = _Writer(recorded, parameters, tasks, precision)
    with writer.code.flushing_to_zero():
        writer.score()
        writer.pull_back()
        writer.add_prior()
    return compile_module(writer.code.finished())


class Force:
    """The gradient by the population's `coordinates` x (entry, chain) and by z (latent, chain, person).

    `kernel(position, force, arguments)` takes and gives both in one array of doubles, as `packed` makes it.
    """

    def __init__(self, likelihood: LatentLikelihood, population: Population, float32: bool) -> None:
        self.population = population
        scorers = [FusedScorer.of(likelihood.definition.program, runs) for runs in likelihood.tasks]
        self._precision = SINGLE if float32 and not scorers[0].trial.needs_double else DOUBLE
        # The last person fills the spare lanes of the last block, with no weight.
        self._people = population.size + -population.size % (self._precision.width // CHAINS)
        person_of_lane = np.arange(self._people).clip(max=population.size - 1).repeat(CHAINS)

        recorded, covariates = equation.record(population, likelihood.parameters)
        parameters = len(likelihood.parameters)
        self.kernel = _kernel(recorded, parameters, len(scorers), self._precision)
        self._lanes = len(person_of_lane)
        self._theta = self._numbers(np.zeros((population.dim, self._lanes)))
        self._scored = self._numbers(np.zeros((len(scorers), 1 + parameters, self._lanes)))
        self._weights = self._numbers(np.zeros((self._people, CHAINS)))
        self._covariates = self._numbers(covariates[:, person_of_lane])
        self._tasks: list[Array | Kernel | int] = []
        for scorer in scorers:
            kernel = kernel_for(scorer.trial, "gradient", self._precision)
            self._tasks += [kernel, scorer.packed(person_of_lane, self._precision), scorer.n_trials]
        self.weigh(np.ones(1))

    def _numbers(self, values: Array) -> Array:
        return np.ascontiguousarray(values, self._precision.dtype)

    def weigh(self, weights: Array) -> None:
        """Multiply each log-likelihood by its weight (chain, participant), as a mixture does."""
        self._weights[: self.population.size] = np.broadcast_to(weights, (CHAINS, self.population.size)).T

    def tune(self, knees: Array, phi: Array) -> None:
        """Set the coordinates, and tabulate the prior's slope in them, most finely near these draws."""
        self.coordinates = Coordinates(self.population.entries_of["sigma"], knees[:, None])
        centres = np.median(self.coordinates.from_phi(phi), axis=1, keepdims=True)
        steps = np.linspace(-1, 1, TABLE_CELLS + 1)
        with np.errstate(all="ignore"):
            x = centres + steps / (1 - np.abs(steps))
            slopes = (self._log_prior(x + DIFFERENCE) - self._log_prior(x - DIFFERENCE)) / (2 * DIFFERENCE)
            slopes = np.nan_to_num(self._numbers(slopes), posinf=0, neginf=0)
        of_people = self._theta, self._scored, self._weights, self._covariates
        of_population = self._numbers(knees), self._numbers(centres), slopes
        # The table holds only addresses, so the arrays are kept too.
        self._arguments = (*of_people, *of_population, self._lanes, *self._tasks)
        self.arguments = argument_table(*self._arguments)

    def _log_prior(self, x: Array) -> Array:
        phi = self.coordinates.to_phi(x)
        return np.asarray(self.population.log_prior_terms(phi) + self.coordinates.log_jacobian(phi))

    def packed(self, x: Array, z: Array) -> Array:
        """Return (row, chain): the rows of x, then each latent's row for each person, with spare zeros."""
        population = self.population
        # The kernel checks no bounds, so the shapes are checked here.
        if x.shape != (population.entries, CHAINS) or z.shape != (population.dim, CHAINS, population.size):
            raise ValueError(f"x of shape {x.shape} and z of {z.shape} do not fit the population")
        rows = np.zeros((population.entries + population.dim * self._people, CHAINS))
        own_x, own_z = self.unpacked(rows)
        own_x[:] = x
        own_z[:] = z
        return rows

    def unpacked(self, rows: Array) -> tuple[Array, Array]:
        """Return views of the x and the z in what `packed` makes."""
        entries = self.population.entries
        z = rows[entries:].reshape(-1, self._people, CHAINS)[:, : self.population.size]
        return rows[:entries], z.swapaxes(1, 2)

    def __call__(self, x: Array, z: Array) -> tuple[Array, Array]:
        """Return the gradients at draws, whose number is a multiple of the chains'."""
        by_x = np.empty(x.shape)
        by_z = np.empty(z.shape)
        for first in range(0, x.shape[1], CHAINS):
            draws = slice(first, first + CHAINS)
            position = self.packed(x[:, draws], z[:, draws])
            force = np.empty(position.shape)
            self.kernel(position, force, self.arguments)
            by_x[:, draws], by_z[:, draws] = self.unpacked(force)
        return by_x, by_z
