"""Kernels that draw from mixtures of normals and give their density, for many mixtures at once.

Points are (dim, mixture, point). `maps` is (mixture, component, dim, 1 + dim): each row of an affine map, as
its offset and then its row of a lower triangular matrix.
"""

from functools import cache
from typing import Any

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.native import simd
from bayes_dl.native.function import Function, whole_blocks
from bayes_dl.native.jit import Kernel, compile_module
from bayes_dl.native.normals import standard_normals
from bayes_dl.native.simd import WIDTH

# A floor on a component's log share keeps later products clear of denormal numbers, which are slow.
LEAST_LOG_SHARE = -60


def _point(code: Function, points: Any, row: Any, mixture: Any, first: Any) -> tuple[Any, ...]:
    """Return the arguments with which to load or store a row of a block of points."""
    mixtures, lanes = code.arguments[-4:-2]
    return points, (row, mixtures, lanes), (mixture, lanes), first


@cache
def _draw_kernel() -> Kernel:
    code = Function(pointers=4, integers=4)
    points, uniform, reached, maps, mixtures, lanes, components, dim = code.arguments
    row_size = code.offset(dim, 1)
    with code.loop(mixtures) as mixture, code.blocks(lanes) as first:
        chance = code.load(uniform, (mixture, lanes), first)
        component = code.variable(0)
        with code.loop(components) as k:
            component.set(component.get() + (chance > code.broadcast(reached, (mixture, components), k)))
        # From the last row up, so that each overwrites only noise that is no longer needed.
        with code.loop(dim) as done:
            row = code.offset(dim, (done, -1), -1)
            map_size = code.offset((dim, row_size))
            at = code.offset((mixture, components, dim, row_size), (row, row_size))
            total = code.variable(code.gather(maps, component.get(), map_size, at))
            with code.loop(code.offset(row, 1)) as column:
                noise = code.load(*_point(code, points, column, mixture, first))
                total.set(total.get() + code.gather(maps, component.get(), map_size, at, column, 1) * noise)
            code.store(total.get(), *_point(code, points, row, mixture, first))
    return compile_module(code.finished())


def draw(weights: Array, maps: Array, size: int, rng: np.random.Generator) -> Array:
    """Draw points, each as standard normal noise through the map of a component picked by its weight."""
    mixtures, components, dim, _ = maps.shape
    lanes = size + -size % WIDTH
    points = standard_normals((dim, mixtures, lanes), rng)
    reached = weights.cumsum(axis=1)
    if points.size:
        arrays = rng.random((mixtures, lanes)), reached / reached[:, -1:], maps
        _draw_kernel()(points, *map(np.ascontiguousarray, arrays), mixtures, lanes, components, dim)
    return points[:, :, :size]


@cache
def _density_kernel() -> Kernel:
    code = Function(pointers=5, integers=6)
    points, constants, maps, out, shares, keep, stride, mixtures, lanes, components, dim = code.arguments
    row_size = code.offset(dim, 1)
    with code.loop(mixtures) as mixture, code.blocks(lanes) as first:
        own = code.offset((keep, mixture, components, lanes), (keep, first))
        peak = code.variable(-np.inf)
        total = code.variable(0)
        with code.loop(components) as k:
            term = code.variable(code.broadcast(constants, (mixture, components), k))
            with code.loop(dim) as row:
                at = code.offset((mixture, components, dim, row_size), (k, dim, row_size), (row, row_size))
                z = code.variable(code.broadcast(maps, at))
                with code.loop(code.offset(row, 1)) as column:
                    x = code.load(*_point(code, points, column, mixture, first))
                    z.set(z.get() + code.broadcast(maps, at, column, 1) * x)
                term.set(term.get() - z.get() * z.get() * 0.5)
            code.store(term.get(), shares, own, (k, stride))
            peak.set(peak.get().clip(term.get()))
        with code.loop(components) as k:
            share = simd.exp_of_negative(
                (code.load(shares, own, (k, stride)) - peak.get()).clip(LEAST_LOG_SHARE)
            )
            code.store(share, shares, own, (k, stride))
            total.set(total.get() + share)
        code.store(simd.log_of_normal(total.get()) + peak.get(), out, (mixture, lanes), first)
    return compile_module(code.finished())


def density(constants: Array, maps: Array, points: Array, with_shares: bool) -> tuple[Array, Array]:
    """Return ln of the sum over components of exp(constant - |map(point)|^2 / 2).

    With `with_shares`, the second result has those terms over their largest, as (mixture, component, point).
    """
    mixtures, components, dim, _ = maps.shape
    size = points.shape[2]
    if points.shape[:2] != (dim, mixtures) or not size:
        raise ValueError(f"points of shape {points.shape} do not fit {mixtures} mixtures of {dim} dimensions")
    points = whole_blocks(points)
    out = np.empty(points.shape[1:])
    shares = np.empty((mixtures, components, out.shape[1]) if with_shares else (1, components, WIDTH))
    arrays = points, np.ascontiguousarray(constants), np.ascontiguousarray(maps), out, shares
    _density_kernel()(*arrays, int(with_shares), shares.shape[2], *out.shape, components, dim)
    return out[:, :size], shares[:, :, :size]
