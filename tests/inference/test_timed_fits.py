"""Fits of response times and ratings by every method, against a plain series. Data are simulated."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import quadrature
from scipy import stats

import bayes_dl as bdl

QUIET = {"seed": 1, "jobs": 1, "progress": False}
SHORT = {"draws": 20, "tune": 10, **QUIET}
SHORT_RUN = pytest.mark.filterwarnings("ignore:.*Not converged", "ignore:.*Do not rely on the results")
DRIFT = 0.8
SEPARATION = 1.6
DEADLINE = 1.6
CONTAMINANTS = 0.02
SPEEDED = bdl.Paradigm(
    "speeded",
    {
        "choice": bdl.Paradigm.choice(["down", "up"]),
        "rt": bdl.Paradigm.time(deadline=DEADLINE),
        "mood": bdl.Paradigm.rating(0, 1),
    },
)


class Slow(bdl.Agent):
    """Only the non-decision time is free, whose likelihood is the least smooth."""

    parameters = {"tau": bdl.Parameter("non-decision time", link="log", scale=0.3)}

    def step(self, p, state, trial):
        trial.diffuse("choice", drift=DRIFT, separation=SEPARATION, non_decision=p["tau"])


class SlowAndRating(bdl.Agent):
    parameters = {**Slow.parameters, "level": bdl.Parameter("mood", (0, 1))}

    def step(self, p, state, trial):
        trial.diffuse("choice", drift=DRIFT, separation=SEPARATION, non_decision=p["tau"])
        trial.rate("mood", mean=p["level"], sd=0.3)


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    step = 0.001
    size = 6 * 25
    paths = (DRIFT * step + step**0.5 * rng.standard_normal((size, 2000))).cumsum(axis=1)
    ended = np.abs(paths) >= SEPARATION / 2
    last = np.where(ended.any(axis=1), ended.argmax(axis=1), 1999)
    rt = np.repeat(0.3 * np.exp(rng.normal(0, 0.5, 6)), 25) + step * (last + 1)
    choice = np.where(paths[np.arange(size), last] > 0, "up", "down")
    mood = np.where(np.arange(size) % 3, np.nan, rng.normal(0.7, 0.3, size).clip(0, 1))
    table = pd.DataFrame(
        {"participant": np.repeat(list("abcdef"), 25), "choice": choice, "rt": rt, "mood": mood}
    )
    table["trial"] = np.arange(size) % 25 + 1
    table.loc[rt > DEADLINE, ["choice", "rt"]] = None
    assert table["rt"].isna().sum() >= 5
    return table


def read(frame):
    with pytest.warns(bdl.ResultWarning, match="trials were missed"):
        return bdl.read(frame, paradigm=SPEEDED)


@pytest.fixture(scope="module")
def trials(frame):
    return read(frame)


def plain_likelihood(run, tau):
    """The sine series of Feller (1968) for a start half way, with contaminants, at each tau."""
    k = np.arange(1, 200, 2)
    rates = (DRIFT**2 + (k * np.pi / SEPARATION) ** 2) / 2
    weights = np.pi / SEPARATION**2 * k * np.sin(k * np.pi / 2)
    side = {"up": np.exp(DRIFT * SEPARATION / 2), "down": np.exp(-DRIFT * SEPARATION / 2)}

    def series(time, weights, early):
        # In the first millisecond, the chance of reaching a boundary is under 1e-100.
        return np.where(time > 1e-3, np.exp(-np.outer(time.clip(1e-3), rates)) @ weights, early)

    total = np.ones(len(tau))
    for choice, rt in zip(run["choice"], run["rt"], strict=True):
        if np.isnan(rt):
            total *= (1 - CONTAMINANTS) * series(DEADLINE - tau, sum(side.values()) * weights / rates, 1)
        else:
            diffusing = series(rt - tau, side[choice] * weights, 0)
            total *= (1 - CONTAMINANTS) * diffusing + CONTAMINANTS / (2 * DEADLINE)
    return total


@pytest.fixture(scope="module")
def on_grid(frame):
    tau = 0.3 * np.exp(quadrature.ETA)
    return np.array([plain_likelihood(run, tau) for _, run in frame.groupby("participant")])


def test_maxima_and_each_persons_evidence_equal_the_grid(frame, trials, on_grid):
    fit = bdl.fit(trials, Slow, method="individual", **QUIET)
    people = fit.participants
    error = (people["log_evidence"] - quadrature.individual_evidence(on_grid)).abs()
    assert (error < 4 * people["log_evidence_se"]).all()
    tau = np.linspace(0.001, 0.9, 900)
    best = [np.log(plain_likelihood(run, tau).max()) for _, run in frame.groupby("participant")]
    assert (people["max_loglik"] - best).between(-1e-6, 0.01).all()


@pytest.mark.parametrize("sampler", [None, pytest.param("nuts", marks=pytest.mark.slow)])
def test_the_population_and_its_evidence_equal_quadrature(trials, on_grid, sampler):
    exact = quadrature.Hierarchy(on_grid)
    fit = bdl.fit(trials, Slow, sampler=sampler, **QUIET)
    population = fit.population.iloc[0]
    for name in ("mu", "sigma"):
        expected = exact.mean(getattr(exact, name))
        assert population[name] == pytest.approx(expected, abs=4 * population[f"{name}_mcse"])
    evidence = fit._record.log_evidence
    assert evidence.value == pytest.approx(exact.log_evidence, abs=4 * evidence.mcse)


def test_a_rating_adds_its_own_evidence(frame, trials, on_grid):
    level = (np.arange(500) + 0.5) / 500
    expected = quadrature.individual_evidence(on_grid)
    for person, (_, run) in enumerate(frame.dropna(subset="rt").groupby("participant")):
        mood = run["mood"].dropna().to_numpy()[:, None]
        normal = stats.norm(level, 0.3)
        each = np.select([mood == 0, mood == 1], [normal.cdf(mood), normal.sf(mood)], normal.pdf(mood))
        expected[person] += np.log(each.prod(axis=0).mean())
    answered = frame.assign(mood=frame["mood"].where(frame["rt"].notna()))
    found = bdl.fit(read(answered), SlowAndRating, method="individual", **QUIET).participants
    assert ((found["log_evidence"] - expected).abs() < 4 * found["log_evidence_se"]).all()


@SHORT_RUN
@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize("method", ["individual", "hierarchical"])
def test_times_and_ratings_are_saved_and_go_out_to_pymc_and_back(frame, trials, tmp_path, method):
    fit = bdl.fit(trials, SlowAndRating, method=method, **SHORT)
    fit.save(tmp_path / "fit.nc")
    loaded = bdl.load(tmp_path / "fit.nc")
    assert loaded.tree.equals(fit.tree) and loaded.trials.paradigm == trials.paradigm
    np.testing.assert_array_equal(loaded.log_likelihood(), fit.log_likelihood())
    times = loaded.tree["observed_data"]["response"].sel(response_column="time")
    assert np.isinf(times).sum() == frame["rt"].isna().sum()
    assert loaded.to_arviz()["posterior_predictive"]["response"].dims[2:] == ("scored", "response_column")

    graph = loaded.to_pymc(engine="fused")
    few = fit.tree.isel(draw=slice(4), missing_dims="ignore")
    pm.compute_log_likelihood(few, model=graph, progressbar=False)
    np.testing.assert_allclose(few["log_likelihood"]["response"], fit.log_likelihood()[:, :4], atol=1e-8)
    back = bdl.from_pymc(graph, fit.tree, **QUIET)
    assert back._record.log_evidence is not None
    np.testing.assert_allclose(back._record.theta, fit._record.theta)
    slower = read(frame.assign(rt=frame["rt"] * 0.999))
    with pytest.raises(bdl.InputError, match="responses are not those"):
        bdl.from_pymc(fit.model.to_pymc(slower, method=method), fit.tree, **QUIET)


def test_a_fit_keeps_the_times_of_a_paradigm_that_has_none_of_its_own(igt, tmp_path):
    frame = igt.select(participant=igt.participants[:2]).to_frame()
    frame["RT"] = np.random.default_rng(0).uniform(0.4, 1.5, len(frame))
    trials = bdl.read(frame, scale=1)
    for model, kept in {"wsls+race": 1, "wsls": 0}.items():
        fit = bdl.fit(trials, model, method="mle", **QUIET)
        fit.save(tmp_path / "fit.nc")
        loaded = bdl.load(tmp_path / "fit.nc")
        assert loaded.trials.trial_columns.shape[1] == kept
        found = loaded.model.loglik(loaded.trials, loaded.parameters)
        np.testing.assert_allclose(found, fit.participants["max_loglik"])


def test_a_mixture_needs_models_of_the_same_responses(trials):
    with pytest.raises(bdl.InputError, match="same responses, but Slow scores choice and rt"):
        bdl.fit_mixture(trials, [Slow, SlowAndRating])
    with pytest.raises(bdl.InputError, match="says nothing of response times"):
        bdl.fit_mixture(trials, [Slow, "guess"])
