"""Terms that vary within a run or between visits, by every method. All data here are simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayes_dl as bdl
from bayes_dl.inference.hierarchical.savage_dickey import term_bayes_factors
from bayes_dl.inference.options import FitOptions
from bayes_dl.stats.convergence import mean_error

QUIET = {"seed": 1, "jobs": 1, "progress": False}
SHORT = {"draws": 20, "tune": 10, **QUIET}
SHORT_RUN = pytest.mark.filterwarnings("ignore:.*Not converged", "ignore:.*Do not rely on the results")
TRIALS = 60
COIN = bdl.Paradigm("coin", {"choice": bdl.Paradigm.choice(["tails", "heads"])})


class Biased(bdl.Agent):
    """Its likelihood is binomial, so everything about it can be found on a grid."""

    parameters = {"bias": bdl.Parameter("liking for heads")}

    def step(self, p, state, trial):
        trial.choose("choice", logits=[0, p["bias"]])


def frame_of(levels, effects, people=6, seed=0):
    rng = np.random.default_rng(seed)
    level = np.arange(TRIALS) % len(levels)
    parts = []
    for person in range(people):
        logits = rng.normal(0, 0.5) + rng.normal(effects, 0.2)[level]
        columns = {
            "participant": f"p{person}",
            "choice": np.where(rng.random(TRIALS) < special.expit(logits), "heads", "tails"),
            "condition": np.array(levels)[level],
            "group": "ab"[person % 2],
            "unused": rng.random(TRIALS),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


@pytest.fixture(scope="module")
def trials():
    return bdl.read(frame_of(["calm", "threat"], [0, 0.6]), paradigm=COIN)


@pytest.fixture(scope="module")
def heads(trials):
    """(participant, condition): how many of the 30 choices were heads."""
    frame = trials.to_frame().join(trials.trial_columns)
    return (
        (frame["choice"] == "heads")
        .groupby([frame["participant"], frame["condition"]])
        .sum()
        .unstack()
        .to_numpy()
    )


def likelihoods(heads, bias, slope):
    """(participant, bias, slope)."""
    logits = bias[:, None, None] + slope[:, None] * np.array([-0.5, 0.5])
    counts = heads[:, None, None]
    return np.exp((counts * logits - TRIALS / 2 * np.logaddexp(0, logits)).sum(axis=-1))


def test_maximum_likelihood_gives_the_difference_of_the_logits(trials, heads):
    fit = bdl.fit(trials, Biased, method="mle", formula="~ condition", **QUIET)
    found = fit.parameters.pivot(index="participant", columns="parameter", values="estimate")
    calm, threat = special.logit(heads.T / 30)
    np.testing.assert_allclose(found["bias_by_condition"], threat - calm, atol=1e-3)
    np.testing.assert_allclose(found["bias"], (threat + calm) / 2, atol=1e-3)
    turned = bdl.fit(trials, Biased, method="mle", formula="~ condition", reference={"condition": "threat"})
    np.testing.assert_allclose(turned._record.theta[1].ravel(), calm - threat, atol=1e-3)


def test_each_persons_evidence_equals_quadrature(trials, heads):
    grid = np.linspace(-5, 5, 201)
    prior = np.outer(stats.norm.pdf(grid), stats.norm.pdf(grid, 0, 0.5 * 2**0.5)) * 0.05**2
    expected = np.log((likelihoods(heads, grid, grid) * prior).sum(axis=(1, 2)))
    found = bdl.fit(trials, Biased, method="individual", formula="~ condition", **QUIET).participants
    assert ((found["log_evidence"] - expected).abs() < 4 * found["log_evidence_se"]).all()


@pytest.mark.parametrize(
    "options",
    [{"draws": 2000}, pytest.param({"sampler": "nuts", "draws": 2000}, marks=pytest.mark.slow)],
    ids=str,
)
def test_the_slopes_mean_its_bayes_factor_and_the_evidence_equal_quadrature(trials, heads, options):
    grid = np.linspace(-5, 5, 401)
    mu = np.linspace(-2.5, 2.5, 51)
    sigma = np.arange(0.025, 2.5, 0.05)
    # (mu, sigma, grid): a population's weights on the grid.
    weights = special.softmax(-(((grid - mu[:, None, None]) / sigma[:, None]) ** 2) / 2, axis=2)
    weights = weights.reshape(-1, len(grid))
    joint = 1.0  # (population of the bias, population of the slope)
    for own in likelihoods(heads, grid, grid):
        joint = joint * (weights @ own @ weights.T)
    width = 0.5 * 2**0.5
    of_bias = np.outer(stats.norm.pdf(mu), stats.halfnorm.pdf(sigma)).ravel() * 0.1 * 0.05
    given_mean = (of_bias @ joint).reshape(len(mu), -1) @ stats.halfnorm.pdf(sigma, 0, width) * 0.05
    posterior = given_mean * stats.norm.pdf(mu, 0, width) * 0.1

    record = bdl.fit(trials, Biased, formula="~ condition", **options, **QUIET)._record
    draws = record.phi[1]
    assert draws.mean() == pytest.approx(posterior @ mu / posterior.sum(), abs=4 * mean_error(draws))
    assert record.log_evidence.value == pytest.approx(
        np.log(posterior.sum()), abs=4 * record.log_evidence.mcse
    )
    (factor,) = term_bayes_factors(record).values()
    assert factor.mcse < 0.1
    assert factor.value == pytest.approx(np.log(posterior.sum() / given_mean[25]), abs=4 * factor.mcse)


def test_a_condition_of_three_levels_is_tested_as_a_whole():
    """The Bayes factor is the ratio of the evidences with the slopes' means free, and held at zero."""
    trials = bdl.read(frame_of(["a", "b", "c"], [0, 0.5, 0.2]), paradigm=COIN)
    # The density at zero has heavy tails where sigma is small, so a precise one takes many draws.
    free = bdl.fit(trials, Biased, formula="~ condition", draws=3000, **QUIET)._record
    held = {name: {"mu": (0, 1e-3)} for name in ("bias_by_condition_b", "bias_by_condition_c")}
    null = bdl.fit(trials, Biased, formula="~ condition", priors=held, **QUIET)._record.log_evidence
    factor = term_bayes_factors(free)["bias", ("condition",)]
    error = np.linalg.norm([factor.mcse, free.log_evidence.mcse, null.mcse])
    assert error < 0.15
    assert factor.value == pytest.approx(free.log_evidence.value - null.value, abs=4 * error)


