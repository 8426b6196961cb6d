"""How files of probabilistic selection are written."""

from collections.abc import Iterator

from bayes_dl.data.reading.conventions import CHOICE_NAMES, Conventions
from bayes_dl.data.trials import Trials
from bayes_dl.paradigms.payoff_reading import OUTCOME_NAMES, falls_with


class Reading(Conventions):
    names = {"pair": "type pairtype stimpair", "choice": CHOICE_NAMES, "reward": OUTCOME_NAMES}
    codes = {"pair": ("12", "34", "56"), "choice": ("1 true", "0 false")}
    usual_amount = 1
    telltale_values = ({"12", "34", "56"}, {"ab", "cd", "ef"})

    def doubts(self, trials: Trials) -> Iterator[str]:
        played = trials._frame.dropna(subset="choice")
        if falls_with(played["choice"] == "first", played["reward"]):
            yield "The second symbols pay more often than the first. Check the coding of the choice."
