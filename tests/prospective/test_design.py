"""`design`: its scores against brute force, its limits, and the tasks that come of it."""

import json

import discounters as d
import numpy as np
import pandas as pd
import pytest
import quadrature

import bayes_dl as bdl
from bayes_dl.paradigms import paradigm_names

QUIET = {"seed": 1, "progress": False}
SMALL = {"candidates": 48, "simulated": 200, **QUIET}
LEARNERS = {"population": {"A": (-0.5, 0.8)}}
may_find_nothing = pytest.mark.filterwarnings("ignore:The search found nothing better")


def explained_by_grid(offers, rng):
    eta = rng.normal(d.MU, d.SIGMA, 10_000)
    later, chances = rng.random((len(eta), len(offers))) < d.waits(eta, offers), d.waits(d.GRID, offers).T
    likelihood = np.exp(later @ np.log(chances) + ~later @ np.log1p(-chances.clip(max=1 - 1e-16)))
    return 1 - np.square(d.posterior_means(likelihood, d.weights()) - eta).mean() / eta.var()


def test_scores_side_by_side_are_those_of_a_grid():
    found = bdl.design(d.model(), population=d.POPULATION, tasks=[d.task(4), d.task(40)], **QUIET)
    for row, times in zip(found.table.itertuples(), (1, 10), strict=True):
        expected = explained_by_grid(pd.concat([d.OFFERS] * times), np.random.default_rng(0))
        assert row.explained == pytest.approx(expected, abs=3.5 * row.se)
    assert found.task.n_trials == 40
    assert [text.get_text().strip() for text in found.plot().get_legend().get_texts()] == [
        "four (1)",
        "four (2)",
    ]


def test_the_share_assigned_rightly_is_that_of_a_grid():
    rng, centres = np.random.default_rng(0), {"patient": -2.2, "hasty": -1.8}
    populations = {name: {"k": (mu, d.SIGMA)} for name, mu in centres.items()}
    groups = dict.fromkeys(centres, d.model())
    found = bdl.design(separate=groups, population=populations, tasks=[d.task(8)], **QUIET).separation.iloc[0]
    priors = np.array([d.weights(mu) for mu in centres.values()]).T
    right = [
        (d.likelihoods(rng.normal(mu, d.SIGMA, 10_000), 8, rng)[0] @ priors).argmax(axis=1) == position
        for position, mu in enumerate(centres.values())
    ]
    assert found["correct"] == pytest.approx(np.mean(right), abs=3.5 * found["se"])


def test_searched_offers_keep_the_limits_and_measure_better(tmp_path):
    limits = {"limits": {"amount_later": (11, 40), "delay_later": 90}, "round_to": {"amount_later": 0.5}}
    rival = {
        "rivals": [d.model("dd_exp")],
        "population": {"dd_hyperbolic": d.POPULATION, "dd_exp": {"r": (-2, 0.3)}},
    }
    found = bdl.design(d.model(), n_trials=10, **limits, **rival, **SMALL | {"simulated": 1000})
    offers, (designed, standard) = found.task.to_frame(), found.table.itertuples()
    assert offers["amount_later"].between(11, 40).all()
    assert offers["delay_later"].between(1, 90).all()
    assert not (offers["amount_later"] % 0.5).any()
    by_grid = explained_by_grid(offers, np.random.default_rng(0))
    assert designed.explained == pytest.approx(by_grid, abs=3.5 * designed.se)
    assert by_grid > standard.explained + 3 * standard.se
    assert list(found.rivals["parameter"]) == ["r", "r"]

    table = found.task.export(tmp_path / "trials.csv", seed=1)
    assert sorted(table[list(offers)].to_numpy().tolist()) == sorted(offers.to_numpy().tolist())


@may_find_nothing
def test_searched_decks_keep_the_limits():
    limits = {
        "options": 3,
        "limits": {"gain": 2, "loss": 3.1},
        "round_to": 0.5,
        "good": ["B"],
        "n_trials": 20,
    }
    task = bdl.design(quadrature.one_parameter_model(), like="igt", **LEARNERS, **limits, **SMALL).task
    cards = task.to_frame()
    assert (task.decks, task.n_trials, task.good_decks) == (3, 20, ("B",))
    assert cards.query("deck == 'B'").eval("gain - loss").mean() > 0
    assert cards["gain"].between(0, 2).all()
    assert cards["loss"].between(0, 3).all()
    assert not (cards[["gain", "loss"]] % 0.5).any(axis=None)


def test_an_exported_task_deals_each_decks_cycle(tmp_path):
    igt = bdl.get_task("igt", n_trials=20)
    igt.export(tmp_path / "igt.json", seed=1)
    table = pd.DataFrame(json.loads((tmp_path / "igt.json").read_text()))
    for deck, cards in igt.to_frame().groupby("deck"):
        assert sorted(table[f"loss_{deck}"][10:]) == sorted(cards["loss"])
    with pytest.raises(bdl.InputError, match="what was seen in trials"):
        bdl.get_task(bdl.simulate("wsls", igt, seed=1)).save(tmp_path / "seen.toml")


