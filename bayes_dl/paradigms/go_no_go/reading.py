"""How files of go/no-go learning are written."""

from collections.abc import Iterator

from bayes_dl.data.reading.conventions import CHOICE_NAMES, NO, YES, Conventions
from bayes_dl.data.trials import Trials
from bayes_dl.paradigms.payoff_reading import OUTCOME_NAMES, falls_with


class Reading(Conventions):
    names = {
        "cue": "stimulus stim",
        "press": f"{CHOICE_NAMES} keypressed pressed go action",
        "outcome": OUTCOME_NAMES,
    }
    codes = {"press": (f"{NO} nogo no_go", YES)}
    prefixes = "cue"
    usual_amount = 1
    telltale_names = "cue"
    telltale_values = ({"go", "nogo"},)

    def doubts(self, trials: Trials) -> Iterator[str]:
        played = trials._frame.dropna(subset="press")
        to_win, outcome = played["cue"].isin(["1", "2"]), played["outcome"]
        right = (played["press"] == "go") == played["cue"].isin(["1", "3"])
        backwards = any(falls_with(right[rows.index], rows) for _, rows in outcome.groupby(played["cue"]))
        if backwards or (outcome[to_win] < 0).any() or (outcome[~to_win] > 0).any():
            yield (
                "The outcomes do not fit cues 1 to 4 being go to win, no-go to win, go to avoid loss and "
                "no-go to avoid loss. Check the coding of the presses, and list the file's cues in that "
                "order with options={'cue': [...]} (--options cue=LABEL,...)."
            )
