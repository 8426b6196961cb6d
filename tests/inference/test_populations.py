"""Correlations, spreads and several visits, against brute force and planted effects."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import quadrature
from quadrature import samplers_gradient
from scipy import special, stats

import bayes_dl as bdl
from bayes_dl.data.design import Design
from bayes_dl.engine.population import Population
from bayes_dl.inference.evidence_summary import EvidenceSummary
from bayes_dl.inference.options import FitOptions

QUIET = {"seed": 1, "jobs": 1, "progress": False}
LOW, WIDTH = 0.001, 0.998  # the range of both parameters of win-stay, lose-shift


def evidence(fit):
    return bdl.compare(fit).table.set_index("criterion").loc[["log_evidence", "elpd_new_participant"]]


def play(eta, people, n_trials=120):
    """Win-stay, lose-shift, with a visit for each (stay, shift) of latent values."""
    visits = []
    for visit, values in enumerate(eta, 1):
        table = pd.DataFrame(LOW + WIDTH * special.ndtr(values.T), columns=["stay", "shift"])
        played = bdl.simulate("wsls", bdl.get_task("sgt", n_trials=n_trials), parameters=table, seed=visit)
        frame = played.to_frame().drop(columns=["true_stay", "true_shift"])
        visits.append(frame.join(people.rename(index=str), on="participant").assign(session=visit))
    return bdl.read(pd.concat(visits), scale=1)


@pytest.fixture(scope="module")
def trial_of_a_drug():
    """From the second of three visits, the drug raises `stay` by 0.8. The retest correlation is 0.75."""
    rng, size = np.random.default_rng(0), 40
    people = pd.DataFrame({"group": ["drug", "placebo"] * (size // 2)})
    eta = rng.normal(0, 0.3, (3, 2, size)) + rng.normal(0, 0.52, (2, size))
    eta[1:, 0] += 0.8 * (people["group"] == "drug").to_numpy()
    return play(eta, people)


@pytest.mark.parametrize(("copies", "correlated", "shape"), [(1, True, 2), (4, False, 1)])
def test_the_prior_of_correlations_is_lkj(copies, correlated, shape):
    parameters = {name: bdl.Parameter(name) for name in "abcd"}
    population = Population(parameters, Design(), pd.DataFrame(index=range(2)), copies, correlated)
    phi = population.sample_prior(4000, np.random.default_rng(0))
    # Under LKJ in four dimensions, every correlation has this beta distribution.
    marginal = stats.beta(shape + 1, shape + 1, loc=-1, scale=2)
    correlations = population.spread(phi)[1]
    assert len(correlations) == 6 * copies
    assert min(stats.kstest(row, marginal.cdf).pvalue for row in correlations) > 0.001 / len(correlations)


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize(
    "population", [pytest.param("independent", marks=pytest.mark.exhaustive), "correlated"]
)
@pytest.mark.slow
def test_the_samplers_density_and_gradient_are_the_graphs(trial_of_a_drug, population):
    trials, rng = trial_of_a_drug.select(participant=list("0123")), np.random.default_rng(0)
    options = {"formula": {"stay": "~ group * session"}, "spread": "~ group", "population": population}
    graph = bdl.get_model("wsls").to_pymc(trials, **options)
    problem = graph["mu"].tag.bayes_dl_origin.problem
    layer = problem.population
    phi, z = rng.normal(0, 0.4, (layer.entries, 1)), rng.normal(size=(layer.dim, 1, layer.size))
    eta = layer.latent(phi, z)
    loglik = problem.likelihood.loglik(eta)
    slopes = samplers_gradient(problem, phi, z)
    # PyMC's unconstrained correlation is twice atanh.
    stretch = np.ones(layer.entries + z.size)
    stretch[layer.entries_of["partial_correlation"]] = 2
    rest, point = np.concatenate([phi.ravel(), z.ravel()]) * stretch, {}
    for name, start in graph.initial_point().items():
        point[name], rest = rest[: start.size].reshape(start.shape), rest[start.size :]
    density = layer.log_prior(phi)[0] + stats.norm.logpdf(z).sum() + loglik.sum()
    assert density == pytest.approx(graph.compile_logp()(point) + np.log(stretch).sum())
    own = np.concatenate(slopes, axis=None)
    np.testing.assert_allclose(own, graph.compile_dlogp()(point) * stretch, rtol=1e-4, atol=1e-3)


@pytest.fixture(scope="module")
def six():
    rng, people = np.random.default_rng(1), pd.DataFrame({"group": list("ababab")})
    eta = rng.multivariate_normal([0.3, 0], [[1, 0.8], [0.8, 1]], 6).T * np.tile([0.4, 1.2], 3)
    return play(eta[None], people, n_trials=20)


@pytest.fixture(scope="module")
def rich(six):
    return bdl.fit(
        six, "wsls", population="correlated", spread="~ group", formula={"stay": "~ group"}, **QUIET
    )


@pytest.mark.slow
def test_a_correlated_population_with_a_spread_and_an_effect_equals_brute_force(six, rich):
    """Draws from the prior, weighted by each person's likelihood under Gauss-Hermite quadrature."""
    rng, size = np.random.default_rng(0), 60_000
    mu, sigma = rng.normal(size=(2, size, 1, 1)), np.abs(rng.normal(size=(2, size, 1, 1)))
    b, *g = rng.normal(0, 0.5, (3, size, 1, 1))
    rho = 2 * rng.beta(2, 2, (size, 1, 1)) - 1
    nodes, weights = np.polynomial.hermite_e.hermegauss(21)
    grid, marginals = np.linspace(-6, 6, 601), []
    chance = LOW + WIDTH * special.ndtr(grid)
    for person, run in six.to_frame().groupby("participant", sort=False):
        won, stayed = (
            (run["gain"] >= run["loss"]).to_numpy()[:-1],
            np.diff(pd.factorize(run["deck"])[0]) == 0,
        )
        after_win = chance ** np.sum(won & stayed) * ((1 - chance) / 3) ** np.sum(won & ~stayed)
        after_loss = (1 - chance) ** np.sum(~won & stayed) * (chance / 3) ** np.sum(~won & ~stayed)
        x = (-1) ** (int(person) + 1) / np.sqrt(2)
        stay = mu[0] + x * b + sigma[0] * np.exp(x * g[0]) * nodes[:, None]
        shift = mu[1] + sigma[1] * np.exp(x * g[1]) * (rho * nodes[:, None] + np.sqrt(1 - rho**2) * nodes)
        both = np.interp(stay, grid, after_win) * after_loss[(50 * shift + 300.5).clip(0, 600).astype(int)]
        marginals.append(both @ weights @ weights / weights.sum() ** 2)
    likelihood = np.prod(marginals, axis=0)
    share = likelihood / likelihood.sum()
    error, found = np.sqrt(share @ share), evidence(rich).loc["log_evidence"]
    assert error < 0.05
    assert found["value"] == pytest.approx(np.log(likelihood.mean()), abs=4 * np.hypot(error, found["mcse"]))
    effects = rich.effects.set_index(["parameter", "term"])
    for key, draws in {
        ("stay", "correlation[stay, shift]"): rho,
        ("stay", "group[b - a]"): np.sqrt(2) * b,
        ("stay", "ln sigma: group[b - a]"): np.sqrt(2) * g[0],
        ("shift", "ln sigma: group[b - a]"): np.sqrt(2) * g[1],
    }.items():
        row = effects.loc[key]
        assert row["mean"] == pytest.approx(
            share @ draws.ravel(), abs=4 * np.hypot(row["mcse"], error * row["sd"])
        )
    # Savage-Dickey: the posterior density of b near 0, from the same weights.
    near = np.abs(b.ravel()) < 0.1
    log_factor, row = np.log(near.mean() / share[near].sum()), effects.loc["stay", "group[b - a]"]
    noise = np.hypot(np.linalg.norm(share[near]) / share[near].sum(), row["log_bayes_factor_se"])
    assert np.log(row["bayes_factor"]) == pytest.approx(log_factor, abs=4 * noise)


