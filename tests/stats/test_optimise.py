"""BFGS, on functions whose maxima are known."""

import numpy as np
from scipy import optimize

from bayes_dl.stats.optimise import batched_bfgs


def valley(points):
    """Minus Rosenbrock's function, whose maximum is at 1, 1, 1. It is undefined beyond 10."""
    value = np.where(points.max(axis=0) > 10, np.nan, -optimize.rosen(points))
    return value, -np.apply_along_axis(optimize.rosen_der, 0, points)


def test_every_start_follows_a_curved_valley_and_none_depends_on_other_problems():
    starts = np.random.default_rng(0).uniform(0, 2, (3, 1, 11))
    found = batched_bfgs(valley, starts, 300)
    np.testing.assert_allclose(found.points, 1, atol=1e-5)
    np.testing.assert_array_equal(found.points[..., 9:], batched_bfgs(valley, starts[..., 9:], 300).points)


def test_a_start_where_the_function_is_undefined_stays_last():
    found = batched_bfgs(valley, np.array([[11.0, 0.5]] * 3), 300)
    assert found.values[0] == -np.inf
    np.testing.assert_allclose(found.points[:, 1], 1, atol=1e-5)


def test_an_ascent_goes_on_from_the_curvature_that_it_is_given():
    precision = np.array([[100.0, 30], [30, 10]])

    def bowl(points):
        return -(points * (precision @ points)).sum(axis=0) / 2, -precision @ points

    found = batched_bfgs(bowl, np.array([[0.1], [0.3]]), 1, np.linalg.inv(precision)[:, :, None])
    np.testing.assert_allclose(found.points, 0, atol=1e-12)
