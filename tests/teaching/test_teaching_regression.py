import numpy as np
import pytest

from bayes_dl import InputError
from bayes_dl.teaching import estimate_line

D, Y = np.arange(1, 5), np.array([0.74, 0.59, 0.48, 0.36])


@pytest.mark.parametrize("method", ["calculus", "gradient", "nelder-mead"])
def test_searches_end_at_the_least_squares_line(method):
    (slope, intercept), (sse,), *_ = np.polyfit(D, Y, 1, full=True)
    np.testing.assert_allclose(
        estimate_line(D, Y, method=method).iloc[-1], [intercept, slope, sse], atol=1e-5
    )


def test_the_grid_ends_at_its_best_point():
    axis = np.arange(-20, 21) / 20
    sse, intercept, slope = min((np.square(Y - a - b * D).sum(), a, b) for a in axis for b in axis)
    np.testing.assert_allclose(estimate_line(D, Y, method="grid").iloc[-1], [intercept, slope, sse])


def test_gradient_descent_only_goes_down():
    assert estimate_line(D, Y, method="gradient")["sse"].is_monotonic_decreasing


@pytest.mark.parametrize("noise", [0.01, 0.1])
def test_draws_follow_the_normal_posterior(noise):
    draws = estimate_line(D, Y, method="sampling", noise=noise, seed=1)[["slope", "intercept"]]
    mean, unscaled = np.polyfit(D, Y, 1, cov="unscaled")
    # A tuned random walk in two dimensions keeps over a tenth of its draws. Allow four standard errors.
    effective = len(draws) / 10
    assert (np.abs(draws.mean() - mean) < 4 * noise * np.sqrt(np.diag(unscaled) / effective)).all()
    np.testing.assert_allclose(draws.cov(), noise**2 * unscaled, rtol=4 * np.sqrt(2 / effective))


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([1, 2], {}, "equally long"),
        ([1, 1, 1, 1], {}, "two different"),
        ([1, 2, 3, np.nan], {}, "finite"),
        ("abcd", {}, "finite"),
        (D, {"method": "gradiant"}, "Did you mean 'gradient'"),
        (D, {"noise": 0}, "positive"),
        (D + 1000, {"method": "gradient"}, "Centre and scale"),
    ],
)
def test_bad_input_is_explained(x, options, message):
    with pytest.raises(InputError, match=message):
        estimate_line(x, Y, **options)
