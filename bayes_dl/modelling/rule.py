"""A rule: the short way to write a model in which the same happens to every option."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bayes_dl.modelling.agent import Expression, Values
from bayes_dl.modelling.parameter import Parameter

# The columns that rules can read, once the choice is made.
OUTCOMES = ("gain", "loss", "net")


@dataclass(frozen=True)
class Trial:
    """One trial, as one option sees it. Amounts are divided by the trials' scale.

    Attributes:
        t: Trials of feedback so far. In `update` that includes this one. Missed trials are not counted.
        deck: This option's index, from 0.
        n_decks: The number of options.
        chosen: Whether this option was chosen.
        probability: The probability that the model gave this option.
        choice: The index of the option that was chosen.
        gain: The gain of that option.
        loss: Its loss, as a magnitude.
        net: Its gain minus its loss.

    The last six exist only in `update`: a choice cannot depend on its own outcome.
    """

    t: Expression
    deck: Expression
    n_decks: Expression
    chosen: Expression
    probability: Expression
    choice: Expression
    gain: Expression
    loss: Expression
    net: Expression


class Rule:
    """A part of a model. Subclass it, declare `parameters`, and override the methods that it needs.

    A model's rules run in order, and each sees in `state` what the ones before it returned. Write
    PyTensor expressions on scalars: the library owns the loops over options, trials and participants.
    A rule sees one option at a time. To compare options, or to read other columns, write an `Agent`.

    Attributes:
        title: What sentences call the rule, if not by its class name.
        role: Its job in a model, such as "learning". A search swaps rules that have the same role. One
            without a role is added beside the others.
        references: The works to cite for it: keys of models/references.toml, or mappings with the fields of
            a `Work`.
        parameters: Each `Parameter` by name.
        after_choice: The states that are kept apart for each previous choice. The rule sees and changes only
            the one that goes with the choice before this trial's. Trial 1 changes none.
        common: The states that all options share. Each becomes the mean of what `update` returns for them.
    """

    title: str = ""
    role: str = ""
    references: Sequence[str | Mapping[str, Any]] = ()
    parameters: Mapping[str, Parameter] = {}
    after_choice: Sequence[str] = ()
    common: Sequence[str] = ()

    def start(self, p: Values) -> Values:
        """Return the option's state before trial 1, by name."""
        return {}

    def update(self, p: Values, state: Values, trial: Trial) -> Values:
        """Return the state after this trial. Names that `start` lacks are exported, as `utility` is."""
        return {}

    def logit(self, p: Values, state: Values, trial: Trial) -> Expression:
        """Return the option's unnormalised log-probability of being chosen, from the state before the choice.

        `state["logit"]` is what the earlier rules made of it. None leaves it as it is.
        """
        return None

    def respond(self, p: Values, probability: Expression, trial: Trial) -> Expression:
        """Replace the option's softmax probability, for a lapse rate say. The result is renormalised."""
        return None
