"""Its columns."""

from bayes_dl.modelling.paradigm import Column, Paradigm

PARADIGM = Paradigm(
    "selection",
    {
        "pair": Column("shown", ("AB", "CD", "EF")),
        "choice": Column("choice", ("first", "second")),
        "reward": Column("outcome", amount=True),
    },
)
