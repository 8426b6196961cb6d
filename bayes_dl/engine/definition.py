"""A model as the lower stages know it: a traced program and its parameters."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from bayes_dl.engine.cache import make_pytensor_importable
from bayes_dl.engine.kernel.scorer import FusedScorer
from bayes_dl.engine.kernel.unroll import unroll
from bayes_dl.engine.old_formats import upgraded_model
from bayes_dl.engine.program import Program
from bayes_dl.errors import InputError, unknown
from bayes_dl.modelling.agent import Agent
from bayes_dl.modelling.card import Card, find_part
from bayes_dl.modelling.parameter import Parameter, Priors, is_tie, with_priors
from bayes_dl.modelling.rule import Rule
from bayes_dl.modelling.runs import Layout, Runs
from bayes_dl.paradigms import DEFAULT, agent_modules, rule_modules

# Parameters become variables beside these in PyMC models and saved fits.
RESERVED = (
    "mu",
    "sigma",
    "effect",
    "correlation",
    "choice",
    "partial_correlation",
    "correlated_pair",
    "sigma_effect",
    "sigma_coefficient",
    "chain",
    "draw",
    "participant",
    "parameter",
    "coefficient",
    "task",
    "trial",
    "run",
    "scored",
)


@dataclass(frozen=True)
class Definition:
    """A model, ready to be scored, simulated, sent to a worker or saved.

    Attributes:
        name: What tables call it.
        roles: Each role ("learning") with its rule's name ("DEL"). Models that share one form a family. An
            agent has none.
        declared: Every parameter, whether it is estimated or fixed.
        traced: The program in which the fixed parameters are still parameters.
        citation: Where the model was published.
        titles: What sentences call each rule, or the agent.
        paradigm: The one that the model was written for, if that is known.
    """

    name: str
    roles: Mapping[str, str]
    declared: Mapping[str, Parameter]
    traced: Program
    citation: str = ""
    titles: Mapping[str, str] = field(default_factory=dict)
    paradigm: str = ""

    @property
    def parameters(self) -> dict[str, Parameter]:
        """The parameters that are estimated, in the order of every parameter axis."""
        return {name: self.declared[name] for name in self.program.parameters}

    @cached_property
    def program(self) -> Program:
        """The program that is run, in which the fixed parameters are constants."""
        return self.traced.holding(
            {name: p.fixed for name, p in self.declared.items() if p.fixed is not None}
        )

    def check_runs_on(self, layout: Layout) -> None:
        """Raise an InputError if the model does not fit a paradigm's columns."""
        try:
            unroll(self.program, layout, False)
        except InputError as error:
            message = f"{self.name} cannot run on these trials. {error}"
            if self.paradigm not in ("", layout.paradigm):
                message += f" It was written for the paradigm {self.paradigm}."
            raise InputError(message) from None

    def scorer(self, runs: Runs) -> FusedScorer:
        self.check_runs_on(runs.layout)
        return FusedScorer.of(self.program, runs)

    def _tying(self, ties: Mapping[str, str]) -> "Definition":
        for name, other in ties.items():
            if name not in self.declared:
                raise unknown("parameter", name, self.declared)
            _check_name(other, f"The tie of {name!r}")
            is_new_for_one = other not in self.declared and list(ties.values()).count(other) < 2
            if other in ties or is_new_for_one:
                raise InputError(
                    f"Parameter {name!r}: text ties it to another, but {other!r} is no free parameter. "
                    "To merge several under a new name, tie them all to it."
                )
        declared = dict(self.declared)
        for new in set(ties.values()) - set(declared):
            merged = [parameter for name, parameter in self.declared.items() if ties.get(name) == new]
            declared[new] = replace(merged[0], meaning=" and ".join(p.meaning for p in merged))
        traced = self.traced.tying(ties)
        return replace(self, traced=traced, declared={name: declared[name] for name in traced.parameters})

    def with_priors(self, priors: Priors) -> "Definition":
        """Apply a preset, or changes by parameter. One whose value is another's name is tied to it."""
        changed = self
        if isinstance(priors, Mapping):
            ties = {name: str(value) for name, value in priors.items() if is_tie(value)}
            priors = {name: value for name, value in priors.items() if name not in ties}
            if ties:
                changed = self._tying(ties)
        changed = replace(changed, declared=with_priors(changed.declared, priors))
        if not changed.parameters:
            raise InputError(f"{self.name} has no free parameter. Leave at least one to estimate.")
        return changed

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "roles": dict(self.roles),
            "declared": {name: asdict(parameter) for name, parameter in self.declared.items()},
            "traced": self.traced.to_json(),
            "citation": self.citation,
            "titles": dict(self.titles),
            "paradigm": self.paradigm,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Definition":
        stored = upgraded_model(stored)  # BRIDGE
        declared = {name: Parameter(**entries) for name, entries in stored["declared"].items()}
        return cls(**{**stored, "declared": declared, "traced": Program.from_json(stored["traced"])})


