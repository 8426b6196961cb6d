"""Every function that a model may use, against NumPy or SciPy: values and slopes, in the tails too."""

from typing import Any, NamedTuple

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import special, stats

from bayes_dl.engine.arrays import constant
from bayes_dl.engine.graph import Tensors
from bayes_dl.engine.kernel.duals import Dual, apply
from bayes_dl.engine.nodes import evaluator
from bayes_dl.engine.operations import OPERATIONS
from bayes_dl.engine.tracing.calling import Tracer
from bayes_dl.native import simd
from bayes_dl.native.function import Function, whole_blocks
from bayes_dl.native.jit import compile_module


def mirrored(*points):
    return np.array([*points, *(-x for x in points)])


SMALL = mirrored(1e-30, 1e-17, 1e-9, 1e-4, 0.1, 0.34, 0.35, 0.7)
WIDE = np.r_[SMALL, mirrored(1, 2.5, 20, 40, 80, 300), 0]
POSITIVE = np.array([1e-30, 1e-9, 0.3, 1, 1.0001, 2.5, 40, 1e9, 1e30])
SHARES = np.array([1e-30, 1e-9, 0.01, 0.3, 0.5, 0.9, 1 - 2**-20])
INSIDE_ONE = np.r_[SMALL, mirrored(0.99, 1 - 2**-20), 0]
STEPS = mirrored(0, 0.25, 0.5, 1, 1.5, 2.5, 2.75, 1024.5)
MODERATE = np.array([0.3, 0.9, 2.5, 7.0])


class Case(NamedTuple):
    """`symbolic` is a function, or the name of an operation that PyTensor lacks.

    Without a `slope`, a difference of the `expected` values stands for it.
    """

    symbolic: Any
    expected: Any
    slope: Any
    points: Any
    slope_tolerance: float = 1e-12


def flat(x):
    return np.zeros_like(x)


def logistic_slope(x):
    return special.expit(x) * special.expit(-x)


def in_one_argument(name, position, *others, points=MODERATE):
    def call(module):
        return lambda x: getattr(module, name)(*others[:position], x, *others[position:])

    return Case(call(pt), call(special), None, points, 1e-6)


