import tomllib

import numpy as np
import pandas as pd
import pytest

import bayes_dl as bdl


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("name", ["igt", "sgt"])
def test_every_ten_cards_net_exactly_two_and_a_half(name, shuffle):
    task = bdl.get_task(name, shuffle=shuffle)
    gain, loss, _ = task.schedules[0].deal(5, task.n_trials, shuffle, np.random.default_rng(0))
    tens = (gain - loss).reshape(5, 4, 12, 10).sum(axis=3)
    assert (tens == np.array([-2.5, -2.5, 2.5, 2.5])[:, None]).all() and task.good_decks == ("C", "D")
    assert (loss == loss[0]).all() != shuffle


def test_the_schedule_is_recovered_from_trials():
    task = bdl.get_task("igt", shuffle=False, n_trials=200)
    seen = bdl.get_task(bdl.simulate("wsls", task, n_participants=5, seed=0))
    first_cycle = seen.to_frame().query("draw <= 10").reset_index(drop=True)
    pd.testing.assert_frame_equal(first_cycle, task.to_frame(), check_dtype=False)
    assert "seen in the data" in repr(seen) and seen.good_decks == ("C", "D")


def test_an_own_task_of_twelve_decks_can_be_played_and_fitted(tmp_path):
    lines = [f"{chr(65 + deck)} = [100, {-20 * deck}]" for deck in range(12)]
    (tmp_path / "many.toml").write_text("\n".join(["n_trials = 50", "[decks]", *lines]))
    trials = bdl.simulate("orl", tmp_path / "many.toml", n_participants=2, seed=0)
    assert (trials.decks, trials.scale, trials.tasks) == (12, 100, ("many",))
    assert bdl.get_task(tmp_path / "many.toml").good_decks == tuple("ABCDEF")
    people = bdl.fit(trials, "orl", method="mle").participants
    assert (people["max_loglik"] > 49 * np.log(1 / 12)).all()


@pytest.mark.parametrize(
    ("decks", "message"),
    [
        ("A = [1]\nC = [2]", "Deck B is missing"),
        ("A = [1]\nB = []", "Deck B, net: the cycle is empty"),
        ('A = {gain = 1, loss = [0, "two"]}\nB = [1]', "Deck A, loss, card 2: 'two'"),
        ("A = [1]", "2 to 12 decks"),
        ("A = [1, one]", "line 2"),
    ],
)
def test_a_bad_task_file_names_the_place(tmp_path, decks, message):
    (tmp_path / "bad.toml").write_text(f"[decks]\n{decks}")
    with pytest.raises(bdl.InputError, match=f"bad.toml.*{message}"):
        bdl.get_task(tmp_path / "bad.toml")


def reversing(every, shared, people=20):
    """Simulated people on two decks whose chances swap: on the same trials for all, or on each one's own."""

    def play(player, rng):
        offset = 0 if shared else rng.integers(2 * every, size=player.size)
        for trial in range(player.n_trials):
            good = (trial + offset) // every % 2
            won = rng.random(player.size) < np.where(player.choose("choice") == good, 0.8, 0.2)
            player.finish(gain=won, loss=~won, net=2.0 * won - 1)

    task = bdl.get_task({"A": [1], "B": [-1]}).paradigm.task(play, n_trials=120)
    return bdl.simulate(
        "banditNarm_delta", task, parameters={"A": 0.5, "tau": 3}, n_participants=people, seed=0
    )


def test_payoffs_that_follow_the_trial_do_not_reject_the_true_model():
    trials = reversing(20, shared=True)
    assert "payoffs follow the trial" in repr(bdl.get_task(trials))
    check = bdl.fit(trials, "banditNarm_delta", method="individual", seed=1, jobs=1).predict(seed=1).table
    simulated = check.query("mode == 'simulated' and series == 'A'")
    assert simulated["observed"].between(simulated["lower"], simulated["upper"]).sum() >= 5
    assert (np.sign(simulated["predicted"] - 0.5) == [1, -1] * 3).all()


def test_a_schedule_of_each_persons_own_is_not_simulated():
    fit = bdl.fit(trials := reversing(20, shared=False), "banditNarm_delta", method="mle", jobs=1)
    with pytest.raises(bdl.InputError, match="follows neither the draw nor the trial"):
        bdl.get_task(trials)
    check, result = fit.predict(runs=20), bdl.generalize(fit, trials)
    assert set(check.table["mode"]) == {"one step ahead"} and "cannot be inferred" in check.warnings[0]
    assert result.simulation["msd"].isna().all() and result.table["g2"].notna().all()


def test_payoffs_by_pure_chance_are_called_that():
    trials = bdl.simulate("banditNarm_delta", "two_arms", seed=0)
    assert "payoffs follow the choice alone" in repr(bdl.get_task(trials))
    again = bdl.simulate("banditNarm_delta", trials, n_participants=300, seed=1).to_frame()
    seen, found = (
        frame.groupby("choice")["gain"].agg(["mean", "sem"]) for frame in (trials.to_frame(), again)
    )
    assert (abs(found["mean"] - seen["mean"]) < 4 * found["sem"]).all()


