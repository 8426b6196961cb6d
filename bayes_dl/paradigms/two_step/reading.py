"""How files of the two-step task are written."""

from collections.abc import Iterator, Sequence

import numpy as np

from bayes_dl.data.reading.cells import code_of
from bayes_dl.data.reading.conventions import Conventions, Part
from bayes_dl.data.trials import Trials
from bayes_dl.errors import listing
from bayes_dl.modelling.paradigm import numbered
from bayes_dl.paradigms.payoff_reading import OUTCOME_NAMES


class Reading(Conventions):
    names = {
        "choice1": "level1choice stage1choice choicestage1 firstchoice action1 response1",
        "state": "state2 secondstate stage2state finalstate planet",
        "choice2": "level2choice stage2choice choicestage2 secondchoice action2 response2",
        "reward": OUTCOME_NAMES,
    }
    optional = ("state",)
    # Where the first stage is state 1, the second stage has states 2 and 3.
    from_two = ("state",)
    prefixes = "state|option|choice"
    usual_amount = 1
    telltale_names = "(level|stage)[12]choice|choice(stage)?2|transition"
    _four = False

    def labels(self, role: str, parts: Sequence[Part]) -> tuple[str, ...] | None:
        """hBayesDM numbers the second choices 1 to 4 across the two states."""
        if role == "choice2" and role not in self.options:
            codes = {code_of(text) for part in parts for text in set(part.cells(role))}
            self._four = bool((codes - self.missing) & {3, 4})
        return numbered(4) if role == "choice2" and self._four else super().labels(role, parts)

    def complete(self, parts: Sequence[Part]) -> None:
        for part in parts:
            if self._four:
                state, part.values["choice2"] = np.divmod(part.values["choice2"], 2)
                differs = part.played & (part.values.setdefault("state", state) != state)
                part.refuse(differs, "choice2", "is not of this row's state: 1 and 2 are in A, 3 and 4 in B.")
            elif "state" not in part.roles:
                raise self.no_column(part.sheet, "state")

    def doubts(self, trials: Trials) -> Iterator[str]:
        played = trials._frame.dropna(subset="choice1")
        common = ((played["choice1"] == "1") == (played["state"] == "A")).groupby(
            played["participant"], sort=False
        )
        # Counterbalancing can swap the states for only some people.
        swapped = common.mean() < 0.5 - 1 / np.sqrt(common.size())
        if swapped.any() or (len(played) >= 50 and common.sum().sum() < 0.55 * len(played)):
            who = f" for {listing(swapped.index[swapped])}" if swapped.any() else ""
            yield (
                f"First choice 1 does not mostly lead to state A{who}, as the models assume. Check that "
                "choice1 is the option and not its side, and that state is where it led and not whether that "
                "was common. If the states are the other way round for everyone, list them with "
                "options={'state': [...]} (--options state=LABEL,LABEL)."
            )