def test_a_spread_and_the_score_of_new_participants_equal_quadrature(igt, likelihoods):
    x = np.where(igt.covariates["group"] == "odd", 1, -1) / np.sqrt(2)
    axes = np.arange(-3, 3, 0.15), np.arange(0.04, 4, 0.08), np.arange(-2, 2.01, 0.2)
    mu, sigma, g = (axis[..., None] for axis in np.meshgrid(*axes))
    prior, z = stats.norm.pdf(mu) * stats.norm.pdf(sigma) * stats.norm.pdf(g, 0, 0.5), np.linspace(-5, 5, 81)
    weights = stats.norm.pdf(z) / stats.norm.pdf(z).sum()
    marginals = np.array(
        [
            np.interp(mu + sigma * np.exp(own * g) * z, quadrature.ETA, row) @ weights
            for own, row in zip(x, likelihoods, strict=True)
        ]
    )
    joint = prior[..., 0] / prior.sum() * marginals.prod(axis=0)
    expected = [np.log(joint.sum()), np.log(joint.sum() / (joint / marginals).sum(axis=(1, 2, 3))).sum()]
    found = evidence(bdl.fit(igt, quadrature.one_parameter_model(), spread="~ group", **QUIET))
    assert ((found["value"] - expected).abs() < 4 * found["mcse"]).all()


