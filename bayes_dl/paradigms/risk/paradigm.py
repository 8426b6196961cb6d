"""Its columns."""

from bayes_dl.modelling.paradigm import Column, Paradigm

PARADIGM = Paradigm(
    "risk",
    {
        "gain": Column("shown", amount=True),
        "loss": Column("shown", amount=True),
        "cert": Column("shown", amount=True),
        "gamble": Column("choice", ("sure", "gamble")),
    },
)
