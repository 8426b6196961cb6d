"""The quick posteriors behind `power` and `design`, against sums over a grid."""

import discounters as d
import numpy as np
import pytest
from scipy import stats

import bayes_dl as bdl
from bayes_dl.data.trials import runs_of
from bayes_dl.prospective.posteriors import is_rough, under_own_prior


@pytest.mark.parametrize(
    ("prior", "density"),
    [((-2, 0.4), stats.norm(-2, 0.4)), ("Logistic(-2, 0.15)", stats.logistic(-2, 0.15))],
)
def test_evidence_and_means_are_those_of_a_grid(prior, density):
    size, n_trials = 200, 80
    trials = bdl.simulate(d.model(), d.task(n_trials), population=d.POPULATION, n_participants=size, seed=1)
    later = (trials.to_frame()["choice"] == "later").to_numpy().reshape(size, -1, len(d.OFFERS)).sum(axis=1)
    chances = d.waits(d.GRID).T
    likelihood = np.exp(later @ np.log(chances) + (n_trials // len(d.OFFERS) - later) @ np.log1p(-chances))
    weights = density.pdf(d.GRID) * (d.GRID[1] - d.GRID[0])

    model = bdl.get_model(d.model(), priors={"k": {"mu": prior}})
    found = under_own_prior(model._definition, runs_of(trials), np.random.default_rng(0))
    assert not is_rough(found).any()
    z = (found.log_integral - np.log(likelihood @ weights)) / found.log_integral_error
    # Stopping by the effective size gives a small bias, so this holds bias and noise together to the error.
    assert np.square(z).mean() == pytest.approx(1, abs=4 * np.sqrt(2 / size))
    errors = found.mean[0] - d.posterior_means(likelihood, weights)
    assert np.abs(errors / np.sqrt(found.variance[0] / found.ess)).max() < 5
