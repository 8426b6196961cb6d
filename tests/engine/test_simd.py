import platform

import numpy as np
import pytest
from scipy import stats

from bayes_dl.engine.definition import from_card
from bayes_dl.engine.kernel.codegen import write_kernel
from bayes_dl.engine.kernel.links import Links
from bayes_dl.engine.kernel.unroll import unroll
from bayes_dl.engine.latent import natural
from bayes_dl.modelling.card import find_card
from bayes_dl.modelling.parameter import Parameter
from bayes_dl.modelling.runs import Layout
from bayes_dl.native import row_sums, simd
from bayes_dl.native.exponential import exp_reusing
from bayes_dl.native.function import Function, whole_blocks
from bayes_dl.native.jit import compile_module, optimised, target_machine
from bayes_dl.native.normals import standard_normals
from bayes_dl.paradigms import find_paradigm


def evaluate(function, values, precision=simd.DOUBLE):
    code = Function(pointers=2, integers=1, precision=precision)
    source, out, lanes = code.arguments
    with code.flushing_to_zero(), code.blocks(lanes) as first:
        code.store(function(code.load(source, first)), out, first)
    padded = whole_blocks(values, precision)
    result = np.empty_like(padded)
    compile_module(code.finished())(padded, result, len(padded))
    return result[: len(values)]


def test_exp_and_log_in_single_precision_equal_numpy_to_six_digits():
    x = np.concatenate([np.linspace(-100, 100, 100_001), [-1e30, 1e30, np.inf, -np.inf, np.nan]]).astype("f4")
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(evaluate(simd.exp, x, simd.SINGLE), np.exp(x), rtol=1e-6, atol=1e-37)
        x = np.concatenate([x, 10.0 ** np.linspace(-37, 38, 10_001)]).astype("f4")
        np.testing.assert_allclose(evaluate(simd.log, x, simd.SINGLE), np.log(x), rtol=1e-6)
    # The kernel must leave the processor as it found it.
    assert np.float64(1e-300) * 1e-20 > 0


def test_the_links_kernel_equals_scipy():
    parameters = [
        Parameter("", (0, 2)),
        Parameter("", (0, 5), link="approximate_probit"),
        Parameter("", link="log", scale=3),
        Parameter("", scale=2),
    ]
    eta = np.tile(np.concatenate([np.linspace(-60, 60, 20_001), [0, np.inf, -np.inf, np.nan]]), (8, 1))
    np.testing.assert_allclose(Links(parameters)(eta), natural(parameters, eta), rtol=1e-12, atol=1e-300)


def test_exp_equals_numpy_over_the_whole_range():
    x = np.concatenate([np.linspace(-760, 720, 400_001), [0, 1e-300, -1e300, 1e300, np.inf, -np.inf, np.nan]])
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(evaluate(simd.exp, x), np.exp(x), rtol=1e-15, atol=1e-307)
    assert evaluate(simd.exp, np.zeros(1)) == 1


@pytest.mark.parametrize("shape", [(0,), (3,), (5, 7), (4, 16)])
def test_exp_of_arrays_in_any_shape_and_order(shape):
    values = np.random.default_rng(0).normal(size=shape)
    for given in (values.copy(), values.T, values[::2]):
        expected = np.exp(given)
        np.testing.assert_allclose(exp_reusing(given), expected, rtol=1e-15)


def test_log_equals_numpy_over_the_whole_range():
    special = [0, -0.0, -1, 1, 5e-324, 1.7e308, np.inf, -np.inf, np.nan]
    x = np.concatenate([10.0 ** np.linspace(-323, 308, 200_001), np.linspace(0.5, 2, 200_001), special])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(evaluate(simd.log, x), np.log(x), rtol=1e-15)


def test_the_quick_log_equals_numpy_and_lets_nan_through():
    x = np.concatenate([10.0 ** np.linspace(-307, 308, 20_001), [1, np.nan]])
    np.testing.assert_allclose(evaluate(simd.log_of_normal, x), np.log(x), rtol=1e-15)


def test_sums_of_logarithms_hold_where_their_product_would_overflow_or_vanish():
    rng = np.random.default_rng(0)
    values = rng.uniform(0.9, 1, (3, 5000))
    factors = np.column_stack([np.tile([-0.999, 0.41, 1e200], (3, 1)), rng.uniform(-1, 5, (3, 16))])
    expected = np.log1p(factors[:, :, None] * values[:, None]).sum(axis=2)
    np.testing.assert_allclose(row_sums.log1p_of_products(factors, values), expected, rtol=1e-12)


def test_normal_numbers_are_those_of_box_and_muller():
    found = standard_normals((2, 79), np.random.default_rng(0))
    first, second = np.random.default_rng(0).random((2, 80))
    radius = np.sqrt(-2 * np.log(1 - first))
    angle = 2 * np.pi * (second - 0.5)
    expected = np.concatenate([radius * np.cos(angle), radius * np.sin(angle)])
    np.testing.assert_allclose(found.ravel(), expected[:158], atol=1e-12)


def test_normal_numbers_are_normal_and_independent():
    size = 400_000
    pairs = standard_normals((2, size + 7), np.random.default_rng(0))
    assert stats.kstest(pairs.ravel(), "norm").pvalue > 1e-3
    # Those that share their uniform numbers lie one apart in these two rows.
    first, second = pairs[0, :-1], pairs[1, 1:]
    for power in (1, 2):
        assert abs(np.corrcoef(first**power, second**power)[0, 1]) < 4 / np.sqrt(size)


ON_X86 = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="for x86's instructions")


def assembly(name, paradigm, cpu):
    machine = target_machine(cpu)
    trial = unroll(from_card(find_card(name)).program, Layout.of(find_paradigm(paradigm)), False)
    return machine.emit_assembly(optimised(write_kernel(trial, "gradient"), machine)).splitlines()


@ON_X86
def test_vectors_on_the_stack_are_aligned():
    moves = [line.split()[0] for line in assembly("orl", "gambling", "skylake-avx512") if "(%rsp)" in line]
    assert "vmovapd" in moves
    assert not {"vmovups", "vmovupd"} & set(moves)


@ON_X86
@pytest.mark.parametrize("name", ["PU-DEL-TDC", "vpp", "orl"])
def test_kernels_are_vector_code_with_avx2_only(name):
    lines = [line.split() for line in assembly(name, "gambling", "haswell")]
    arithmetic = [
        line for line in lines if line and line[0].startswith(("vadd", "vmul", "vsub", "vdiv", "vfm", "vfnm"))
    ]
    assert len(arithmetic) > 200
    assert all(line[0].endswith("pd") and "ymm" in line[-1] for line in arithmetic)
    assert not any(line[0].startswith("call") for line in lines if line)
