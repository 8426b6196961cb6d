"""One task's trials as padded arrays, in the units that models work in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayes_dl.arrays import Array

NO_CHOICE = -1


@dataclass(frozen=True, eq=False)
class Runs:
    """One run per participant. Every array is (participant, trial).

    Missed trials are left out, because they change no state and are not counted. Shorter runs end in
    padding: `NO_CHOICE`, with zero payoffs. `row` is each trial's position in `Trials.to_frame()`.
    """

    participants: tuple[str, ...]
    decks: int
    choice: Array
    gain: Array
    loss: Array
    net: Array
    row: Array

    def __len__(self) -> int:
        return len(self.participants)

    @property
    def lengths(self) -> Array:
        return np.asarray((self.choice != NO_CHOICE).sum(axis=1))

    @property
    def scored(self) -> Array:
        """(participant, trial - 1): which of trials 2..n exist. Trial 1 is never scored."""
        return np.asarray(self.choice[:, 1:] != NO_CHOICE)

    def take(self, positions: Sequence[int] | Array) -> "Runs":
        """The runs at these positions, without the padding that only other runs needed."""
        index = np.asarray(positions, dtype=int)
        width = max(2, int((self.choice[index] != NO_CHOICE).sum(axis=1).max(initial=0)))
        return Runs(
            tuple(self.participants[i] for i in index),
            self.decks,
            *(array[index, :width] for array in (self.choice, self.gain, self.loss, self.net, self.row)),
        )

    def of(self, participants: Sequence[str]) -> "Runs":
        """The runs of these people, in this order. Anyone absent gets an empty run."""
        position = {name: i for i, name in enumerate(self.participants)}
        found = np.array([position.get(name, -1) for name in participants])
        taken = replace(self.take(np.maximum(found, 0)), participants=tuple(participants))
        return taken.first(np.where(found < 0, 0, taken.lengths))

    def first(self, lengths: Array) -> "Runs":
        """Each run cut to its first `lengths[i]` trials."""
        kept = np.arange(self.choice.shape[1]) < lengths[:, None]
        return replace(
            self,
            choice=np.where(kept, self.choice, NO_CHOICE),
            gain=self.gain * kept,
            loss=self.loss * kept,
            net=self.net * kept,
            row=np.where(kept, self.row, -1),
        )
