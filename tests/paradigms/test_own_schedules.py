"""Drifts and reversals that differ between people, recovered from simulated trials."""

import itertools

import numpy as np
import pytest

import bayes_dl as bdl
from bayes_dl.authoring import Drift, as_payoffs
from bayes_dl.data.trials import unscaled_runs
from bayes_dl.paradigms.reversal import HAZARD, WIN_CHANCE, Reversals, better_option

LEARNER = {"A": 0.5, "tau": 0.1}


def own_reversals(people, trials):
    def play(player, rng):
        better = rng.integers(2, size=player.size)
        for _ in range(player.n_trials):
            won = rng.random(player.size) < np.where(player.choose("choice") == better, 0.8, 0.2)
            player.finish(**as_payoffs(np.where(won, 25.0, -25.0)))
            better = better ^ (rng.random(player.size) < 0.05)

    task = bdl.get_task("reversal").paradigm.task(play, n_trials=trials)
    return bdl.simulate(
        "prl_fictitious_woa", task, parameters={"eta": 0.4, "beta": 2}, n_participants=people, seed=0
    )


def test_the_walk_of_a_restless_bandit_is_recovered_from_the_arms_that_a_learner_chose():
    trials = bdl.simulate("banditNarm_delta", "restless", parameters=LEARNER, n_participants=40, seed=0)
    task = bdl.get_task(trials)
    centre, spread, kept, noise = task.own_schedule.processes["net"].walk
    assert "each person's own" in repr(task)
    # The chosen arms paid about 60.
    assert centre == pytest.approx(50, abs=2.5)
    assert (spread * np.sqrt(1 - kept**2), 1 - kept, noise) == pytest.approx((2.8, 0.0164, 4), rel=0.2)
    again = bdl.simulate("banditNarm_delta", task, parameters=LEARNER, n_participants=40, seed=1)
    earned = [t.to_frame().groupby("participant")["gain"].mean() for t in (trials, again)]
    # On new walks, earnings would be uncorrelated.
    assert np.corrcoef(earned)[0, 1] > 3 / np.sqrt(40)


@pytest.mark.filterwarnings("ignore:One arm was chosen")
def test_drawn_drifts_have_the_moments_of_a_conditioned_normal():
    task = bdl.get_task("restless", n_trials=30)
    frame = bdl.simulate("banditNarm_delta", task, parameters=LEARNER, n_participants=8, seed=0).to_frame()
    frame = frame.assign(afresh=frame["trial"] > 18)
    runs = unscaled_runs(bdl.read(frame, paradigm="bandit"))
    drift = Drift(runs, "net", runs.values["choice"], 4)
    centre, spread, kept, noise = drift.walk
    # Without the limits, at which payoffs are clipped.
    drift._values = np.array([-np.inf, 0, np.inf])
    step, block, arm = np.arange(30), runs.values["afresh"][0], int(runs.values["choice"][0, 10])
    prior = spread**2 * kept ** np.abs(step[:, None] - step) * (block[:, None] == block)
    seen = runs.values["choice"][0] == arm
    weights = np.linalg.solve(prior[seen][:, seen] + noise**2 * np.eye(seen.sum()), prior[seen]).T
    mean = centre + weights @ (runs.values["net"][0, seen] - centre)
    covariance = prior - weights @ prior[seen] + noise**2 * np.eye(30)
    drawn = drift.deal(np.zeros(10_000, dtype=int), np.random.default_rng(0))[:, :, arm]
    white = np.linalg.solve(np.linalg.cholesky(covariance), drawn - mean[:, None])
    assert np.abs(white.mean(axis=1)).max() < 4.5 / 100
    assert np.abs(np.cov(white) - np.eye(30)).max() < 4.5 * np.sqrt(2) / 100


def test_own_reversals_are_recovered_and_played():
    task = bdl.get_task(own_reversals(40, 200))
    process = task.own_schedule.processes["net"]
    assert process.win_chance == pytest.approx(0.8, abs=0.025)
    assert process.hazard == pytest.approx(0.05, abs=0.0125)
    assert set(bdl.simulate("prl_rp", task, seed=0).to_frame().eval("gain - loss")) == {-25, 25}


def test_hindsight_equals_a_sum_over_all_histories():
    runs = unscaled_runs(own_reversals(20, 10))
    histories = np.array(list(itertools.product([0, 1], repeat=10)))
    for_second = (runs.values["choice"] == 1) == (runs.values["net"] > 0)

    def second_is_better(win_chance, hazard):
        weights = np.where(histories == for_second[:, None], win_chance, 1 - win_chance).prod(axis=2)
        weights *= np.where(np.diff(histories), hazard, 1 - hazard).prod(axis=1)
        return weights @ histories / weights.sum(axis=1, keepdims=True)

    chance = second_is_better(WIN_CHANCE, HAZARD)
    assert (better_option(runs) == (chance > 0.5))[np.abs(chance - 0.5) > 1e-9].all()
    process = Reversals(runs)
    won = process.deal(np.arange(20).repeat(2500), np.random.default_rng(0))[:, :, 1] > 0
    chance, win = second_is_better(process.win_chance, process.hazard), process.win_chance
    expected = chance * win + (1 - chance) * (1 - win)
    np.testing.assert_allclose(won.reshape(10, 20, -1).mean(axis=2).T, expected, atol=4.5 * 0.5 / 50)


def test_two_step_on_own_drifts_shows_the_pattern_of_its_learner():
    def reward_by_transition(trials):
        stay = bdl.behaviour(trials).table.set_index(["series", "level"])["mean"].unstack()
        return stay["rewarded"] - stay["unrewarded"]

    planner = {"a": 0.6, "beta": 6, "pi": 0.1, "w": 1}
    trials = bdl.simulate("ts_par4", "two_step", parameters=planner, n_participants=40, seed=0)
    task = bdl.get_task(trials)
    assert "reward drifts" in repr(task)
    seen = reward_by_transition(trials)
    assert seen["common transition"] > 0.1 > -0.1 > seen["rare transition"]
    again = bdl.simulate("ts_par4", task, parameters=planner, n_participants=40, seed=1)
    np.testing.assert_allclose(reward_by_transition(again), seen, atol=0.08)
