"""How files of reversal learning are written."""

from collections.abc import Iterator

from bayes_dl.data.reading.conventions import CHOICE_NAMES
from bayes_dl.data.trials import Trials
from bayes_dl.paradigms.payoff_reading import (
    AMOUNT_NAMES,
    GainsAndLosses,
)


class Reading(GainsAndLosses):
    names = {"choice": f"{CHOICE_NAMES} option action", **AMOUNT_NAMES}
    blocks_may_restart = True

    def doubts(self, trials: Trials) -> Iterator[str]:
        if not (self.payoff(trials._frame) < 0).any():
            yield (
                "No outcome is negative. The reversal models learn from its sign, so if the worse outcome "
                "was a punishment, write it as -1."
            )