def test_a_rich_population_is_saved_and_goes_out_whole(rich, tmp_path):
    rich.save(tmp_path / "rich.nc")
    loaded = bdl.load(tmp_path / "rich.nc")
    pd.testing.assert_frame_equal(loaded.effects, rich.effects)
    assert loaded.tree.equals(rich.tree)
    tree, draws = loaded.to_arviz(draws=40), loaded.to_frame()
    assert {"partial_correlation", "sigma_effect"} <= set(tree["prior"]) & set(tree["log_prior"])
    assert {v.name for v in loaded.to_pymc(engine="fused").unobserved_RVs} >= {"correlation", "sigma_effect"}
    mean = rich.effects.query("kind == 'correlation'")["mean"].item()
    assert draws.query("variable == 'correlation'")["value"].mean() == pytest.approx(mean)
    with pytest.raises(bdl.InputError, match="correlations or a spread"):
        bdl.recover(rich, "igt")


def test_new_people_keep_a_fits_correlation_and_spread(rich):
    record = rich._record
    phi = record.problem.population.phi_of(
        {
            **{"mu": np.zeros(2), "effect": np.zeros(1), "sigma": np.full(2, 0.5)},
            **{"partial_correlation": np.array([0.8]), "sigma_effect": np.array([np.log(2) / np.sqrt(2), 0])},
        }
    )
    known = type(rich)(replace(record, phi=np.broadcast_to(phi[:, None, None], record.phi.shape)))
    people = bdl.simulate(known, bdl.get_task("igt", n_trials=2), n_participants=4000, seed=1).covariates
    latent = special.ndtri((people[["true_stay", "true_shift"]] - LOW) / WIDTH).groupby(people["group"])
    np.testing.assert_allclose(latent.std(), [[0.5 / 2**0.5, 0.5], [0.5 * 2**0.5, 0.5]], rtol=4 / 4000**0.5)
    np.testing.assert_allclose(latent.corr().iloc[::2, 1], 0.8, atol=4 * 0.36 / 2000**0.5)


