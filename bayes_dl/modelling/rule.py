"""What a rule may see and must return. The built-in rules use nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bayes_dl.modelling.parameter import Parameter

# A scalar PyTensor expression, or a plain number.
type Expression = Any
type Values = Mapping[str, Expression]


@dataclass(frozen=True)
class Trial:
    """One trial, as one deck sees it. Amounts are in model units, where a typical card pays about 1.

    Attributes:
        t: Trials of feedback so far, this one included. Missed trials are not counted.
        deck: This deck's index, from 0.
        n_decks: The number of decks.
        chosen: Whether this deck was chosen.
        gain: The gain on the card that was drawn, from whichever deck.
        loss: Its loss, as a magnitude.
        net: Its gain minus its loss.

    The last four exist only in `update`: a choice cannot depend on its own outcome.
    """

    t: Expression
    deck: Expression
    n_decks: Expression
    chosen: Expression
    gain: Expression
    loss: Expression
    net: Expression


class Rule:
    """A part of a model. Subclass it, declare `parameters`, and override the methods that it needs.

    A model's rules run in order, and each sees in `state` what the ones before it returned. Write
    PyTensor expressions on scalars: the library owns the loops over decks, trials and participants.
    """

    # What sentences call the rule, if not by its class name.
    title: str = ""
    parameters: Mapping[str, Parameter] = {}

    def start(self, p: Values) -> Values:
        """The deck's state before trial 1, by name."""
        return {}

    def update(self, p: Values, state: Values, trial: Trial) -> Values:
        """The state after this trial. Names that `start` did not give are exported, as `utility` is."""
        return {}

    def logit(self, p: Values, state: Values, trial: Trial) -> Expression:
        """The deck's unnormalised log-probability of being chosen next.

        `state["logit"]` is what the earlier rules made of it. None leaves it as it is.
        """
        return None

    def respond(self, p: Values, probability: Expression, trial: Trial) -> Expression:
        """Replace the deck's softmax probability, for a lapse rate say. The result is renormalised."""
        return None
