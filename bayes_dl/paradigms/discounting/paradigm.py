"""Its columns."""

from bayes_dl.modelling.paradigm import Column, Paradigm

PARADIGM = Paradigm(
    "discounting",
    {
        "amount_sooner": Column("shown", amount=True),
        "delay_sooner": Column("shown"),
        "amount_later": Column("shown", amount=True),
        "delay_later": Column("shown"),
        "choice": Column("choice", ("sooner", "later")),
    },
)
