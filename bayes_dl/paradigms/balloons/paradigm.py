"""Its columns."""

from bayes_dl.modelling.paradigm import Column, Paradigm

PARADIGM = Paradigm("balloons", {"pumps": Column("choice"), "explosion": Column("outcome", ("0", "1"))})
