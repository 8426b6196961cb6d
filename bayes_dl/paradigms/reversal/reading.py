"""How files of reversal learning are written."""

from collections.abc import Iterator, Sequence

from bayes_dl.data.reading.conventions import CHOICE_NAMES, Part
from bayes_dl.data.trials import Trials
from bayes_dl.paradigms.payoff_reading import AMOUNT_NAMES, GainsAndLosses


class Reading(GainsAndLosses):
    names = {"choice": f"{CHOICE_NAMES} option action", **AMOUNT_NAMES}

    def complete(self, parts: Sequence[Part]) -> None:
        super().complete(parts)
        for part in parts:
            if "block" in part.roles and "afresh" not in part.roles:
                part.sheet.notes.append("Learning carries on across blocks, except in the _multipleB models.")

    def doubts(self, trials: Trials) -> Iterator[str]:
        yield from super().doubts(trials)
        if not (self.payoff(trials._frame) < 0).any():
            yield (
                "No outcome is negative. The reversal models learn from its sign, so if the worse outcome "
                "was a punishment, write it as -1."
            )