def _check_name(name: Any, owner: str) -> None:
    if name in RESERVED or not str(name).isidentifier():
        raise InputError(
            f"{owner} cannot call a parameter {name!r}. Use letters, digits and _, and none of the names "
            f"that results have already: {', '.join(RESERVED)}."
        )


def _declared_by(parts: Iterable[Agent | Rule]) -> dict[str, Parameter]:
    declared: dict[str, Parameter] = {}
    for part in parts:
        owner = type(part).__name__
        parameters = part.parameters
        is_valid = isinstance(parameters, Mapping) and all(
            isinstance(p, Parameter) for p in parameters.values()
        )
        if not is_valid:
            raise InputError(f'{owner}.parameters must be like {{"A": Parameter("learning rate", (0, 1))}}.')
        for name in parameters:
            _check_name(name, owner)
            if name in declared:
                raise InputError(
                    f"{owner} declares the parameter {name!r}, as an earlier rule does. Rename it."
                )
        declared |= parameters
    return declared


def from_rules(rules: Mapping[str, Any], folder: Path = Path()) -> Definition:
    """Trace the rules, given by role, into a model."""
    make_pytensor_importable()
    from bayes_dl.engine.tracing.rules import trace_rules  # imports PyTensor, which workers can skip

    found = {role: find_part(rule, Rule, folder, rule_modules) for role, rule in rules.items()}
    declared = _declared_by(found.values())
    roles = {role: type(rule).__name__ for role, rule in found.items()}
    titles = {role: rule.title or roles[role] for role, rule in found.items()}
    program = trace_rules(list(found.values()), list(declared))
    return Definition("-".join(roles.values()), roles, declared, program, titles=titles, paradigm=DEFAULT)


def from_agent(source: Any, folder: Path = Path()) -> Definition:
    """Trace an agent into a model. It is given as itself, by a built-in's name, or as "file.py:Name"."""
    make_pytensor_importable()
    from bayes_dl.engine.tracing.agents import trace_agent  # imports PyTensor, which workers can skip

    agent = find_part(source, Agent, folder, agent_modules)
    declared = _declared_by([agent])
    name = type(agent).__name__
    program = trace_agent(agent, list(declared))
    return Definition(name, {}, declared, program, titles={"agent": agent.title or name})


def from_card(card: Card) -> Definition:
    """Trace what a card names, and apply its settings. Files that it names are looked for beside it."""
    folder = card.path.parent
    try:
        model = from_agent(card.agent, folder) if card.agent else from_rules(card.rules, folder)
        model = replace(
            model,
            name=card.name,
            traced=replace(model.traced, afresh_each_block=bool(card.afresh)),
            citation=card.citation,
            paradigm=card.paradigm or model.paradigm,
        )
        return model.with_priors(card.parameters)
    except InputError as error:
        raise InputError(f"{card.path.name}: {error}") from error.__cause__