@pytest.mark.filterwarnings("ignore:The second half of the run repeats")
def test_cards_that_restart_in_each_block_are_dealt_so():
    first = bdl.simulate(
        "wsls", bdl.get_task("igt", shuffle=False, n_trials=80), n_participants=8, seed=0
    ).to_frame()
    second = first.assign(trial=first["trial"] + 80)
    seen = bdl.get_task(bdl.read(pd.concat([first.assign(block=1), second.assign(block=2)]), scale=1))
    assert "restarting with each block" in repr(seen)
    again = bdl.simulate("wsls", seen, parameters={"stay": 0.25, "shift": 0.75}, seed=0).to_frame()
    cards = again.assign(draw=again.groupby(["participant", "block", "deck"]).cumcount()).query("draw < 10")
    assert cards.groupby(["deck", "draw"])["loss"].nunique().max() == 1


@pytest.mark.filterwarnings(
    "ignore:Some runs are identical", "ignore:One deck was chosen", "ignore:Over 20% of the"
)
def test_the_real_files_get_the_schedule_that_they_have(real):
    reversals = bdl.read(real / "files/field/s8_reversals.csv", decks=2)
    assert "payoffs follow the trial" in repr(bdl.get_task(reversals))
    for name in ("ahn2014/IGTdata_heroin.txt", "steingroever2015"):
        assert "payoffs follow the draw" in repr(bdl.get_task(bdl.read(real / "data" / name)))
    own_arms = bdl.read(
        real / "data/two_armed_bandit/trials.csv", paradigm="bandit", columns={"afresh": "block"}
    )
    assert "each person's own" in repr(bdl.get_task(own_arms))


@pytest.mark.parametrize(
    ("model", "source", "target"), [("pvl_delta", "igt", "two_arms"), ("banditNarm_delta", "two_arms", "igt")]
)
def test_models_generalize_between_gambling_and_bandits(model, source, target):
    values = (
        {"alpha": 0.5, "lambda": 1.5, "A": 0.3, "c": 1.0} if model == "pvl_delta" else {"A": 0.3, "tau": 2}
    )
    first, second = (
        bdl.simulate(model, task, parameters=values, n_participants=4, seed=0) for task in (source, target)
    )
    fit = bdl.fit(first, model, method="mle", jobs=1)
    scored = len(second) / 4 - (target == "igt")
    expected = 2 * (fit.model.loglik(second, fit.parameters) + scored * np.log(second.decks))
    np.testing.assert_allclose(bdl.generalize(fit, second).table["g2"], expected)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_cards_and_tasks_read_as_powershell_writes_them(tmp_path, encoding):
    (tmp_path / "card.toml").write_text('name = "größe"\r\n[rules]\r\nhabit = "WSLS"\r\n', encoding)
    (tmp_path / "task.toml").write_text("[decks]\r\nA = [1]\r\nB = [-1]\r\n", encoding)
    assert bdl.get_model(tmp_path / "card.toml").name == "größe"
    assert bdl.get_task(tmp_path / "task.toml").good_decks == ("A",)


RELEASED_FILES = {
    "gambling": 'name = "mine"\nn_trials = 30\n'
    "[decks.A]\ngain = [1.0, 1.0]\nloss = [0.0, 3.0]\n[decks.B]\ngain = [0.5]",
    "bandit": 'paradigm = "bandit"\noptions = 3\nn_trials = 30\n[[cards]]\nchoice = ["1", "2", "3"]\n'
    "gain = [1, 0, 2]\nloss = [0, 1, 0]",
    "own": 'paradigm = "own"\nn_trials = 30\n[columns]\nchoice = ["choice", "a", "b"]\nnet = ["outcome"]\n'
    '[[cards]]\nchoice = ["a", "b", "b"]\nnet = [1, 0, -1]',
}


@pytest.mark.parametrize("name", RELEASED_FILES)
def test_released_task_files_open_and_are_saved_in_the_one_format(tmp_path, name):
    (tmp_path / "old.toml").write_text(RELEASED_FILES[name])
    old = bdl.get_task(tmp_path / "old.toml")
    old.save(tmp_path / "new.toml")
    assert {"paradigm", "cards"} <= tomllib.loads((tmp_path / "new.toml").read_text()).keys()
    new = bdl.get_task(tmp_path / "new.toml")
    assert (type(new), new.paradigm) == (type(old), old.paradigm)
    played = (bdl.simulate("banditNarm_delta", task, n_participants=3, seed=1) for task in (old, new))
    pd.testing.assert_frame_equal(*(trials.to_frame() for trials in played))
