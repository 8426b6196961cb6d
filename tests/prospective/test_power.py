"""`power` against t tests in closed form, and against studies simulated and analysed by brute force."""

import itertools

import discounters as d
import numpy as np
import pytest
from scipy import special, stats

import bayes_dl as bdl

QUIET = {"seed": 1, "progress": False}


def t_test(shift, freedom):
    return stats.nct.sf(stats.t.ppf(0.975, freedom), freedom, shift)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"study": "groups"}, t_test(0.4 * np.sqrt(30 / 2), 58)),
        ({"study": "slope"}, t_test(0.4 * np.sqrt(30), 28)),
    ],
)
def test_where_everyone_is_measured_almost_exactly_it_is_the_t_tests(options, expected):
    found = bdl.power(
        d.model(beta=3),
        population={"k": (-2, 0.2)},
        effect={"k": -0.08},
        n=30,
        n_trials=540,
        simulated=1500,
        **options,
        **QUIET,
    ).table.iloc[0]
    # 540 trials leave about 1% of the variance unexplained, and the prior shrinks a little.
    assert found["power"] == pytest.approx(expected, abs=3 * found["se"] + 0.01)
    assert found["effect_in_sds"] == pytest.approx(-0.4)


@pytest.mark.parametrize(("n", "retest", "in_sds", "caution"), [(14, 0.7, 0.65, 0.05), (30, 0.2, 0.6, 0)])
def test_the_power_for_a_change_is_that_of_the_joint_fits_priors(n, retest, in_sds, caution):
    """People are measured exactly, and each study's covariance is integrated by importance sampling."""
    rng, studies, sigma = np.random.default_rng(0), 4000, 0.2
    covariance = sigma**2 * np.array([[1, retest], [retest, 1]])
    values = rng.multivariate_normal([0, in_sds * sigma], covariance, (studies, n))
    deviations = values - values.mean(axis=1, keepdims=True)
    root = np.linalg.cholesky(deviations.swapaxes(1, 2) @ deviations)[:, None]
    # These come from the posterior under a prior that is flat in the covariance.
    standard = stats.invwishart.rvs(n - 4, np.eye(2), (studies, 300), rng)
    drawn = root @ standard @ root.swapaxes(2, 3)
    first, second, shared = drawn[..., 0, 0], drawn[..., 1, 1], drawn[..., 0, 1]
    weights = np.exp(-(first + second) / 2) / (first * second)
    change = np.diff(values.mean(axis=1))
    below = np.average(special.ndtr(-change / np.sqrt((first + second - 2 * shared) / n)), 1, weights)
    expected = (below < 0.025).mean()

    options = {"study": "visits", "retest": retest, "n": n, "n_trials": 540, "simulated": 1000, **QUIET}
    effect = {"k": -in_sds * sigma}
    found = bdl.power(d.model(beta=3), population={"k": (-2, sigma)}, effect=effect, **options).table.iloc[0]
    error = 3 * np.hypot(found["se"], 0.5 / np.sqrt(studies))
    # The formula is an approximation, which errs on the low side for few people. It must never promise more.
    assert expected - caution - error < found["power"] < expected + error


def test_noisy_measurement_costs_the_power_that_brute_force_finds():
    """Four choices have 16 patterns. Each study is a t test on its people's posterior means."""
    rng, chances = np.random.default_rng(0), d.waits(d.GRID).T
    later = np.array(list(itertools.product([0, 1], repeat=4)))
    likelihood = np.exp(later @ np.log(chances) + (1 - later) @ np.log1p(-chances))
    means = d.posterior_means(likelihood, d.weights(d.MU + 0.1))
    # A t test has no prior on the effect.
    model = bdl.get_model(d.model(), priors={"k": {"effect": 10}})
    options = {"effect": {"k": 0.2}, "n": [40, 80], "task": d.task(4), "simulated": 10_000}
    for row in bdl.power(model, population=d.POPULATION, **options, **QUIET).table.itertuples():
        first, second = (
            rng.choice(means, (10_000, row.n), p=likelihood @ d.weights(d.MU + x)) for x in (0, 0.2)
        )
        found = (stats.ttest_ind(second, first, axis=1, alternative="greater").pvalue < 0.025).mean()
        assert row.power == pytest.approx(found, abs=3 * np.hypot(row.se, 0.005))
        assert row.power < t_test(0.2 / d.SIGMA * np.sqrt(row.n / 2), 2 * row.n - 2) - 0.1


def test_no_effect_is_found_at_the_nominal_rate():
    table = bdl.power(d.model(), population=d.POPULATION, effect={"k": 0}, n=[50, 100_000], **QUIET).table
    assert table["power"].to_numpy() == pytest.approx(0.05, abs=0.002)