@SHORT_RUN
@pytest.mark.usefixtures("interpreted")
def test_a_crossed_term_is_saved_and_goes_out_to_pymc_and_back(trials, tmp_path):
    fit = bdl.fit(trials, Biased, formula="~ condition * group", **SHORT)
    factors = term_bayes_factors(fit._record)
    assert {term for _, term in factors} == {("group",), ("condition",), ("condition", "group")}
    fit.save(tmp_path / "fit.nc")
    loaded = bdl.load(tmp_path / "fit.nc")
    assert list(loaded.trials.trial_columns) == ["condition"]
    assert term_bayes_factors(loaded._record) == factors
    np.testing.assert_array_equal(
        loaded.to_arviz()["log_likelihood"]["choice"], fit.to_arviz()["log_likelihood"]["choice"]
    )
    for engine in ("fused", "scan"):
        back = bdl.from_pymc(loaded.to_pymc(engine=engine), fit.tree, **QUIET)
        np.testing.assert_allclose(back._record.theta, fit._record.theta)
    turned = bdl.get_model(Biased).to_pymc(trials, formula="~ condition * group")
    other = bdl.fit(trials, Biased, formula="~ condition * group", reference={"condition": "threat"}, **SHORT)
    with pytest.raises(bdl.InputError, match="not of Biased"):
        bdl.from_pymc(turned, other.tree, **QUIET)


@pytest.mark.filterwarnings("ignore:.*Not converged", "ignore:.*The score for predicting")
def test_a_mixture_takes_a_model_with_a_term(trials):
    model = bdl.fit(trials, Biased, method="mle", formula="~ condition", **QUIET).model
    mixture = bdl.fit_mixture(trials, [model, "guess"], draws=100, **QUIET)
    assert mixture.population["parameter"].tolist() == ["bias", "bias_by_condition"]
    alone = bdl.fit(trials, Biased, formula="~ condition", **QUIET)._record.log_evidence
    assert mixture.evidence["log_evidence"][1] == alone.value


def test_fits_of_one_person_at_a_time_keep_only_the_terms_within_runs(trials):
    definition = bdl.get_model(Biased)._definition
    with pytest.raises(bdl.InputError, match=r"'group' does not vary within a run.*hierarchical"):
        bdl.fit(trials, Biased, method="mle", formula="~ condition * group")
    with pytest.raises(bdl.InputError, match="'group' does not vary"):
        FitOptions.for_methods("mle", formula="~ group")["mle"].problem(definition, trials)
    priors = {"bias_by_condition": {"sigma": 0.1}, "other_by_condition": 0}
    study = FitOptions.for_methods(["mle", "hierarchical"], formula="~ condition * group", priors=priors)
    mle, hierarchical = (
        options.for_model(definition).problem(definition, trials) for options in study.values()
    )
    assert mle.definition.parameters == hierarchical.definition.parameters
    assert mle.definition.parameters["bias_by_condition"].sigma == 0.1
    assert not mle.population.effects and len(hierarchical.population.effects) == 2


def test_an_empty_cell_keeps_its_trial_and_is_counted():
    frame = frame_of(["calm", "threat"], [0, 0.6], people=2)
    frame.loc[[3, 4], "unused"] = np.nan
    fit = bdl.fit(bdl.read(frame, paradigm=COIN), Biased, method="mle", formula="~ unused", **QUIET)
    (issue,) = [issue for issue in fit.issues if issue.code == "empty_cells_filled"]
    assert issue.participants == ("p0",) and fit.participants["n_trials"].tolist() == [TRIALS] * 2


@SHORT_RUN
def test_a_covariate_that_changes_between_visits_asks_for_a_joint_fit(tmp_path):
    visits = []
    for seed, session in enumerate(["post", "pre"]):
        frame = frame_of(["calm"], [0], seed=seed).drop(columns=["condition", "unused"])
        number = frame["participant"].str[1].astype(int)
        visits.append(frame.assign(session=session, drug=np.where((number + seed) % 2, "on", "off")))
    trials = bdl.read(pd.concat(visits), paradigm=COIN)
    fit = bdl.fit(trials, Biased, formula="~ drug", reference={"session": "pre"}, **SHORT)
    problem = fit._record.problem
    assert problem.settings.joint == "correlated" and problem.settings.design.visit_order[0].endswith("pre")
    on = np.array([np.arange(6) % 2, 1 - np.arange(6) % 2])
    np.testing.assert_allclose(problem.population.patterns[:, 1], (2 * on - 1) / 2**0.5)
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(bdl.load(tmp_path / "fit.nc").effects, fit.effects)
    with pytest.raises(bdl.InputError, match="nothing differs between sessions"):
        bdl.fit(trials, Biased, formula="~ drug", joint="shared")
