"""The classical tests that Ahn et al. (2008) report on behaviour. Rows are participants.

They are written out because importing `scipy.stats` would add a tenth to the time of a small study.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayes_dl.arrays import Array


class Significance(NamedTuple):
    """Degrees of freedom are uncorrected; where there is an epsilon, p uses them multiplied by it."""

    statistic: float = np.nan
    df1: float = np.nan
    df2: float = np.nan
    epsilon: float = np.nan
    p: float = np.nan


def complete_cases(values: pd.DataFrame) -> pd.DataFrame:
    """Keep what an ANOVA can take: the columns that most people have, and the people who have them all."""
    return values.loc[:, values.notna().mean() > 0.5].dropna()


def t_test(differences: Array) -> Significance:
    """Test the mean against zero, two-sided."""
    if len(differences) < 2 or np.ptp(differences) < 1e-12:
        return Significance()
    df = len(differences) - 1
    t = differences.mean() / differences.std(ddof=1) * np.sqrt(len(differences))
    return Significance(t, df, p=2 * special.stdtr(df, -abs(t)))


def sign_test(differences: Array) -> float:
    """Return the two-sided p for a median of zero, which a few huge values cannot sway. Ties are dropped."""
    above = int((differences > 0).sum())
    below = int((differences < 0).sum())
    return min(1.0, 2 * special.bdtr(min(above, below), above + below, 0.5)) if above + below else np.nan


def between_groups(values: Array, groups: Array) -> Significance:
    """Test the effect of a grouping of the rows on their means: the main effect in a mixed ANOVA."""
    parts = [values[groups == level].mean(axis=1) for level in np.unique(groups)]
    if not 1 < len(parts) < len(values) or max(map(np.ptp, parts)) < 1e-12:
        return Significance()
    df1 = len(parts) - 1
    df2 = len(values) - len(parts)
    between = sum(len(part) * (part.mean() - values.mean()) ** 2 for part in parts)
    within = sum(len(part) * part.var() for part in parts)
    f = between / df1 / (within / df2)
    return Significance(f, df1, df2, p=special.fdtrc(df1, df2, f))


def _f_test(effect: Array, df_effect: int, residuals: Array, df_residual: int) -> Significance:
    """Make an F test with the Greenhouse-Geisser correction, from the covariance of the residuals."""
    within = residuals.shape[1] - 1
    scatter = residuals.T @ residuals
    if min(within, df_effect, df_residual) < 1 or np.trace(scatter) < 1e-20:
        return Significance()
    df1 = df_effect * within
    df2 = df_residual * within
    f = np.square(effect).sum() / df1 / (np.trace(scatter) / df2)
    epsilon = np.trace(scatter) ** 2 / (within * np.square(scatter).sum())
    return Significance(f, df1, df2, epsilon, special.fdtrc(df1 * epsilon, df2 * epsilon, f))


def repeated_measures(values: Array) -> Significance:
    """Test the effect of the columns, by a repeated-measures ANOVA."""
    if len(values) < 2:
        return Significance()
    centred = values - values.mean(axis=1, keepdims=True)
    effect = np.broadcast_to(centred.mean(axis=0), values.shape)
    return _f_test(effect, 1, centred - effect, len(values) - 1)


def mixed_interaction(values: Array, groups: Array) -> Significance:
    """Test the interaction of the columns with a grouping of the rows."""
    levels, group = np.unique(groups, return_inverse=True)
    centred = values - values.mean(axis=1, keepdims=True)
    means = np.array([centred[group == level].mean(axis=0) for level in range(len(levels))])[group]
    return _f_test(means - centred.mean(axis=0), len(levels) - 1, centred - means, len(values) - len(levels))