def assert_saved_whole(task, model, path):
    task.save(path)
    played = (bdl.simulate(model, each, n_participants=5, seed=1) for each in (task, bdl.get_task(path)))
    pd.testing.assert_frame_equal(*(trials.to_frame() for trials in played))


def test_saved_decks_open_whole(tmp_path):
    task = bdl.get_task({"decks": {"A": [100, -250], "B": {"gain": 50, "loss": [0, 75]}}, "name": 'a "b"\\'})
    assert_saved_whole(task, "wsls", tmp_path / "task.toml")


@may_find_nothing
@pytest.mark.slow
def test_a_paradigm_of_ones_own_is_searched_and_saved(tmp_path):
    class Effort(bdl.Agent):
        parameters = {"cost": bdl.Parameter("cost of effort", (0, 5))}

        def step(self, p, state, trial):
            trial.choose("accept", logits=[0, 3 - p["cost"] * trial.observe("force")])
            return {}

    def play(player, rng):
        for trial in range(player.n_trials):
            player.choose("accept", force=trial)
            player.finish()

    effort = bdl.Paradigm(
        "effort", {"force": bdl.Paradigm.shown(), "accept": bdl.Paradigm.choice(["no", "yes"])}
    )
    task = bdl.design(Effort, population={"cost": (0, 0.3)}, like=effort.task(play, n_trials=8), **SMALL).task
    # People are indifferent near a force of 3 / 2.5, so all others than 1 and 2 say little.
    assert task.to_frame()["force"].between(1, 2).mean() > 0.7
    assert_saved_whole(task, Effort, tmp_path / "effort.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('paradigm = "discounting"\n[offers]\namount_later = [1]', "also needs amount_sooner"),
        ('paradigm = "risk"\n[offers]\ngain = [1, 2]\nloss = [1]', "equally long"),
        ('paradigm = "risk"\n[offers]\ngain = ["x"]', "not a number"),
        ('paradigm = "bandit"\n[[cards]]\nchoice = [1]\ngain = [1]\nloss = [0]', "cover every combination"),
        (
            'paradigm = "bandit"\n[[cards]]\nchoice = [1, 2]\ngain = [1, 1]\nloss = [0, -1]',
            "without its sign",
        ),
    ],
)
def test_a_damaged_task_file_is_refused(tmp_path, text, message):
    (tmp_path / "task.toml").write_text(text)
    with pytest.raises(bdl.InputError, match=message):
        bdl.get_task(tmp_path / "task.toml")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "a"}, "Unknown parameter 'a'"),
        ({"limits": {"gain": 0.4, "loss": 0.4}, "round_to": 1}, "Only one payoff"),
        ({"limits": {"loss": -5}}, "without its sign"),
        ({"limits": {"delay": 5}}, "Unknown column to limit"),
        ({"round_to": 0}, "positive number"),
        ({"good": list("ABCD")}, "cannot all be good"),
        ({"good": ["D"], "options": 3}, "Unknown option to keep good"),
        ({"options": 13}, "at most 12"),
        ({"tasks": ["sgt"], "good": ["A"]}, "Limits are for a search"),
        ({"separate": "group"}, "factor in its formula"),
    ],
)
def test_impossible_limits_are_refused(options, message):
    with pytest.raises(bdl.InputError, match=message):
        bdl.design(quadrature.one_parameter_model(), **LEARNERS, **SMALL, **options)


@pytest.mark.slow
@may_find_nothing
@pytest.mark.filterwarnings("ignore:That effect moves .* to values", r"ignore:\d+ trials say next to nothing")
@pytest.mark.parametrize("paradigm", paradigm_names())
def test_every_paradigm_is_planned_and_designed(paradigm, tmp_path):
    model, task = d.smallest_model(paradigm), bdl.get_task(paradigm, n_trials=12)
    population = {"population": dict.fromkeys(model.parameters, (-0.5, 0.5))}
    effect = {"effect": dict.fromkeys(model.parameters, 0.5), "n": [10, 1000], "simulated": 1000}
    # Twelve trials measure too little for a power to be told from its noise, so this takes the whole task.
    power = bdl.power(model, task=paradigm, **effect, **population, **QUIET).table
    few, many = power["power"].to_numpy().reshape(-1, 2).T
    error = np.hypot(*power["se"].to_numpy().reshape(-1, 2).T)
    assert (many - few > -3 * error).all()
    assert (many - few > 3 * error).any()
    unsearched = "aversive_learning balloons card_sorting detection happiness prediction two_choice volatile"
    if paradigm in unsearched.split():
        reason = "has blocks" if paradigm == "volatile" else "no payoffs or offers"
        with pytest.raises(bdl.InputError, match=reason):
            bdl.design(model, like=task, **population, **SMALL)
        assert bdl.design(model, tasks=[task], **population, **SMALL).table["explained"].max() > 0
        return
    designed = bdl.design(model, like=task, **population, **SMALL).task
    assert_saved_whole(designed, model, tmp_path / "task.toml")
    table = designed.export(tmp_path / "trials.csv")
    assert len(table) == 12
    assert table.notna().all(axis=None)
    assert all(name.isidentifier() for name in table)
