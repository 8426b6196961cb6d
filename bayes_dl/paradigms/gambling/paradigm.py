"""A deck, then its card's gain and loss. As in Ahn et al. (2008), trial 1 is not scored."""

from string import ascii_uppercase

from bayes_dl.data.trials import Trials
from bayes_dl.errors import listing
from bayes_dl.modelling.paradigm import Column
from bayes_dl.paradigms.payoffs import PAYOFF, Payoffs


def deck_names(decks: int) -> tuple[str, ...]:
    return tuple(ascii_uppercase[:decks])


class Gambling(Payoffs):
    _scores_first_trial = False
    option_word = "deck"
    _table_names = {"level": "block", "series": "deck"}

    def _option_labels(self, options: int) -> tuple[str, ...]:
        return deck_names(options)


PARADIGM = Gambling("gambling", {"deck": Column("choice", deck_names(4)), "gain": PAYOFF, "loss": PAYOFF})


def model_warnings(columns_used: set[str], trials: Trials) -> list[str]:
    if not ({"gain", "loss"} & columns_used and (tasks := sorted(trials._net_only & set(trials.tasks)))):
        return []
    return [
        f"This model uses gains and losses apart, but {listing(tasks)} has only net payoffs. "
        "That is right for the SGT; for the IGT, whose cards carry both, it changes the model."
    ]
