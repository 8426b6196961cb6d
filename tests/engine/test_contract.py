"""One contract for every card of rules: scan = kernel = the plain implementation, with right gradients."""

import itertools

import numpy as np
import plain
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayes_dl import get_model, get_task, simulate
from bayes_dl.engine.definition import from_card, from_rules
from bayes_dl.engine.interface import bind
from bayes_dl.evaluation.playing import play
from bayes_dl.inference.fitting import NO_MAXIMA, solve
from bayes_dl.inference.options import FitOptions
from bayes_dl.modelling.card import built_in_cards
from bayes_dl.modelling.runs import Layout, Runs

CARDS = [card for card in built_in_cards() if card.rules]
AMOUNTS = st.sampled_from([0.0, 0.0, 0.25, 0.5, 1.0, 2.5, 12.5])


@pytest.fixture(scope="module", params=CARDS, ids=lambda card: card.name)
def model(request):
    return from_card(request.param)


def runs_from(played, decks=4):
    """Runs of (deck, gain, loss), made directly: a reader would rightly doubt payoffs like these."""
    width = max(2, *map(len, played))
    padded = np.array([[*run, *[run[-1]] * (width - len(run))] for run in played], dtype=float)
    choice, gain, loss = np.moveaxis(padded, -1, 0)
    zeros = np.zeros(choice.shape)
    values = {
        "choice": choice,
        "gain": gain,
        "loss": loss,
        "net": gain - loss,
        "block": zeros,
        "afresh": zeros,
    }
    lengths = np.array([len(run) for run in played])
    row = np.where(np.arange(width) < lengths[:, None], np.arange(choice.size).reshape(choice.shape), -1)
    task = get_task({"decks": dict.fromkeys("ABCDEFGHIJKL"[:decks], (1, -1)), "n_trials": width})
    return Runs(tuple(map(str, range(len(played)))), Layout.of(task.paradigm), values, row)


def bounds(model):
    return np.array([p.range or (-4 * p.scale, 4 * p.scale) for p in model.parameters.values()]).T[..., None]


@st.composite
def cases(draw, model, decks=4, interior=False):
    """Runs of unequal length with zero payoffs, and parameters that include the bounds."""
    trial = st.tuples(st.sampled_from(range(decks)), AMOUNTS, AMOUNTS)
    runs = [
        [(0, 1.0, 0.0), *run] for run in draw(st.lists(st.lists(trial, max_size=25), min_size=1, max_size=10))
    ]
    share = st.floats(0.05, 0.7) if interior else st.sampled_from([0.0, 1.0]) | st.floats(0, 1)
    shares = np.array([[draw(share) for _ in runs] for _ in model.parameters])
    low, high = bounds(model)
    return runs_from(runs, decks), runs, low + (high - low) * shares


def plain_logliks(model, played, theta, decks=4):
    people = zip(played, theta.T, strict=True)
    return np.array(
        [
            plain.loglik(model.name, dict(zip(model.parameters, p, strict=True)), run, decks)
            for run, p in people
        ]
    )


@given(data=st.data())
def test_scan_and_kernel_equal_the_plain_implementation(model, data):
    runs, played, theta = data.draw(cases(model))
    expected, kernel = plain_logliks(model, played, theta), bind(model.program, runs)
    value, slope = kernel.gradient(theta)
    scan_value, scan_slope = bind(model.program, runs, "scan").gradient(theta)
    for found in (kernel.loglik(theta), kernel.pointwise(theta).sum(axis=0), value, scan_value):
        np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-10)
    assert np.isfinite(slope).all()
    np.testing.assert_allclose(slope, scan_slope, rtol=1e-7, atol=1e-7)


@given(data=st.data(), decks=st.sampled_from([2, 3, 12]))
def test_any_number_of_decks(model, data, decks):
    runs, played, theta = data.draw(cases(model, decks))
    expected = plain_logliks(model, played, theta, decks)
    np.testing.assert_allclose(bind(model.program, runs).loglik(theta), expected, rtol=1e-10, atol=1e-10)


@given(data=st.data())
def test_gradient_equals_finite_differences_of_the_plain_implementation(model, data):
    runs, played, theta = data.draw(cases(model, interior=True))
    slope, step = bind(model.program, runs).gradient(theta)[1], 1e-6
    for row, nudge in zip(slope, np.eye(len(theta))[:, :, None] * step, strict=True):
        change = plain_logliks(model, played, theta + nudge) - plain_logliks(model, played, theta - nudge)
        np.testing.assert_allclose(row, change / (2 * step), rtol=1e-5, atol=1e-5)


