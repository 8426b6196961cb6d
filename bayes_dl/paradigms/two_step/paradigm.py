"""Its columns."""

from bayes_dl.modelling.paradigm import Column, Paradigm, numbered

PARADIGM = Paradigm(
    "two_step",
    {
        "choice1": Column("choice", numbered(2)),
        "state": Column("outcome", ("A", "B")),
        "choice2": Column("choice", numbered(2)),
        "reward": Column("outcome", amount=True),
    },
)
