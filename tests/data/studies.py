"""Small simulated studies, as tables for the reader's tests to write in one layout or another."""

import numpy as np
import pandas as pd

from bayes_dl.api.reading import describe

EVENTS = ["participant", "trial", "choice", "gain", "loss"]


def bandit(people=("p1", "p2", "p3"), length=40, seed=0):
    """Random choices between two arms, of which the first wins more often."""
    random = np.random.default_rng(seed)
    frame = pd.MultiIndex.from_product([people, range(1, length + 1)], names=["participant", "trial"])
    choice = random.integers(1, 3, len(frame))
    wins = random.random(len(frame)) < np.where(choice == 1, 0.8, 0.2)
    return frame.to_frame(index=False).assign(choice=choice, net=np.where(wins, 1, -1))


def trials_of(source, **options):
    """Read without raising warnings, which tiny tables always give. They are still in `issues`."""
    return describe(source, **options).trials


def read_bandit(source, **options):
    return trials_of(source, paradigm="bandit", **options)


def alarms(trials):
    return {issue.code: issue for issue in trials.issues if issue.severity != "note"}


def assert_is(trials, expected):
    """The trials are those of a tidy table, and nothing is amiss."""
    pd.testing.assert_frame_equal(trials.to_frame()[EVENTS], read_bandit(expected).to_frame()[EVENTS])
    assert not alarms(trials)
