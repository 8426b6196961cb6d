"""Mixtures of models, against a sum over every way to divide a few people."""

import itertools
import math

import numpy as np
import pandas as pd
import plain
import pytest
import quadrature
from scipy import special, stats
from typer.testing import CliRunner

import bayes_dl as bdl
from bayes_dl.cli import app

QUIET = {"seed": 1, "jobs": 1, "progress": False}
LABELS = ["learn", "habit", "guess"]


def models():
    habit = bdl.get_model("wsls", priors={"shift": 0.6})
    return {"learn": quadrature.one_parameter_model(), "habit": habit, "guess": "guess"}


@pytest.fixture(scope="module")
def few(igt):
    """So few trials that nobody's model is certain."""
    frame = igt.select(participant=igt.participants[:5]).to_frame()
    return bdl.read(frame.query("trial <= 10"), scale=1, accept=["short_runs"])


@pytest.fixture(scope="module")
def mixture(few):
    return bdl.fit_mixture(few, models(), **QUIET)


def habit_likelihoods(trials):
    stays = 0.001 + 0.998 * special.ndtr(quadrature.ETA)
    runs = [plain.run_of(trials, who) for who in trials.participants]
    return np.exp([[sum(plain.pointwise("wsls", {"stay": s, "shift": 0.6}, r)) for s in stays] for r in runs])


def divisions(grids, people):
    """Each assignment of these people to the models, with its prior times its likelihood."""
    for assigned in itertools.product(range(3), repeat=len(people)):
        members = [[i for i, own in zip(people, assigned, strict=True) if own == m] for m in range(3)]
        weight = 2 * math.prod(math.factorial(len(own)) for own in members) / math.factorial(len(people) + 2)
        for grid, own in zip(grids, members, strict=False):
            weight *= (grid.prior * grid.marginals[own].prod(axis=0)).sum()
        yield np.array(assigned), members, weight * 0.25 ** (9 * len(members[2]))


def test_shares_memberships_parameters_and_evidence_equal_brute_force(few, mixture):
    learning = quadrature.likelihoods_on_grid(few)
    grids, everyone = [quadrature.Hierarchy(own) for own in (learning, habit_likelihoods(few))], range(5)
    assigned, members, weights = zip(*divisions(grids, everyone), strict=True)
    total, follows = sum(weights), np.array(assigned)[:, :, None] == np.arange(3)
    membership = np.tensordot(weights, follows, 1) / total
    assert not mixture.warnings and ((membership > 0.1) & (membership < 0.9)).sum() >= 6

    found = mixture.membership
    assert found["model"].tolist() == LABELS * 5
    # The grid's own error is under 0.002.
    assert ((found["probability"] - membership.ravel()).abs() < 4 * found["mcse"] + 0.002).all()
    shares = mixture.shares
    assert ((shares["share"] - (1 + membership.sum(axis=0)) / 8).abs() < 4 * shares["mcse"]).all()
    evidence = mixture.evidence.set_index("model")
    expected = [np.log(total), *(grid.log_evidence for grid in grids), 45 * np.log(0.25)]
    assert ((evidence["log_evidence"] - expected).abs() <= 4 * evidence["mcse"] + 1e-9).all()
    rests = [sum(w for *_, w in divisions(grids, [j for j in everyone if j != i])) for i in everyone]
    elpd = evidence.loc["mixture"]
    assert elpd["elpd_new_participant"] == pytest.approx(
        np.log(total / rests).sum(), abs=4 * elpd["elpd_mcse"]
    )

    # The likeliest learner's rate, given that they are one.
    i, grid = membership[:, 0].argmax(), grids[0]
    rate = grid.marginal(learning[i] * special.ndtr(quadrature.ETA), i) / grid.marginals[i]
    means = [np.average(rate, weights=grid.prior * grid.marginals[own[0]].prod(axis=0)) for own in members]
    row = mixture.parameters.set_index(["participant", "model"]).loc[few.participants[i], "learn"]
    expected = np.average(means, weights=weights * follows[:, i, 0])
    assert row["estimate"] == pytest.approx(expected, abs=4 * row["sd"] / np.sqrt(400))


