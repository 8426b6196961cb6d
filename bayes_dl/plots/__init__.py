"""Every figure of the report, as a function from a table to matplotlib axes.

Each takes a table as in the CSV files, and draws on `ax` or on a new figure. A table that holds several
groups, tasks or methods gets a titled panel for each, in the place of the axes that are returned.
"""

from bayes_dl.plots.choices import behaviour, curves, decks, prediction
from bayes_dl.plots.colours import deck_colour, model_colour
from bayes_dl.plots.estimates import effects, parameters, recovery
from bayes_dl.plots.ranking import best_models, comparison, families, generalization

__all__ = [
    "behaviour",
    "best_models",
    "comparison",
    "curves",
    "deck_colour",
    "decks",
    "effects",
    "families",
    "generalization",
    "model_colour",
    "parameters",
    "prediction",
    "recovery",
]
