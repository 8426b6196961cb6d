"""Hamiltonian Monte Carlo (Neal 2011) on phi and z together, which can follow a curved ridge."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.kernel.force import CHAINS, Force
from bayes_dl.inference.hierarchical.chains import Chains
from bayes_dl.native.function import Function
from bayes_dl.native.jit import Kernel, compile_module
from bayes_dl.native.simd import DOUBLE

# The number of steps is random, and their size is jittered over this range, so that no period of the
# posterior is matched.
JITTER = (0.7, 1.15)
# An occasional short step frees a chain from a corner that is too stiff for the usual one.
SHORT_SHARE = 0.07
SHORT_FACTOR = 0.25


class Metric(NamedTuple):
    """Square roots of the inverse mass matrix: dense for x, and diagonal (latent, 1, participant) for z."""

    x: Array
    z: Array


@cache
def _leapfrog() -> Kernel:
    """Compile a whole trajectory. Its arrays are as `Force.packed` makes them, with a chain in each lane."""
    code = Function(pointers=7, integers=3, precision=DOUBLE._replace(width=CHAINS))
    *arrays, root, force_kernel, force_arguments, entries, z_rows, steps = code.arguments
    position, momentum, force, size = (code.rows(array, CHAINS) for array in arrays)

    def times_root(vector: Any, row: Any, transposed: bool) -> Any:
        def term(column: Any) -> Any:
            a, b = (column, row) if transposed else (row, column)
            return code.broadcast(root, (a, entries), b) * vector[column]

        return code.total(entries, term)

    def add_scaled(target: Any, vector: Any, share: float, transposed: bool) -> None:
        with code.loop(entries) as row:
            target[row] += size[row] * share * times_root(vector, row, transposed)
        with code.loop(z_rows) as z_row:
            row = code.offset(entries, z_row)
            target[row] += size[row] * share * vector[row]

    code.call(force_kernel, position.array, force.array, force_arguments)
    with code.loop(steps):
        add_scaled(momentum, force, 0.5, transposed=True)
        add_scaled(position, momentum, 1, transposed=False)
        code.call(force_kernel, position.array, force.array, force_arguments)
        add_scaled(momentum, force, 0.5, transposed=True)
    return compile_module(code.finished())


def follow_trajectory(
    force: Force, metric: Metric, position: Array, momentum: Array, size: Array, steps: int
) -> None:
    """Move a packed position and momentum in place, by so many leapfrog steps of each chain's size."""
    entries = len(metric.x)
    sizes = force.packed(np.ones((entries, CHAINS)), metric.z.repeat(CHAINS, axis=1)) * size
    arrays = position, momentum, np.empty(position.shape), sizes, np.ascontiguousarray(metric.x)
    _leapfrog()(*arrays, force.kernel, force.arguments, entries, len(position) - entries, steps)


def hamiltonian(chains: Chains, force: Force, metric: Metric, step_size: float, steps: int) -> float:
    """Follow one trajectory for each chain, of so many steps on average. Returns the share accepted."""
    rng = chains.rng
    population = chains.population
    coordinates = force.coordinates
    position = force.packed(coordinates.from_phi(chains.phi), chains.z)
    x, z = force.unpacked(position)
    momentum = force.packed(rng.standard_normal(x.shape), rng.standard_normal(z.shape))

    def energy(phi: Array, loglik: Array) -> Array:
        squares = (z * z).sum(axis=(0, 2)) + (momentum * momentum).sum(axis=0)
        log_prior = population.log_prior(phi) + coordinates.log_jacobian(phi).sum(axis=0)
        return np.asarray(squares / 2 - loglik.sum(axis=1) - log_prior)

    start = energy(chains.phi, chains.loglik)
    size = step_size * rng.uniform(*JITTER, CHAINS)
    size *= np.where(rng.random(CHAINS) < SHORT_SHARE, SHORT_FACTOR, 1)
    steps = int(rng.integers(1 + steps // 3, 2 * steps - steps // 3))
    follow_trajectory(force, metric, position, momentum, size, steps)
    # A trajectory that diverges overflows on its way to being refused.
    with np.errstate(all="ignore"):
        phi = coordinates.to_phi(x)
        eta = population.latent(phi, z)
        possible = population.within_reach(phi) & np.isfinite(eta).all(axis=(0, 2))
        loglik = chains.likelihood.loglik(np.where(possible[:, None], eta, chains.eta))
        accept = chains.accepts(start - energy(phi, loglik)) & possible
    chains.move(accept, phi, eta, loglik)
    return float(accept.mean())