@pytest.mark.usefixtures("interpreted")
def test_the_graph_has_the_mixtures_density(few, mixture):
    graph, rng = mixture.to_pymc(engine="fused"), np.random.default_rng(0)
    point = {name: rng.normal(0, 0.5, start.shape) for name, start in graph.initial_point().items()}
    point["share_simplex__"] = np.zeros(2)
    likelihoods = [np.full(5, 0.25**9)]
    for label, low, width in (("learn", 0, 1), ("habit", 0.001, 0.998)):
        model = models()[label]
        eta = point[f"{label}::mu"] + np.exp(point[f"{label}::sigma_log__"]) * point[f"{label}::z"][0]
        values = {next(iter(model.parameters)): low + width * stats.norm.cdf(eta)}
        likelihoods.append(np.exp(model.loglik(few, values)))
    found = graph.compile_logp(graph.potentials)(point)
    assert found == pytest.approx(np.log(np.mean(likelihoods, axis=0)).sum())
    for name, draws in mixture.tree["posterior"].data_vars.items():
        assert draws.dims[2:] == tuple(graph.named_vars_to_dims[name])


def test_a_mixture_is_saved_printed_and_drawn(mixture, tmp_path):
    mixture.save(tmp_path / "mixture.nc")
    loaded = bdl.load(tmp_path / "mixture.nc")
    for name in ("shares", "membership", "parameters", "population", "evidence"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(mixture, name))
    assert repr(loaded) == repr(mixture) and "best single model" in " ".join(repr(loaded).split())
    heights = [patch.get_data().values - patch.get_data().baseline for patch in loaded.plot().patches]
    np.testing.assert_allclose(sorted(np.sum(heights, axis=1)), sorted(mixture.shares["members"]))


def test_the_command_writes_a_mixtures_draws(mixture, tmp_path):
    mixture.save(tmp_path / "mixture.nc")
    command = ["draws", str(tmp_path / "mixture.nc"), "--out", str(tmp_path / "draws.csv")]
    assert CliRunner().invoke(app, command).exit_code == 0
    written = pd.read_csv(tmp_path / "draws.csv")
    means = written.groupby(["variable", "model"])["value"].mean()
    np.testing.assert_allclose(means["share"][LABELS], mixture.shares["share"])
    np.testing.assert_allclose(means["mu"][LABELS[:2]], mixture.population["mu"])


def test_what_needs_one_model_refuses_a_mixture(few, mixture):
    uses = [
        lambda: mixture.predict(),
        lambda: mixture.to_arviz(),
        lambda: mixture.assess(few),
        lambda: mixture.track(),
        lambda: mixture.to_reference(),
        lambda: mixture.effects,
        lambda: bdl.compare(mixture),
        lambda: bdl.generalize(mixture, few),
    ]
    for use in (*uses, lambda: bdl.simulate(mixture, "igt"), lambda: bdl.recover(mixture, "igt")):
        with pytest.raises(bdl.InputError):
            use()
    assert not hasattr(mixture, "assess") and not hasattr(mixture, "nonsense")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["ev"], "takes 2 to 6"),
        (["guess", "guess"], "takes 2 to 6"),
        ([*bdl.AHN_2008], "takes 2 to 6"),
        ({"a": "ev", "b": "ev"}, "two copies"),
        ({"guess": "ev", "b": "wsls"}, "another label"),
        ({"mixture": "ev", "b": "wsls"}, "another label"),
    ],
)
def test_bad_models_are_refused(few, given, message):
    with pytest.raises(bdl.InputError, match=message):
        bdl.fit_mixture(few, given)


@pytest.mark.filterwarnings("ignore:mixture. Not converged", "ignore:mixture. The score for predicting")
def test_the_number_of_draws_can_be_set(few):
    found = bdl.fit_mixture(few, {"habit": models()["habit"], "guess": "guess"}, draws=160, **QUIET)
    assert found.tree["posterior"].sizes["draw"] == 160
    with pytest.raises(bdl.InputError, match="from 100 up"):
        bdl.fit_mixture(few, models(), draws=5)


@pytest.mark.slow
def test_memberships_of_a_well_separated_cohort_are_recovered():
    task, frames = bdl.get_task("igt", n_trials=100), []
    truths = {
        "learn": (quadrature.one_parameter_model(), {"population": {"A": (-0.5, 0.4)}}),
        "habit": ("wsls", {"population": {"stay": (0.8, 0.3), "shift": (0.25, 0)}}),
        "guess": ("wsls", {"parameters": {"stay": 0.25, "shift": 0.75}}),
    }
    for seed, (label, (model, truth)) in enumerate(truths.items()):
        frame = bdl.simulate(model, task, n_participants=10, seed=seed, **truth).to_frame()
        frames.append(frame.filter(regex="^(?!true_)").assign(participant=label + frame["participant"]))
    found = bdl.fit_mixture(bdl.read(pd.concat(frames), scale=1), models(), **QUIET)
    likeliest = found.membership.sort_values("probability").groupby("participant")["model"].last()
    assert np.mean(likeliest == likeliest.index.str[:5]) >= 0.9
    assert (found.evidence["delta"].iloc[1:] > 20).all()
