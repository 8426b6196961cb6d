"""Its columns."""

from bayes_dl.modelling.paradigm import Column, Paradigm

PARADIGM = Paradigm(
    "play_or_pass",
    {
        "deck": Column("shown", tuple("ABCD")),
        "play": Column("choice", ("pass", "play")),
        "outcome": Column("outcome", amount=True),
    },
)
