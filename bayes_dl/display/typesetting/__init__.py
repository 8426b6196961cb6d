"""A model's equations, typeset from the program that is fitted, so that the two cannot differ.

`elements` turns the program's arrays into single numbers with subscripts, which `terms` simplifies. `lines`
cuts them into equations, `symbols` gives each quantity a letter, and `writing` sets them.
"""

from bayes_dl.display.typesetting.writing import equations_of

__all__ = ["equations_of"]
