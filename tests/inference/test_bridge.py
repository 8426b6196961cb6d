"""Bridge sampling on models whose evidence is known, with exact posterior draws."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import bayes_dl as bdl


def tree_of(**draws):
    return az.from_dict({"posterior": {n: v.reshape(4, -1, *v.shape[1:]) for n, v in draws.items()}})


@pytest.mark.usefixtures("either_backend")
def test_transformed_and_vector_parameters():
    rng, y, counts = np.random.default_rng(0), np.array([0.3, -1.2, 2.0]), np.array([5, 1, 9])
    with pm.Model() as model:
        pm.Binomial("wins", 20, pm.Beta("p", 2, 3), observed=14)
        pm.Poisson("events", pm.Gamma("rate", 3, 2), observed=4)
        pm.Normal("y", pm.Normal("theta", 0, 2, shape=3), 1, observed=y)
        pm.Multinomial("counts", 15, pm.Dirichlet("shares", np.ones(3)), observed=counts)
    tree = tree_of(
        p=rng.beta(16, 9, 4000),
        rate=rng.gamma(7, 1 / 3, 4000),
        theta=rng.normal(0.8 * y, 0.8**0.5, (4000, 3)),
        shares=rng.dirichlet(counts + 1, 4000),
    )
    expected = (
        stats.betabinom.logpmf(14, 20, 2, 3)
        + stats.nbinom.logpmf(4, 3, 2 / 3)
        + stats.norm.logpdf(y, 0, 5**0.5).sum()
        - np.log(special.comb(17, 2))
    )
    found = bdl.bridge_sample(model, tree, seed=1)
    assert found.se < 0.02 and not found.warnings
    assert found.log_evidence == pytest.approx(expected, abs=4 * found.se)


@pytest.mark.usefixtures("either_backend")
def test_a_model_of_the_package_gives_the_evidence_of_its_fit(igt, fits):
    fit = fits["individual"]
    eta = special.ndtri(fit.tree["posterior"]["A"].to_numpy()[0])[:, None]
    found = bdl.bridge_sample(fit.model.to_pymc(igt, method="individual"), tree_of(eta=eta), seed=1)
    own = bdl.compare(fit).table.set_index("criterion").loc["log_evidence"]
    assert found.log_evidence == pytest.approx(own["value"], abs=4 * np.hypot(found.se, own["mcse"]))


@pytest.mark.parametrize(
    ("prior", "message"), [(lambda: pm.Flat("x"), "improper"), (lambda: pm.Poisson("x", 2), "continuous")]
)
def test_models_without_such_an_evidence_are_refused(prior, message):
    with pm.Model() as model:
        prior()
    with pytest.raises(bdl.InputError, match=message):
        bdl.bridge_sample(model, tree_of(x=np.zeros(400)))