CASES = {
    "arithmetic": Case(
        lambda x: (3 - x) * x / (x + 2), lambda x: (3 - x) * x / (x + 2), None, MODERATE, 1e-6
    ),
    "neg, abs": Case(lambda x: -abs(x), lambda x: -abs(x), lambda x: -np.sign(x), WIDE),
    "sqr": Case(pt.sqr, np.square, lambda x: 2 * x, WIDE),
    "sqrt": Case(pt.sqrt, np.sqrt, lambda x: 0.5 / np.sqrt(x), POSITIVE),
    "reciprocal": Case(pt.reciprocal, np.reciprocal, lambda x: -1 / x**2, POSITIVE),
    "whole power": Case(lambda x: x**-3, lambda x: x**-3, lambda x: -3 * x**-4, mirrored(1e-5, 0.3, 2, 1e5)),
    "power": Case(lambda x: x**0.75, lambda x: x**0.75, lambda x: 0.75 * x**-0.25, POSITIVE),
    "exponent": Case(lambda x: 3.0**x, lambda x: 3.0**x, lambda x: np.log(3) * 3.0**x, WIDE),
    "exp": Case(pt.exp, np.exp, np.exp, WIDE),
    "exp2": Case(pt.exp2, np.exp2, lambda x: np.log(2) * np.exp2(x), WIDE),
    "expm1": Case(pt.expm1, np.expm1, np.exp, WIDE),
    "log": Case(pt.log, np.log, np.reciprocal, POSITIVE),
    "log2": Case(pt.log2, np.log2, lambda x: 1 / x / np.log(2), POSITIVE),
    "log10": Case(pt.log10, np.log10, lambda x: 1 / x / np.log(10), POSITIVE),
    "log1p": Case(pt.log1p, np.log1p, lambda x: 1 / (1 + x), np.r_[INSIDE_ONE, POSITIVE]),
    "log1mexp": Case(
        pt.log1mexp, lambda x: stats.expon.logcdf(-x), lambda x: -1 / np.expm1(-x), WIDE[WIDE < 0]
    ),
    "softplus": Case(pt.softplus, lambda x: np.logaddexp(0, x), special.expit, np.r_[WIDE, 1e5]),
    "log of softplus": Case(
        lambda x: pt.log(pt.softplus(x)),
        lambda x: np.log(np.logaddexp(0, x)),
        lambda x: special.expit(x) / np.logaddexp(0, x),
        mirrored(2, 40, 80),
    ),
    "sigmoid": Case(pt.sigmoid, special.expit, logistic_slope, np.r_[WIDE, mirrored(1e5)]),
    "logit": Case(pt.special.logit, special.logit, lambda x: 1 / (x * (1 - x)), SHARES),
    "tanh": Case(pt.tanh, np.tanh, lambda x: 4 * logistic_slope(2 * x), np.r_[WIDE, mirrored(1e5)]),
    "sinh": Case(pt.sinh, np.sinh, np.cosh, WIDE),
    "cosh": Case(pt.cosh, np.cosh, np.sinh, WIDE),
    "arcsinh": Case(pt.arcsinh, np.arcsinh, lambda x: 1 / np.hypot(1, x), np.r_[WIDE, mirrored(1e9, 1e200)]),
    "arccosh": Case(
        pt.arccosh,
        np.arccosh,
        lambda x: 1 / np.sqrt(x - 1) / np.sqrt(x + 1),
        np.r_[1 + 2**-20, 2, 1e9, 1e200],
    ),
    "arctanh": Case(pt.arctanh, np.arctanh, lambda x: 1 / ((1 - x) * (1 + x)), INSIDE_ONE),
    "sin": Case(pt.sin, np.sin, np.cos, WIDE),
    "cos": Case(pt.cos, np.cos, lambda x: -np.sin(x), WIDE),
    "tan": Case(pt.tan, np.tan, lambda x: np.cos(x) ** -2, WIDE),
    "arcsin": Case(pt.arcsin, np.arcsin, lambda x: ((1 - x) * (1 + x)) ** -0.5, INSIDE_ONE),
    "arccos": Case(pt.arccos, np.arccos, lambda x: -(((1 - x) * (1 + x)) ** -0.5), INSIDE_ONE),
    "arctan": Case(pt.arctan, np.arctan, lambda x: 1 / (1 + x * x), WIDE),
    "arctan2 by y": Case(
        lambda y: pt.arctan2(y, -2), lambda y: np.arctan2(y, -2), lambda y: -2 / (4 + y * y), WIDE
    ),
    "arctan2 by x": Case(
        lambda x: pt.arctan2(-2, x), lambda x: np.arctan2(-2, x), lambda x: 2 / (4 + x * x), WIDE
    ),
    "sign": Case(pt.sign, np.sign, flat, WIDE),
    "floor": Case(pt.floor, np.floor, flat, STEPS),
    "ceil": Case(pt.ceil, np.ceil, flat, STEPS),
    "trunc": Case(pt.trunc, np.trunc, flat, STEPS),
    "round": Case(pt.round, np.round, flat, STEPS),
    "round away": Case(pt.round_half_away_from_zero, lambda x: np.trunc(x + np.sign(x) / 2), flat, STEPS),
    "cast": Case(lambda x: x.astype("int64"), np.trunc, flat, STEPS),
    "floor division": Case(lambda x: x // 0.75, lambda x: x // 0.75, flat, STEPS),
    "remainder": Case(lambda x: x % -0.75, lambda x: x % -0.75, np.ones_like, STEPS),
    "maximum": Case(lambda x: pt.maximum(x, 0.25), lambda x: np.maximum(x, 0.25), lambda x: x > 0.25, WIDE),
    "minimum": Case(lambda x: pt.minimum(x, 0.25), lambda x: np.minimum(x, 0.25), lambda x: x < 0.25, WIDE),
    "clip": Case(lambda x: x.clip(-3, 3), lambda x: x.clip(-3, 3), lambda x: abs(x) < 3, WIDE),
    "comparisons": Case(
        lambda x: (
            (x < 1) + 2 * (x <= 1) + 4 * (x > 0) + 8 * (x >= 0) + 16 * pt.eq(x, 0.5) + 32 * pt.neq(x, 0)
        ),
        lambda x: (x < 1) + 2 * (x <= 1) + 4 * (x > 0) + 8 * (x >= 0) + 16 * (x == 0.5) + 32 * (x != 0),
        flat,
        STEPS,
    ),
    "logic": Case(
        lambda x: ((x > 0) & (x < 2)) + 2 * ((x < -1) | (x > 1)) + 4 * ((x > 0) ^ (x > 1)) + 8 * ~(x > 0),
        lambda x: ((x > 0) & (x < 2)) + 2 * ((x < -1) | (x > 1)) + 4 * ((x > 0) ^ (x > 1)) + 8 * ~(x > 0),
        flat,
        STEPS,
    ),
    "a sum of comparisons counts them": Case(
        lambda x: (x > 0) + (x > 1) + 4 * ~((x > 0) + (x > 1)),
        lambda x: 1 * (x > 0) + 1 * (x > 1) + 4 * (x <= 0),
        flat,
        STEPS,
    ),
    "isnan, isinf": Case(
        lambda x: pt.isnan(x) + 2 * pt.isinf(x),
        lambda x: np.isnan(x) + 2 * np.isinf(x),
        flat,
        np.array([0, 1, np.nan, np.inf, -np.inf]),
    ),
    "erf": Case(pt.erf, special.erf, lambda x: 2 / np.sqrt(np.pi) * np.exp(-x * x), WIDE),
    "erfc": Case(pt.erfc, special.erfc, lambda x: -2 / np.sqrt(np.pi) * np.exp(-x * x), WIDE),
    "ndtr": Case("ndtr", special.ndtr, stats.norm.pdf, WIDE),
    "log_ndtr": Case(
        "log_ndtr",
        special.log_ndtr,
        lambda x: np.exp(stats.norm.logpdf(x) - special.log_ndtr(x)),
        WIDE,
        1e-10,
    ),
    "erfcx": in_one_argument("erfcx", 0, points=np.r_[mirrored(0.3, 5), 40]),
    "erfcx far out": in_one_argument("erfcx", 0, points=np.array([1e4, 1e6])),
    "erfinv": Case(
        pt.erfinv, special.erfinv, lambda x: 8**-0.5 / stats.norm.pdf(2**0.5 * special.erfinv(x)), INSIDE_ONE
    ),
    "erfcinv": Case(
        pt.erfcinv, special.erfcinv, lambda x: -(8**-0.5) / stats.norm.pdf(stats.norm.isf(x / 2)), SHARES
    ),
    "ndtri_exp": in_one_argument("ndtri_exp", 0, points=-np.array([1e-12, 0.3, 5, 300])),
    "gamma": in_one_argument("gamma", 0, points=np.r_[1e-12, MODERATE, -1.3, 40]),
    "gammaln": Case(pt.gammaln, special.gammaln, special.psi, POSITIVE),
    "psi": Case(pt.psi, special.psi, lambda x: special.polygamma(1, x), POSITIVE, 1e-8),
    "i0": Case(pt.i0, special.i0, special.i1, WIDE),
    "i1": Case(pt.i1, special.i1, lambda x: special.ivp(1, x), WIDE),
    "j0": Case(pt.j0, special.j0, lambda x: -special.j1(x), WIDE),
    "j1": Case(pt.j1, special.j1, lambda x: special.jvp(1, x), WIDE, 1e-10),
    "gammainc": Case(lambda x: pt.gammainc(2.5, x), stats.gamma(2.5).cdf, stats.gamma(2.5).pdf, POSITIVE),
    "gammaincc": Case(
        lambda x: pt.gammaincc(2.5, x), stats.gamma(2.5).sf, lambda x: -stats.gamma(2.5).pdf(x), POSITIVE
    ),
    "betainc": Case(
        lambda x: pt.betainc(2.5, 0.5, x), stats.beta(2.5, 0.5).cdf, stats.beta(2.5, 0.5).pdf, SHARES
    ),
    "gammainc by shape": in_one_argument("gammainc", 0, 1.5),
    "gammaincc by shape": in_one_argument("gammaincc", 0, 1.5),
    "gammaincinv": in_one_argument("gammaincinv", 1, 2.5, points=SHARES[:-1]),
    "gammainccinv": in_one_argument("gammainccinv", 1, 2.5, points=SHARES[:-1]),
    "gammaincinv by shape": in_one_argument("gammaincinv", 0, 0.25),
    "gammainccinv by shape": in_one_argument("gammainccinv", 0, 0.25),
    "betainc by a": in_one_argument("betainc", 0, 1.5, 0.25),
    "betainc by b": in_one_argument("betainc", 1, 1.5, 0.25),
    "betaincinv": in_one_argument("betaincinv", 2, 2.5, 1.5, points=SHARES[:-1]),
    "betaincinv by a": in_one_argument("betaincinv", 0, 1.5, 0.25),
    "betaincinv by b": in_one_argument("betaincinv", 1, 1.5, 0.25),
    "ive": in_one_argument("ive", 1, 1.5, points=np.r_[1e-12, MODERATE, 1e4]),
    "kve": in_one_argument("kve", 1, 1.5, points=np.r_[1e-12, MODERATE, 1e4]),
    "jv": in_one_argument("jv", 1, 1.5, points=np.r_[1e-12, MODERATE]),
    "ive by order": in_one_argument("ive", 0, 1.5),
    "kve by order": in_one_argument("kve", 0, 1.5),
    "jv by order": in_one_argument("jv", 0, 1.5),
    "owens_t by h": in_one_argument("owens_t", 0, 1.5),
    "owens_t by a": in_one_argument("owens_t", 1, 0.25),
    "hyp2f1": in_one_argument("hyp2f1", 3, 0.5, 1.5, 2.5, points=np.array([-30, -0.5, 0.3, 0.9])),
    "hyp2f1 by a": in_one_argument("hyp2f1", 0, 1.5, 2.5, 0.25),
    "hyp2f1 by b": in_one_argument("hyp2f1", 1, 1.5, 2.5, 0.25),
    "hyp2f1 by c": in_one_argument("hyp2f1", 2, 1.5, 2.5, 0.25),
}
# PyTensor has no derivative for these, or for erfcx one that cancels. Only the kernels' is checked.
NO_SLOPE_IN_PYTENSOR = {
    "erfcx far out",
    *(f"{name} by shape" for name in ("gammaincinv", "gammainccinv")),
    *(f"betaincinv by {argument}" for argument in "ab"),
    *(f"{name} by order" for name in ("ive", "kve", "jv")),
}


def lowered(case):
    tracer = Tracer()
    if isinstance(case.symbolic, str):
        return tracer.nodes, tracer.node(case.symbolic, tracer.node("parameter", "x"))
    return tracer.nodes, tracer.lower(case.symbolic(tracer.symbol("parameter", "x")))


def needs_double(case):
    return any(node[0] in OPERATIONS and OPERATIONS[node[0]].needs_double for node in lowered(case)[0])


def by_kernel(case, x, precision):
    nodes, result = lowered(case)
    code = Function(pointers=2, integers=1, precision=precision)
    source, out, lanes = code.arguments
    with code.blocks(lanes) as first:
        given = Dual(code.load(source, first), {"x": code.lanes(1)})
        found = evaluator(nodes, lambda n: Dual(code.lanes(n[1])) if n[0] == "constant" else given, apply)(
            result
        )
        code.store(found.value, out, first)
        code.store(found.tangents.get("x", code.lanes(0)), out, lanes, first)
    padded = whole_blocks(x, precision)
    results = np.empty((2, len(padded)), precision.dtype)
    compile_module(code.finished())(padded, results, len(padded))
    return results[:, : len(x)]


def expected_slope(case, x):
    if case.slope:
        return 1.0 * case.slope(x)
    # Richardson's five-point difference.
    step = 1e-4 * np.abs(x)
    near = case.expected(x + step) - case.expected(x - step)
    far = case.expected(x + 2 * step) - case.expected(x - 2 * step)
    return (8 * near - far) / (12 * step)


def test_the_cases_cover_every_listed_operation():
    used = {node[0] for case in CASES.values() for node in lowered(case)[0]}
    # These two do no arithmetic. A softmax has the first, and the chance of an omission the second.
    assert set(OPERATIONS) - used == {"hold", "only_if"}


@pytest.mark.parametrize("name", CASES)
def test_kernels_in_double_precision(name):
    case = CASES[name]
    value, slope = by_kernel(case, case.points, simd.DOUBLE)
    np.testing.assert_allclose(value, case.expected(case.points), rtol=1e-12)
    np.testing.assert_allclose(slope, expected_slope(case, case.points), rtol=case.slope_tolerance)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not needs_double(case)])
