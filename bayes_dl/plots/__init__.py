"""Every figure of the report, as a function from a table to matplotlib axes.

Each takes a table as in the CSV files, and draws on `ax` or on a new figure. A table that holds several
groups, tasks or methods gets a titled panel for each, in the place of the axes that are returned.
"""

from bayes_dl.plots.choices import behaviour, behaviour_groups, curves, decks, prediction
from bayes_dl.plots.colours import deck_colour, model_colour
from bayes_dl.plots.estimates import effects, parameters, recovery
from bayes_dl.plots.groups import group_posteriors, population, robustness
from bayes_dl.plots.membership import membership
from bayes_dl.plots.prospective import assessment, design, power
from bayes_dl.plots.ranking import best_models, comparison, families, generalization, personal

__all__ = [
    "assessment",
    "behaviour",
    "behaviour_groups",
    "best_models",
    "comparison",
    "curves",
    "deck_colour",
    "decks",
    "design",
    "effects",
    "families",
    "generalization",
    "group_posteriors",
    "membership",
    "model_colour",
    "parameters",
    "personal",
    "population",
    "power",
    "prediction",
    "recovery",
    "robustness",
]
