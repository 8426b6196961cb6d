"""Its columns."""

from bayes_dl.modelling.paradigm import Column, Paradigm, numbered

PARADIGM = Paradigm(
    "card_sorting",
    {
        "colour": Column("shown", numbered(4)),
        "form": Column("shown", numbered(4)),
        "number": Column("shown", numbered(4)),
        "choice": Column("choice", numbered(4)),
        "correct": Column("outcome", ("wrong", "right")),
    },
)
