"""What a population is built from: its blocks of unknowns, and the design matrices of its formulas."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.design import TASK, Design, Term
from bayes_dl.modelling.prior import Prior


class Transform(NamedTuple):
    """From entries of phi to values and back, and ln |d value / d phi| given the value.

    `slope` takes a value and the slope of its log density, to the slope of the log density of phi.
    """

    to_value: Callable[[Array], Array]
    to_phi: Callable[[Array], Array]
    log_jacobian: Callable[[Array], Array]
    slope: Callable[[Array, Array], Array]


LOG = Transform(np.exp, np.log, np.log, lambda x, slope: slope * x + 1)
FISHER_Z = Transform(
    np.tanh, np.arctanh, lambda x: np.log1p(-x * x), lambda x, slope: slope * (1 - x * x) - 2 * x
)


class Block(NamedTuple):
    """One variable of the PyMC model, with a prior for each of its entries in row-major order."""

    name: str
    dims: tuple[str, ...]
    priors: list[Prior]
    transform: Transform | None = None


class Effect(NamedTuple):
    parameter: str
    term: tuple[str, ...]
    entries: slice


def partial_correlation_prior(shape: float, later_rows: int) -> Prior:
    """Of a row's partial correlations with so many later rows, for the matrix to be LKJ(shape).

    Lewandowski, Kurowicka & Joe (2009), section 2.4.
    """
    beta = shape + (later_rows - 1) / 2
    if beta == 1:
        return Prior.of("Uniform", lower=-1, upper=1)
    return Prior(Prior.of("Beta", alpha=beta, beta=beta).text, shift=-1, stretch=2)


def design_matrix(
    names: Sequence[str],
    copies: int,
    design: Design,
    terms: Mapping[str, Sequence[Term]],
    covariates: pd.DataFrame,
) -> tuple[Array, list[Effect]]:
    """(latent, coefficient, participant), with the intercepts first, and each term's coefficients."""
    task_of_row, parameter_of_row = np.divmod(np.arange(len(names) * copies), len(names))
    design = design.with_tasks([str(task) for task in range(copies)])
    by_task = [covariates.assign(**{TASK: task}) for task in design.levels[TASK]]
    patterns = [np.outer(parameter_of_row == j, np.ones(len(covariates))) for j in range(len(names))]
    effects = []
    for j, name in enumerate(names):
        for term in terms.get(name, ()):
            columns = np.array([design.columns(term, rows) for rows in by_task])[task_of_row]
            added = np.moveaxis(columns, -1, 0) * (parameter_of_row == j)[:, None]
            effects.append(Effect(name, tuple(term), slice(len(patterns), len(patterns) + len(added))))
            patterns += list(added)
    return np.stack(patterns, axis=1), effects