def test_an_effect_that_reaches_a_ceiling_is_warned_of():
    with pytest.warns(bdl.ResultWarning, match="as at a ceiling"):
        bdl.power(
            d.model(), population=d.POPULATION, effect={"k": 3}, task=d.task(8), simulated=1000, **QUIET
        )


def test_a_parameter_that_the_task_cannot_measure_is_warned_of():
    with pytest.warns(bdl.ResultWarning, match="next to nothing about k"):
        bdl.power(d.model(beta=0.01), population=d.POPULATION, effect={"k": 0.2}, task=d.task(4), **QUIET)


def test_cliffs_in_the_likelihood_leave_it_close_to_an_attenuated_t_test():
    """Large amounts under the decay rule make some people's choices turn abruptly with alpha."""
    task = bdl.get_task({"A": [-12.5] * 4 + [1], "B": [-0.75, 4.75], "C": [-0.25] * 4 + [2.75]}, n_trials=50)
    model = bdl.get_model("pvl_decay", priors={"lambda": 1, "A": 0.9, "alpha": {"effect": 10}})
    options = {"population": {"alpha": (-1.8, 1.3), "c": (-1.7, 0.5)}, "simulated": 2500, **QUIET}
    explained = bdl.design(model, tasks=[task], **options).table.set_index("parameter")["explained"]["alpha"]
    found = bdl.power(model, task=task, effect={"alpha": 0.2}, n=1000, **options).table.iloc[0]
    assert found["se"] < 0.02
    # The t test is only near, since it takes everyone as equally well measured.
    assert found["power"] == pytest.approx(t_test(0.2 / 1.3 * np.sqrt(explained * 1000 / 2), 1998), abs=0.1)


def test_a_natural_effect_is_a_difference_of_medians():
    options = {"population": d.POPULATION, "n": 20, "n_trials": [8, 30], "simulated": 1000, **QUIET}
    medians = special.ndtr(d.MU + 0.2) - special.ndtr(d.MU)
    natural = bdl.power(d.model(), effect={"k": medians}, effect_scale="natural", **options)
    latent = bdl.power(d.model(), effect={"k": 0.2}, **options).table
    assert natural.table["power"].to_numpy() == pytest.approx(latent["power"].to_numpy())
    assert latent["power"].is_monotonic_increasing
    assert len(natural.plot().get_legend().get_texts()) == 2


@pytest.mark.slow
def test_picking_the_true_model_as_brute_force_does():
    rng, names = np.random.default_rng(0), list(d.CURVES)
    populations = {"dd_hyperbolic": d.POPULATION, "dd_exp": {"r": (d.MU, d.SIGMA)}}
    models = {name: d.model(name) for name in names}
    table = bdl.power(models, population=populations, n=[5, 40], task=d.task(8), **QUIET).table
    # The prior of an `individual` fit, with its mass beyond the grid at the grid's ends.
    prior = np.diff(special.ndtr((d.GRID[1:] + d.GRID[:-1]) / 2), prepend=0, append=1)
    for row in table.itertuples():
        evidence = np.log(d.likelihoods(rng.normal(d.MU, d.SIGMA, 20_000), 8, rng, row.model, names) @ prior)
        totals = evidence[:, rng.integers(20_000, size=(4000, row.n))].sum(axis=2)
        found = (totals.argmax(axis=0) == names.index(row.model)).mean()
        assert row.power == pytest.approx(found, abs=3 * np.hypot(row.se, 0.012))


def test_a_fit_brings_its_task_and_its_uncertainty(fits):
    fit, options = fits["hierarchical"], {"effect": {"A": 0.8}, "n": 40, **QUIET}
    fitted = bdl.power(fit, **options).table.iloc[0]
    stated = bdl.power(fit.model, population=fit.population, task=fit.trials, **options).table.iloc[0]
    assert fitted["n_trials"] == 40
    assert fitted["se"] > 2 * stated["se"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"population": None}, "Say who the people are"),
        ({"population": {"alpha": (0, 1)}}, "Unknown parameter 'alpha'"),
        ({"population": {"k": (0, 0)}}, "sigma of 0"),
        ({"population": {"k": (np.nan, 1)}}, r"gives \(mu, sigma\)"),
        ({"effect": None}, "Give the effect"),
        ({"effect": {"kk": 1}}, "Did you mean 'k'"),
        ({"effect": {"k": -0.5}, "effect_scale": "natural"}, "outside its range"),
        ({"study": "visits"}, "Give retest"),
        ({"retest": 0.5}, "goes with study"),
        ({"n": [20, 2.5]}, "whole number from 5"),
        ({"task": "igt"}, "cannot run on these trials"),
    ],
)
def test_what_cannot_be_planned_is_refused(options, message):
    with pytest.raises(bdl.InputError, match=message):
        bdl.power(d.model(), **{"population": d.POPULATION, "effect": {"k": 0.2}, **QUIET, **options})
