"""An agent: one whole trial of a model, in time order."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Protocol

from bayes_dl.modelling.parameter import Parameter

# A PyTensor expression, or a plain number.
type Expression = Any
type Values = Mapping[str, Expression]


class Trial(Protocol):
    """One trial, as an agent lives through it. The same lines score real trials and simulate new ones.

    Attributes:
        t: How many trials came before this one since learning started. Missed trials are not counted.
    """

    t: Expression

    def choose(
        self,
        column: str,
        *,
        logits: Expression = None,
        probabilities: Expression = None,
        lapse: Expression = 0.0,
    ) -> Expression:
        """Make the choice in this column, and return the option chosen, counted from 0.

        Give each option's logit (the probabilities are their softmax) or each option's probability. With
        the chance `lapse`, the choice is made at random instead.
        """

    def observe(self, column: str) -> Expression:
        """Return what this column holds: a number, or a label's position counted from 0."""


@cache
def number_of_options() -> Expression:
    import pytensor.tensor as pt  # slow to import, and not needed until a model is traced

    return pt.scalar("n_options", dtype="int64")


class Agent:
    """A model of whole trials. Subclass it, declare `parameters`, and write `start` and `step`.

    Write PyTensor expressions on numbers and small arrays. The library owns the loops over trials and
    participants, and runs these methods only to record their equations. So all that an agent remembers must
    be in its state, and all its randomness in its choices.

    Attributes:
        title: What sentences call the model, if not by its class name.
        parameters: Each `Parameter` by name.
    """

    title: str = ""
    parameters: Mapping[str, Parameter] = {}

    @property
    def n_options(self) -> Expression:
        """How many options a trial's first choice has, as in `pt.zeros(self.n_options)`."""
        return number_of_options()

    def start(self, p: Values) -> Values:
        """Return the state before trial 1, by name. Each keeps the shape that it has here."""
        return {}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        """Choose, observe and learn, and return the next state. Any other name goes to the regressors.

        An agent without a state need not return anything.
        """
        raise NotImplementedError("An agent needs a step(self, p, state, trial).")
