"""`to_pymc` gives an ordinary model, whose density is the one that the default sampler targets."""

import numpy as np
import pandas as pd
import plain
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.graph.traversal import ancestors
from pytensor.scan.op import Scan
from scipy import stats

import bayes_dl as bdl
from bayes_dl.engine.pymc_model import build_posterior
from bayes_dl.inference.options import FitOptions

ENGINES = ["fused", "scan"]
NAME = "PU-DEL-TIC"


@pytest.fixture(scope="module")
def both_tasks():
    values = {"alpha": 0.5, "lambda": 1.5, "A": 0.3, "c": 1.0}
    tasks = [bdl.get_task(name, n_trials=length) for name, length in (("igt", 14), ("sgt", 9))]
    frame = bdl.simulate(NAME, tasks, parameters=values, n_participants=3, seed=0).to_frame()
    frame.loc[4, "deck"] = None
    ages = frame["participant"].map({"sim001": 20, "sim002": 31, "sim003": 55})
    return bdl.read(frame.assign(age=ages).drop(index=[26, 27]), scale=1, accept=["short_runs"])


@pytest.fixture(scope="module")
def trials(both_tasks):
    return both_tasks.select(task="igt")


def plain_pointwise(trials, values, name=NAME):
    people = enumerate(trials.participants)
    return np.concatenate(
        [
            plain.pointwise(name, {n: v[i] for n, v in values.items()}, plain.run_of(trials, who))
            for i, who in people
        ]
    )


@pytest.mark.exhaustive
@pytest.mark.parametrize("engine", ENGINES)
def test_sampling_pointwise_likelihood_and_one_step_predictions(trials, engine):
    model = bdl.get_model(NAME).to_pymc(trials, engine=engine)
    assert model.named_vars_to_dims["A"] == ("participant",) and [v.name for v in model.observed_RVs] == [
        "choice"
    ]
    scans = [v for v in ancestors(model.observed_RVs) if v.owner and isinstance(v.owner.op, Scan)]
    assert bool(scans) == (engine == "scan")
    with model:
        tree = pm.sample(
            draws=300, tune=100, chains=2, random_seed=1, progressbar=False, compute_convergence_checks=False
        )
        pm.compute_log_likelihood(tree, progressbar=False)
        predicted = pm.sample_posterior_predictive(tree, random_seed=1, progressbar=False)
    pointwise = tree["log_likelihood"]["choice"]
    values = {name: tree["posterior"][name].to_numpy()[1, 7] for name in ("alpha", "lambda", "A", "c")}
    assert pointwise.dims == ("chain", "draw", "scored")
    np.testing.assert_allclose(pointwise[1, 7], plain_pointwise(trials, values), rtol=1e-9)
    # One step ahead, each observed choice is drawn again as often as its own probability.
    hits = (predicted["posterior_predictive"]["choice"] == tree["observed_data"]["choice"]).sum(
        ("chain", "draw")
    )
    chance = np.exp(pointwise)
    z = (hits - chance.sum(("chain", "draw"))) / np.sqrt((chance * (1 - chance)).sum(("chain", "draw")))
    assert np.abs(z).max() < 4.5


@pytest.mark.usefixtures("either_backend")
def test_gradient_honours_weights_on_trials_and_other_values(trials):
    rng, results = np.random.default_rng(0), []
    eta, weights, other = rng.normal(-0.5, 0.5, (4, 3)), rng.normal(size=36), rng.integers(4, size=36)
    for engine in ENGINES:
        model = bdl.get_model(NAME).to_pymc(trials, method="individual", engine=engine)
        weighted = (pm.logp(model["choice"], other) * weights).sum()
        results.append(pytensor.function([model["eta"]], [weighted, pt.grad(weighted, model["eta"])])(eta))
    for fused, scan in zip(*results, strict=True):
        np.testing.assert_allclose(fused, scan, rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("orl", {"priors": "hbayesdm"}),
        (NAME, {"formula": {"A": "~ age"}, "joint": "correlated"}),
        (NAME, {"joint": "shared"}),
    ],
)
@pytest.mark.usefixtures("either_backend")
def test_density_equals_the_samplers_own(both_tasks, trials, name, options):
    data, rng = both_tasks if "joint" in options else trials, np.random.default_rng(2)
    model = bdl.get_model(name).to_pymc(data, **options)
    problem = FitOptions(method="hierarchical", **options).problem(bdl.get_model(name)._definition, data)
    population = problem.population
    phi, z = rng.normal(-0.3, 0.4, (population.entries, 1)), rng.normal(size=(population.dim, 1, 3))
    rest, point, log_jacobian = np.concatenate([phi.ravel(), z.ravel()]), {}, 0.0
    for key, start in model.initial_point().items():
        point[key], rest = rest[: start.size].reshape(start.shape), rest[start.size :]
        if key.startswith("correlation"):
            # PyMC's unconstrained correlation is twice atanh.
            point[key], log_jacobian = 2 * point[key], start.size * np.log(2)
    own = (
        problem.likelihood.loglik(population.latent(phi, z)).sum()
        + population.log_prior(phi)[0]
        + stats.norm.logpdf(z).sum()
    )
    assert model.compile_logp()(point) + log_jacobian == pytest.approx(own, rel=1e-10)
    for_nuts = build_posterior(problem.definition, problem.runs, population)
    assert for_nuts.compile_logp()(point) + log_jacobian == pytest.approx(own, rel=1e-10)
    np.testing.assert_allclose(for_nuts.compile_dlogp()(point), model.compile_dlogp()(point), rtol=1e-9)


