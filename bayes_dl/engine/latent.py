"""The likelihood as a function of latent values, for one task or for two at once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import special

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.interface import Scorer, bind
from bayes_dl.modelling.parameter import Parameter
from bayes_dl.stats.mixture import Mixture


def natural(parameters: Sequence[Parameter], eta: Array) -> Array:
    """Apply the links along the first axis, which holds the parameters once or once per task."""
    theta = np.empty(eta.shape)
    for row in range(len(eta)):
        theta[row] = parameters[row % len(parameters)].natural(eta[row], special.ndtr, special.expit)
    return theta


def individual_prior(definition: Definition) -> Mixture:
    means, sds = np.array([parameter.mu for parameter in definition.parameters.values()]).T
    return Mixture.independent(means, sds)


class LatentLikelihood:
    """`tasks` holds the same participants' runs on each task. `eta` is (latent, ..., participant).

    With as many latent rows as parameters the tasks share them; otherwise each task has its own block.
    """

    def __init__(self, definition: Definition, tasks: Sequence[Runs], engine: str = "fused") -> None:
        self.definition, self.tasks, self.engine = definition, tasks, engine
        self.parameters = list(definition.parameters.values())

    @cached_property
    def _scorers(self) -> list[Scorer]:
        return [bind(self.definition.program, runs, self.engine) for runs in self.tasks]

    def person(self, position: int) -> "LatentLikelihood":
        return LatentLikelihood(self.definition, [runs.take([position]) for runs in self.tasks], self.engine)

    def _rows(self, task: int, eta: Array) -> slice:
        first = task * len(self.parameters) % len(eta)
        return slice(first, first + len(self.parameters))

    def loglik(self, eta: Array) -> Array:
        theta = natural(self.parameters, eta)
        total = np.sum(
            [scorer.loglik(theta[self._rows(i, eta)]) for i, scorer in enumerate(self._scorers)], 0
        )
        if np.isnan(total).any():
            where = theta.reshape(len(theta), -1)[:, np.isnan(total).argmax()]
            values = ", ".join(
                f"{n} = {v:.6g}" for n, v in zip(self.definition.parameters, where, strict=False)
            )
            raise FloatingPointError(f"the likelihood is NaN at {values}")
        return np.asarray(total)

    def gradient(self, eta: Array) -> tuple[Array, Array]:
        """The links are differenced, not differentiated: this gradient only steers proposals."""
        step = 1e-6
        theta = natural(self.parameters, eta)
        total, slopes = np.zeros(eta.shape[1:]), np.zeros(eta.shape)
        for task, scorer in enumerate(self._scorers):
            value, slope = scorer.gradient(theta[self._rows(task, eta)])
            total += value
            slopes[self._rows(task, eta)] += slope
        slopes[~np.isfinite(slopes)] = 0
        return total, slopes * (natural(self.parameters, eta + step) - theta) / step