@given(data=st.data())
def test_given_trial_one_all_sequences_sum_to_one(model, data):
    theta = data.draw(cases(model))[2][:, :1]
    cards = data.draw(st.lists(st.tuples(AMOUNTS, AMOUNTS), min_size=16, max_size=16))
    runs = [
        [(deck, *cards[4 * t + deck]) for t, deck in enumerate((1, *rest))]
        for rest in itertools.product(range(4), repeat=3)
    ]
    scorer = bind(model.program, runs_from(runs))
    assert np.exp(scorer.loglik(theta.repeat(len(runs), axis=1))).sum() == pytest.approx(1, abs=1e-10)


@pytest.mark.parametrize("length", [150, 1000])
def test_every_corner_is_finite_on_long_and_one_deck_runs(model, length):
    rng = np.random.default_rng(0)
    played = [
        [(1, 1.0, 12.5 * (t % 10 == 8)) for t in range(length)],
        [(deck, 1.0, rng.choice([0, 0, 1.0, 25.0])) for deck in rng.integers(4, size=length)],
    ]
    corners = np.array(list(itertools.product(*bounds(model)[..., 0].T))).T
    theta = corners[:, :, None].repeat(2, axis=2)
    value, slope = bind(model.program, runs_from(played)).gradient(theta)
    assert np.isfinite(value).all() and np.isfinite(slope).all()
    np.testing.assert_allclose(value[-1], plain_logliks(model, played, theta[:, -1]), rtol=1e-9, atol=1e-9)


def test_simulated_choices_follow_the_likelihood(model):
    rng, task = np.random.default_rng(1), get_task("igt", n_trials=12)
    low, high = bounds(model)
    theta = (low + (high - low) * rng.uniform(0.2, 0.6, low.shape))[:, None].repeat(20_000, axis=1)
    played = play(model, theta, task, rng)
    runs, forecast = played.runs, np.stack(played.forecast, axis=1)
    chances = np.exp(model.scorer(runs).trace(theta[:, :, 0]).log_probability["choice"])
    np.testing.assert_allclose(forecast, chances, atol=1e-12)
    first = list(
        zip(runs.values["choice"][0].astype(int), runs.values["gain"][0], runs.values["loss"][0], strict=True)
    )
    expected = plain.log_probabilities(
        model.name, dict(zip(model.parameters, theta[:, 0, 0], strict=True)), first
    )
    np.testing.assert_allclose(chances[:, 1:, 0].T, np.exp(expected[:-1]), atol=1e-12)
    # Counts by deck and trial, against the sum of the probabilities. Trial 1 is uniform.
    assert (forecast[:, 0] == 0.25).all()
    counts = (np.arange(4)[:, None, None] == runs.values["choice"].T).sum(axis=2)
    z = (counts - chances.sum(axis=2)) / np.sqrt((chances * (1 - chances)).sum(axis=2))
    assert np.abs(z).max() < 4.5


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("igt_vpp", "vpp"),
        ("igt_orl", "orl"),
        ("igt_pvl_delta", "PU-DEL-TIC"),
        ("igt_pvl_decay", "PU-DRI-TIC"),
    ],
)
def test_hbayesdms_names_are_accepted(theirs, ours):
    assert get_model(theirs).name == ours


@pytest.mark.parametrize("card", CARDS, ids=lambda card: card.name)
def test_cards_restate_the_ranges_of_their_rules(card):
    assert from_card(card).declared == from_rules(card.rules).declared


@pytest.mark.parametrize("card", built_in_cards(), ids=lambda card: card.name)
def test_every_method_keeps_every_cards_estimates_within_their_bounds(card):
    # Two short runs say little, so maxima run into the bounds and posteriors are as wide as the priors.
    model = get_model(card.name)
    trials = simulate(model, get_task(card.paradigm, n_trials=20), n_participants=2, seed=1)
    low, high = np.array([parameter.bounds for parameter in model.parameters.values()]).T
    for method, effort in [
        ("mle", {}),
        ("individual", {"draws": 10}),
        ("hierarchical", {"draws": 10, "tune": 10}),
    ]:
        problem = FitOptions(method=method, seed=1, **effort).problem(model._definition, trials)
        theta = solve(problem, maxima=NO_MAXIMA, evidence=False).draws().T
        assert ((low <= theta) & (theta <= high)).all(), method
