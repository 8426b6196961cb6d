"""The likelihood as a function of latent values, for one task or for two at once."""

from collections.abc import Container, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from bayes_dl.arrays import Array
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.interface import Scorer, bind
from bayes_dl.engine.kernel.links import Links
from bayes_dl.engine.priors import IndependentPriors
from bayes_dl.engine.unknowns import task_rows
from bayes_dl.modelling.parameter import Parameter, inverse_link, prior_of
from bayes_dl.modelling.runs import Runs


def natural(parameters: Sequence[Parameter], eta: Array, overwrite: bool = False) -> Array:
    """Apply the links along the first axis, which holds the parameters once or once per task."""
    theta = eta if overwrite else np.empty(eta.shape)
    for j, parameter in enumerate(parameters):
        rows = slice(j, None, len(parameters))
        theta[rows] = parameter.natural(eta[rows], special.ndtr, special.expit)
    return theta


def latent_of(parameters: Sequence[Parameter], theta: Array) -> Array:
    """Undo `natural`. Where a link has rounded to its bound, it gives the eta where that begins."""
    return np.stack(
        [inverse_link(parameters[row % len(parameters)], values) for row, values in enumerate(theta)]
    )


def individual_prior(definition: Definition) -> IndependentPriors:
    return IndependentPriors([prior_of(parameter, "mu") for parameter in definition.parameters.values()])


def free_name(name: str, taken: Container[str]) -> str:
    """Return the name for a variable of ours in graphs and trees, with _ added if a parameter has it."""
    while name in taken:
        name += "_"
    return name


class LatentLikelihood:
    """The log-likelihood of latent values.

    `tasks` holds the same participants' runs on each task. `eta` is (latent, ..., participant). With as
    many latent rows as parameters the tasks share them; otherwise each task has its own block.
    """

    def __init__(self, definition: Definition, tasks: Sequence[Runs], engine: str = "fused") -> None:
        self.definition = definition
        self.tasks = tasks
        self.engine = engine
        self.parameters = list(definition.parameters.values())

    @cached_property
    def _scorers(self) -> list[Scorer]:
        return [bind(self.definition.program, runs, self.engine) for runs in self.tasks]

    @cached_property
    def _links(self) -> Links:
        return Links(self.parameters)

    def __reduce__(self) -> tuple[Any, ...]:
        """Machine code cannot travel, so another process compiles its own."""
        return LatentLikelihood, (self.definition, self.tasks, self.engine)

    def take(self, people: Sequence[int]) -> "LatentLikelihood":
        return LatentLikelihood(self.definition, [runs.take(people) for runs in self.tasks], self.engine)

    def _rows(self, task: int, eta: Array) -> slice:
        return task_rows(task, len(self.parameters), len(eta))

    def loglik(self, eta: Array, float32: bool = False) -> Array:
        theta = self._links(eta)
        by_task = [
            scorer.loglik(theta[self._rows(i, eta)], float32) for i, scorer in enumerate(self._scorers)
        ]
        total = np.asarray(sum(by_task))
        if np.isnan(total).any():
            point = theta.reshape(len(theta), -1)[:, np.isnan(total).argmax()]
            values = [f"{name} = {x:.6g}" for name, x in zip(self.definition.parameters, point, strict=False)]
            raise FloatingPointError(f"the likelihood is NaN at {', '.join(values)}")
        return total