def test_kernels_in_single_precision(name):
    case = CASES[name]
    x = case.points[~(np.abs(case.points) > 1e38)].astype("float32").astype(float)
    for found, expected in zip(
        by_kernel(case, x, simd.SINGLE), (case.expected(x), expected_slope(case, x)), strict=True
    ):
        # Beyond its range, the scorer turns to double precision.
        in_range = np.abs(expected) < 1e37
        np.testing.assert_allclose(found[in_range], expected[in_range], rtol=2e-5, atol=1e-36)


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize("name", CASES)
def test_the_scans_operations(name):
    case = CASES[name]
    nodes, result = lowered(case)
    x = pt.dvector("x")
    value = evaluator(
        nodes, lambda node: constant(node[1]) if node[0] == "constant" else x, Tensors(x).apply
    )(result)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(
            pytensor.function([x], value)(case.points), case.expected(case.points), rtol=1e-12
        )
        if name not in NO_SLOPE_IN_PYTENSOR:
            slope = pytensor.function([x], pt.grad(value.sum(), x))(case.points)
            np.testing.assert_allclose(
                slope, expected_slope(case, case.points), rtol=max(case.slope_tolerance, 1e-9)
            )


@pytest.mark.parametrize("precision", [simd.DOUBLE, simd.SINGLE], ids=["double", "single"])
@pytest.mark.parametrize("name", ["expm1", "log1p", "log1mexp", "softplus", "tanh", "sigmoid", "arctanh"])
def test_the_ends_of_a_domain(name, precision):
    x = np.array([-np.inf, -2, -1, 0, 1, np.inf, np.nan])
    with np.errstate(all="ignore"):
        expected = np.log(-np.expm1(x)) if name == "log1mexp" else CASES[name].expected(x)
    np.testing.assert_allclose(by_kernel(CASES[name], x, precision)[0], expected, rtol=1e-6)
