"""Its columns."""

from string import ascii_uppercase

from bayes_dl.modelling.paradigm import Column, Paradigm


class Gambling(Paradigm):
    scores_first_trial = False
    option_word = "deck"

    def _option_labels(self, options: int) -> tuple[str, ...]:
        return tuple(ascii_uppercase[:options])


PARADIGM = Gambling(
    "gambling",
    {
        "deck": Column("choice", tuple("ABCD")),
        "gain": Column("outcome", amount=True),
        "loss": Column("outcome", amount=True),
    },
)
