"""Its columns."""

from bayes_dl.modelling.paradigm import Column, Paradigm, numbered

PARADIGM = Paradigm(
    "go_no_go",
    {
        "cue": Column("shown", numbered(4)),
        "press": Column("choice", ("no-go", "go")),
        "outcome": Column("outcome", amount=True),
    },
)
