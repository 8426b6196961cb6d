"""Cross-validation of the network: each person is predicted by networks that never saw them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.trials import Trials
from bayes_dl.evaluation.headroom.inputs import network_inputs
from bayes_dl.inference.progress import Report
from bayes_dl.inference.record import Problem
from bayes_dl.inference.seeds import stream
from bayes_dl.stats.importance import log_mean_exp

FOLDS = 5
# Each fold is predicted by the mean probability of so many networks, which differ in whom they keep apart.
NETWORKS = 2
# One part in so many of a fold's training people is kept apart, to say when training should stop.
PARTS = 8
# With fewer people than this, a part would have under two.
FEWEST_PEOPLE = 20


class CrossValidation:
    """The network's log scores for the participants of some rival problems, trained when first asked for."""

    def __init__(self, problems: Sequence[Problem], seed: int, report: Report) -> None:
        self._sequences, self._cells = network_inputs(problems)
        self._participants = list(problems[0].trials.participants)
        self._seed = seed
        self._report = report
        self._rank = _shuffled_ranks(problems[0].trials, self._sequences.taken, seed)

    @property
    def has_enough_people(self) -> bool:
        return len(np.unique(self._rank)) >= FEWEST_PEOPLE

    def split(self, fold: int, member: int, *, halved: bool = False) -> tuple[Array, Array, Array]:
        """Return the positions of those whom one network learns from, stops by, and predicts."""
        in_order = np.argsort(self._rank, kind="stable")
        rank = self._rank[in_order]
        is_predicted = rank % FOLDS == fold
        others = in_order[~is_predicted]
        _, place = np.unique(rank[~is_predicted], return_inverse=True)
        is_kept_apart = place % PARTS == member
        taught = others[~is_kept_apart]
        if halved:
            taught = taught[: len(taught) // 2]
        return taught, others[is_kept_apart], in_order[is_predicted]

    def _log_probabilities(self, members: int, stage: str, *, halved: bool = False) -> Array:
        """Return ln p as (participant, trial, choice, member)."""
        from bayes_dl.evaluation.headroom.network import Network  # needs the extra

        network = Network(self._sequences, self._cells)
        found = np.zeros((*self._sequences.counted.shape, len(self._cells.choice), members))
        for done, (fold, member) in enumerate(np.ndindex(FOLDS, members)):
            self._report(stage, done / (FOLDS * members))
            taught, kept_apart, predicted = self.split(fold, member, halved=halved)
            weights = network.train(taught, kept_apart, stream(self._seed, "headroom", fold, member))
            found[predicted, ..., member] = network.predict(weights, predicted)
        return found

    @cached_property
    def _of_members(self) -> Array:
        return self._log_probabilities(NETWORKS, "training the network")

    @cached_property
    def elpd(self) -> pd.Series:
        """Each participant's log score."""
        return pd.Series(log_mean_exp(self._of_members).sum(axis=(1, 2)), self._participants)

    @cached_property
    def gain_from_doubling(self) -> pd.Series:
        """What each participant's score gains when one network learns from all its people, and not half."""
        halved = self._log_probabilities(1, "training on half of the people", halved=True)
        return pd.Series((self._of_members - halved).mean(axis=-1).sum(axis=(1, 2)), self._participants)


def _shuffled_ranks(trials: Trials, taken: Array, seed: int) -> Array:
    """Number the participants at random, whatever their order in the file. Copies of one share a number."""
    copied = {
        name for issue in trials.issues if issue.code == "identical_runs" for name in issue.participants
    }
    choices = dict(zip(trials.participants, taken, strict=True))
    identity = {name: choices[name].tobytes() if name in copied else name for name in sorted(choices)}
    distinct = list(dict.fromkeys(identity.values()))
    ranks = dict(zip(distinct, stream(seed, "headroom", "folds").permutation(len(distinct)), strict=True))
    return np.array([ranks[identity[name]] for name in trials.participants])
