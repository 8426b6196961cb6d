"""Response times for any model of choices. Its logits L become drifts, and it learns as it did.

In a diffusion the drift is (L_2 - L_1) / a. With the start midway and no variability of the drift, the upper
boundary is reached with the chance logistic(a drift), so the model keeps its choice probabilities.

In a race, option i has the drift v0 + advantage (L_i - the mean of the other L). The model's own consistency
scales the logits already, so `advantage` is fixed at 1.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from bayes_dl.engine.nodes import NodeList
from bayes_dl.engine.program import Program
from bayes_dl.errors import InputError, unknown
from bayes_dl.modelling import response_times
from bayes_dl.modelling.column import TIME
from bayes_dl.modelling.parameter import Parameter
from bayes_dl.modelling.response import Choice, Response, Softmax
from bayes_dl.modelling.responses.diffusion import Diffusion
from bayes_dl.modelling.responses.races import RacingDiffusions

# An option that a model rules out gets the logit of this probability, since a drift must be finite.
LEAST_PROBABILITY = 1e-30


def _diffusion_arguments(built: NodeList, logits: int, p: Mapping[str, int]) -> tuple[int, ...]:
    do = built.do
    lead = do("sub", do("take", logits, 0.0, 1.0), do("take", logits, 0.0, 0.0))
    return do("div", lead, p["a"]), p["a"], p["w"], p["sv"]


def _race_arguments(built: NodeList, logits: int, p: Mapping[str, int]) -> tuple[int, ...]:
    do = built.do
    n_others = do("sub", do("shape", logits), 1.0)
    mean_of_others = do("div", do("sub", do("sum", logits, 0.0), logits), n_others)
    return do("add", p["v0"], do("mul", p["advantage"], do("sub", logits, mean_of_others))), p["b"]


class Process(NamedTuple):
    """A way to decide by logits over time.

    Attributes:
        title: What sentences call it.
        kind: Its response.
        parameters: Those that it adds, beside the ones for contaminants.
        own_arguments: From the logits and the parameters' nodes to the arguments after the shared timing.
    """

    title: str
    kind: type[Response]
    parameters: Mapping[str, Parameter]
    own_arguments: Callable[[NodeList, int, Mapping[str, int]], tuple[int, ...]]


PROCESSES = {
    "diffusion": Process(
        "a diffusion for response times",
        Diffusion,
        {
            "a": response_times.SEPARATION,
            "tau": response_times.NON_DECISION,
            "w": response_times.START,
            "sv": response_times.DRIFT_SD,
        },
        _diffusion_arguments,
    ),
    "race": Process(
        "racing diffusions for response times",
        RacingDiffusions,
        {
            "b": response_times.THRESHOLD,
            "v0": response_times.BASE_DRIFT,
            "tau": response_times.NON_DECISION,
            "advantage": Parameter("drift per unit of an option's lead", link="log", fixed=1.0),
        },
        _race_arguments,
    ),
}
CONTAMINANT_PARAMETERS = {"contaminants": response_times.CONTAMINANTS, "longest": response_times.LONGEST}


def find_process(name: str) -> Process:
    if not isinstance(name, str) or name not in PROCESSES:
        raise unknown("response", name, PROCESSES)
    return PROCESSES[name]


def with_times(
    program: Program, process: Process, taken: Collection[str]
) -> tuple[Program, dict[str, Parameter]]:
    """Return the program whose choice has a time, and the parameters that it gains.

    Of several choices in a trial, the last is timed. A parameter whose name is `taken` gets "_rt" added.
    """
    choices = [response for response in program.responses if isinstance(response, Choice)]
    if not choices:
        raise InputError("It has no plain choice to which a time could be added.")
    if any(TIME in response.columns for response in program.responses):
        raise InputError("It has a time already.")
    built = NodeList()
    copy = program.rebuilt(built, lambda leaf: built.node(*leaf))
    position = program.responses.index(choices[-1])

    added = {}
    p = {}
    for role, parameter in {**process.parameters, **CONTAMINANT_PARAMETERS}.items():
        name = role
        while name in taken:
            name += "_rt"
        added[name] = parameter
        p[role] = built.node("parameter", name)
    own = process.own_arguments(built, _logits(built, copy.responses[position]), p)
    responses = list(copy.responses)
    responses[position] = process.kind(
        (choices[-1].columns[0], TIME), (p["tau"], p["contaminants"], p["longest"], *own)
    )
    parameters = (*program.parameters, *added)
    return replace(copy, nodes=tuple(built.nodes), parameters=parameters, responses=tuple(responses)), added


def _logits(built: NodeList, choice: Response) -> int:
    """Return logits whose softmax is a choice's probabilities, with any lapse in them."""
    do = built.do
    given, *lapse = choice.arguments
    has_lapse = bool(lapse) and built.nodes[lapse[0]] != ("constant", 0.0)
    if isinstance(choice, Softmax) and not has_lapse:
        return int(given)
    probabilities = do("softmax", given, 0.0) if isinstance(choice, Softmax) else given
    if has_lapse:
        deliberate = do("mul", do("sub", 1.0, lapse[0]), probabilities)
        probabilities = do("add", deliberate, do("div", lapse[0], do("shape", given)))
    return do("log", do("add", probabilities, LEAST_PROBABILITY))
