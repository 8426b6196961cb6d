import numpy as np
import pandas as pd
import pytest

import bayes_dl as bdl


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("name", ["igt", "sgt"])
def test_every_ten_cards_net_exactly_two_and_a_half(name, shuffle):
    task = bdl.get_task(name, shuffle=shuffle)
    gain, loss, _ = task._schedules[0].deal(5, task.n_trials, shuffle, np.random.default_rng(0))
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
