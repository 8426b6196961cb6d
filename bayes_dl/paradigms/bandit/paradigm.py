"""Its columns."""

from bayes_dl.modelling.paradigm import Column, Paradigm, numbered

PARADIGM = Paradigm(
    "bandit",
    {
        "choice": Column("choice", numbered(2)),
        "gain": Column("outcome", amount=True),
        "loss": Column("outcome", amount=True),
    },
)