def test_jax_runs_the_default_graph(trials):
    jax = pytest.importorskip("jax")
    from pymc.sampling.jax import get_jaxified_logp

    model = bdl.get_model(NAME).to_pymc(trials, method="individual")
    eta = np.random.default_rng(0).normal(-0.5, 0.5, (4, 3))

    def plain_density(eta):
        values = np.array([[1], [10], [1], [5]]) * stats.norm.cdf(eta)
        by_name = dict(zip(("alpha", "lambda", "A", "c"), values, strict=True))
        return plain_pointwise(trials, by_name).sum() + stats.norm.logpdf(eta).sum()

    steps = 1e-6 * np.eye(12).reshape(12, 4, 3)
    slopes = [(plain_density(eta + step) - plain_density(eta - step)) / 2e-6 for step in steps]
    value, (by_jax,) = jax.jit(jax.value_and_grad(get_jaxified_logp(model)))([eta])
    assert float(value) == pytest.approx(plain_density(eta), rel=1e-10)
    np.testing.assert_allclose(np.ravel(by_jax), slopes, rtol=1e-5, atol=1e-6)


@pytest.mark.slow
def test_pymc_samples_the_default_graph_with_jax(trials):
    pytest.importorskip("jax")
    one = trials.select(participant="sim001")
    model = bdl.get_model(NAME).to_pymc(one, method="individual")
    options = {"draws": 5, "tune": 20, "chains": 1, "random_seed": 1, "progressbar": False}
    tree = pm.sample(model=model, backend="jax", **options)
    drawn = tree["posterior"].to_dataset().isel(chain=0, draw=-1)
    expected = plain_pointwise(one, {name: values.to_numpy() for name, values in drawn.items()}).sum()
    prior = stats.norm.logpdf(drawn["eta"]).sum()
    assert tree["sample_stats"]["logp"][0, -1].item() == pytest.approx(prior + expected)


def test_loglik_takes_a_table_in_any_order(trials):
    table = pd.DataFrame(
        {"c": [1, 2, 0.5], "A": [0.1, 0.5, 1], "alpha": [0, 1.4, 0.3], "lambda": [0, 2, 9]},
        trials.participants,
    )
    expected = [plain.loglik(NAME, table.loc[who], plain.run_of(trials, who)) for who in trials.participants]
    found = bdl.get_model("PVL_delta").loglik(trials, table.iloc[::-1])
    assert list(found.index) == list(trials.participants)
    np.testing.assert_allclose(found, expected)


@pytest.mark.exhaustive
def test_the_scan_of_one_participant_survives_the_sampler_fixing_its_shapes(trials):
    one = trials.select(participant="sim001")
    model = bdl.get_model(NAME).to_pymc(one, method="individual", engine="scan")
    tree = pm.sample(model=model, draws=5, tune=20, chains=1, random_seed=1, progressbar=False)
    drawn = tree["posterior"].to_dataset().isel(chain=0, draw=-1)
    prior = stats.norm.logpdf(drawn["eta"]).sum()
    expected = plain_pointwise(one, {name: values.to_numpy() for name, values in drawn.items()}).sum()
    assert tree["sample_stats"]["logp"][0, -1].item() == pytest.approx(prior + expected)