@pytest.mark.slow
def test_a_drug_trial_of_three_visits_recovers_its_interaction(trial_of_a_drug):
    model = bdl.get_model("wsls")
    fit = bdl.fit(trial_of_a_drug, model, formula={"stay": "~ group * session"}, draws=200, tune=60, **QUIET)
    effects = fit.effects.query("parameter == 'stay'").set_index("term")
    for term, planted in {
        "group[placebo - drug]:task[sgt:2 - sgt:1]": -0.8,
        "group[placebo - drug]:task[sgt:3 - sgt:2]": 0,
        "task[sgt:3 - sgt:1]": 0.4,
        "correlation[sgt:1, sgt:3]": 0.75,
    }.items():
        assert effects.loc[term, "sd"] < 0.2
        assert effects.loc[term, "mean"] == pytest.approx(planted, abs=3 * effects.loc[term, "sd"])
    assert fit.population["task"].unique().tolist() == ["sgt:1", "sgt:2", "sgt:3"]
    assert len(fit.parameters) == 40 * 3 * 2


@pytest.mark.parametrize(
    ("tasks", "options", "message"),
    [
        (1, {"population": "corelated"}, "Unknown population.*correlated"),
        (1, {"population": "correlated", "priors": {"stay": 0.5}}, "takes 2 to 12 parameters"),
        (1, {"spread": "~ group", "method": "individual"}, "needs method"),
        (1, {"spread": "~ weight"}, "Unknown covariate 'weight'"),
        (1, {"spread": True}, "A formula is text"),
        (1, {"formula": "~ group * session"}, "needs two tasks or visits"),
        (3, {"formula": "~ session", "joint": "shared"}, "nothing differs"),
        (3, {"formula": "~ task * session"}, "one factor"),
        (3, {"spread": "~ session", "joint": "correlated"}, "own sigma already"),
    ],
)
def test_what_cannot_be_fitted_is_refused(trial_of_a_drug, tasks, options, message):
    with pytest.raises(bdl.InputError, match=message):
        bdl.fit(trial_of_a_drug.select(task=list(trial_of_a_drug.tasks[:tasks])), "wsls", **options)


@pytest.mark.filterwarnings("ignore:Some runs are identical")
def test_a_group_without_a_visit_and_a_fifth_visit_are_refused(trial_of_a_drug):
    frame = trial_of_a_drug.to_frame()
    with pytest.raises(bdl.InputError, match="that nobody is in"):
        bdl.fit(
            bdl.read(frame.query("group == 'drug' or task != 'sgt:3'")), "wsls", formula="~ group * session"
        )
    six_visits = bdl.read(pd.concat([frame, frame.assign(task=frame["task"] + "b")]))
    with pytest.raises(bdl.InputError, match="up to 4"):
        bdl.fit(six_visits, "wsls", joint="correlated")


def test_between_terms_survive_the_removal_of_those_within(trial_of_a_drug):
    frame = trial_of_a_drug.to_frame()
    trials = bdl.read(frame.assign(**{"the site": frame["participant"].astype(int) % 3}))
    single = trials.select(task="sgt:1")
    full = {"stay": "~ group * C(`the site`) * session", "shift": "~ session"}
    wsls = bdl.get_model("wsls")._definition
    between = FitOptions(formula={"stay": "~ group * C(`the site`)", "shift": "~ 1"})
    expected = between.problem(wsls, single).settings.design
    assert FitOptions(formula=full).for_single_task().problem(wsls, single).settings.design == expected
    assert expected.levels["the site"] == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("pareto_k", "error", "share_noisy", "withheld"),
    [(1.7, 0.4, 0.7, True), (1.7, 0.6, 0, True), (1.7, 0.4, 0, False), (0.6, 0.4, 0.7, False)],
)
def test_a_heavy_tailed_evidence_is_withheld_when_it_is_noisy_too(pareto_k, error, share_noisy, withheld):
    found = EvidenceSummary(-100.0, error, pareto_k, share_noisy, 0.1).judged_evidence()
    assert np.isnan(found.value) == withheld
    assert [issue.code for issue in found.issues] == [
        "evidence_withheld" if withheld else "evidence_heavy_tails"
    ]
