"""Examples small enough to draw, for a course on model selection.

They are scored by the same AIC, BIC, MDL, WAIC and LOO as the gambling-task models. The names in `__all__`,
and the objects that they return, are public. Modules are internal.
"""

from bayes_dl.teaching.concepts import number_game
from bayes_dl.teaching.counts import Counts
from bayes_dl.teaching.curves import Curve
from bayes_dl.teaching.figures import plot_fits, plot_number_game, plot_reach, plot_search, plot_shrinkage
from bayes_dl.teaching.forgetting import DELAYS, M_A, M_B, WAVE, pitt_myung_table
from bayes_dl.teaching.pooling import pool_rates
from bayes_dl.teaching.regression import estimate_line
from bayes_dl.teaching.scoring import criteria_table, leave_one_out

__all__ = [
    "DELAYS",
    "M_A",
    "M_B",
    "WAVE",
    "Counts",
    "Curve",
    "criteria_table",
    "estimate_line",
    "leave_one_out",
    "number_game",
    "pitt_myung_table",
    "plot_fits",
    "plot_number_game",
    "plot_reach",
    "plot_search",
    "plot_shrinkage",
    "pool_rates",
]
