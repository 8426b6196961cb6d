"""How files of bandit tasks are written."""

from collections.abc import Sequence

import numpy as np

from bayes_dl.data.reading.conventions import CHOICE_NAMES, Part
from bayes_dl.data.reading.naming import option
from bayes_dl.errors import InputError, listing
from bayes_dl.modelling.paradigm import MAX_OPTIONS
from bayes_dl.paradigms.payoff_reading import AMOUNT_NAMES, GainsAndLosses


class Reading(GainsAndLosses):
    names = {"choice": f"{CHOICE_NAMES} arm chosenarm bandit machine option action deck", **AMOUNT_NAMES}
    prefixes = "arm|bandit|machine|option|deck"
    count_option = "options"
    blocks_may_restart = True
    _open = False

    def leave_count_open(self) -> None:
        self.paradigm, self._open = self.paradigm._with_options(MAX_OPTIONS), True

    def complete(self, parts: Sequence[Part]) -> None:
        super().complete(parts)
        if not self._open:
            return
        chosen = np.unique(np.concatenate([part.values["choice"][part.played] for part in parts]))
        arms = max(2, int(chosen[-1]) + 1)
        if arms > max(4, 2 * len(chosen)):
            raise InputError(
                f"{parts[0].sheet.name}: {parts[0].name('choice')!r} would be arms "
                f"{listing(chosen.astype(int) + 1)} and no others. If those are keys or codes, list them in "
                f"order with options=[...] (--options LABEL,LABEL,...), and give {option('missing', 'CODE')} "
                "for a missed trial."
            )
        self.paradigm = self.paradigm._with_options(arms)
        for part in parts:
            part.sheet.notes.append(
                f"There are taken to be {arms} arms, from the highest one chosen. If there were more, give "
                f"{option('options', 'N')}."
            )
