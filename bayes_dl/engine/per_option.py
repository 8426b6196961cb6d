"""Rules say what happens to one option. This turns what they say into the program of a whole trial."""

from collections.abc import Callable
from dataclasses import dataclass

from bayes_dl.engine.nodes import Named, Node, NodeList, evaluator
from bayes_dl.engine.program import Program
from bayes_dl.modelling.response import Categorical, Response, Softmax
from bayes_dl.modelling.rule import OUTCOMES

# The state that holds the last choice, in a model with states that are kept apart for each.
PREVIOUS = "previous_choice"


@dataclass(frozen=True)
class PerOption:
    """One option's step, on single numbers.

    Attributes:
        nodes: Every leaf and operation.
        parameters: The names of the parameters.
        start: Each state before the first trial.
        update: Each state after a trial.
        exports: Further values, for the regressors.
        logit: The option's logit, from the state before the choice.
        respond: What replaces its softmax probability, if anything does.
        after_choice: The states that are kept apart for each previous choice.
        common: The states that are one number for all options.
    """

    nodes: tuple[Node, ...]
    parameters: tuple[str, ...]
    start: Named
    update: Named
    exports: Named
    logit: int
    respond: int | None
    after_choice: tuple[str, ...] = ()
    common: tuple[str, ...] = ()


def whole_trial(rules: PerOption) -> Program:
    """Make each state a vector over the options. The first choice, before any feedback, is uniform.

    A choice is computed on its own trial, from the state that earlier trials left. So a parameter that
    changes from trial to trial acts on the choice of the trial on which it has that value.

    A state of `after_choice` is a table (previous choice, option), of which the rules see one row. A
    `common` one is a single number: the mean of what the rules make of it for each option.
    """
    built = NodeList()
    node = built.node
    zero = built.number(0)
    one = built.number(1)
    options = node("trial", "n_options")
    option = node("range", zero, options, one)
    choice = node("column", "choice")
    earlier_trials = node("trial", "t")
    had_feedback = node("lt", zero, earlier_trials)

    def when_learning(leaf: Node) -> int:
        kind, name = leaf
        if kind == "state" and name in rules.after_choice:
            return node("take", node(*leaf), zero, node("state", PREVIOUS))
        if kind != "trial":
            return node(*leaf)
        if name in ("choice", *OUTCOMES):
            return node("column", name)
        if name == "t":
            return node("add", earlier_trials, one)
        if name == "chosen":
            return node("eq", option, choice)
        if name == "probability":
            return probabilities()
        return option if name == "deck" else options

    def when_choosing(leaf: Node) -> int:
        if leaf == ("trial", "t"):
            return earlier_trials
        if leaf[0] == "probability":
            return node("softmax", choosing(rules.logit), zero)
        if leaf[0] in ("state", "parameter"):
            # A rule's logit need not be defined before any feedback, as (t / 10)^c is not.
            return node("only_where", had_feedback, when_learning(leaf))
        return when_learning(leaf)

    def for_each_option(leaf: Callable[[Node], int]) -> Callable[[int], int]:
        value = evaluator(rules.nodes, leaf, node)
        return lambda index: node("full", value(index), options)

    learning = for_each_option(when_learning)
    choosing = for_each_option(when_choosing)

    def logits() -> int:
        return node("switch", had_feedback, choosing(rules.logit), zero)

    def probabilities() -> int:
        if rules.respond is None:
            return node("softmax", logits(), zero)
        weights = choosing(rules.respond)
        shares = node("div", weights, node("sum", weights, zero))
        return node("switch", had_feedback, shares, node("div", one, options))

    response: Response
    if rules.respond is None:
        response = Softmax(("choice",), (logits(),))
    else:
        response = Categorical(("choice",), (probabilities(),))

    start = {name: learning(index) for name, index in rules.start}
    update = {name: learning(index) for name, index in rules.update}
    for name in rules.common:
        start[name] = node("take", start[name], zero, zero)
        update[name] = node("div", node("take", node("sum", update[name], zero), zero, zero), options)
    for name in rules.after_choice:
        is_in_use = node("mul", had_feedback, node("eq", option, node("state", PREVIOUS)))
        by_row = node("shuffle", is_in_use, node("stack", zero, built.number(-1)))
        start[name] = node("full", start[name], options, options)
        update[name] = node("switch", by_row, update[name], node("state", name))
    if rules.after_choice:
        start[PREVIOUS] = zero
        update[PREVIOUS] = choice
    exports = tuple((name, node("take", learning(index), zero, choice)) for name, index in rules.exports)
    return Program(
        tuple(built.nodes),
        rules.parameters,
        tuple(start.items()),
        (response,),
        tuple(update.items()),
        exports,
    )
