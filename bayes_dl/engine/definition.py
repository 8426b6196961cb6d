"""A model as the lower stages know it: a traced program and its parameters."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from bayes_dl.engine.cache import make_pytensor_importable
from bayes_dl.engine.program import Program
from bayes_dl.errors import InputError
from bayes_dl.modelling.card import Card, find_rule
from bayes_dl.modelling.parameter import Parameter, Priors, with_priors

# Parameters become variables beside these in PyMC models and saved fits.
RESERVED = (
    "mu",
    "sigma",
    "effect",
    "correlation",
    "eta",
    "z",
    "choice",
    "participant",
    "parameter",
    "task",
    "trial",
    "run",
    "scored",
    "coefficient",
    "chain",
    "draw",
)


@dataclass(frozen=True)
class Definition:
    """`roles` maps each role ("learning") to its rule's name ("DEL"); models that share one form a family."""

    name: str
    roles: Mapping[str, str]
    declared: Mapping[str, Parameter]
    traced: Program
    citation: str = ""
    titles: Mapping[str, str] = field(default_factory=dict)

    @property
    def parameters(self) -> dict[str, Parameter]:
        """The parameters that are estimated, in the order of every parameter axis."""
        return {name: self.declared[name] for name in self.program.parameters}

    @cached_property
    def program(self) -> Program:
        return self.traced.holding({n: p.fixed for n, p in self.declared.items() if p.fixed is not None})

    def with_priors(self, priors: Priors) -> "Definition":
        changed = replace(self, declared=with_priors(self.declared, priors))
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
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Definition":
        declared = {name: Parameter(**entries) for name, entries in stored["declared"].items()}
        return cls(**{**stored, "declared": declared, "traced": Program.from_json(stored["traced"])})


def define(
    name: str, rules: Mapping[str, Any], priors: Priors = None, citation: str = "", folder: Path = Path()
) -> Definition:
    """Trace the rules, given by role, into a model."""
    make_pytensor_importable()
    from bayes_dl.engine.tracing import trace  # imports PyTensor, which workers and loaded fits can skip

    found = {role: find_rule(rule, folder) for role, rule in rules.items()}
    declared: dict[str, Parameter] = {}
    for rule in found.values():
        owner = type(rule).__name__
        if not isinstance(rule.parameters, Mapping) or not all(
            isinstance(parameter, Parameter) for parameter in rule.parameters.values()
        ):
            raise InputError(f'{owner}.parameters must be like {{"A": Parameter("learning rate", (0, 1))}}.')
        if clash := [label for label in rule.parameters if label in declared]:
            raise InputError(
                f"{owner} declares the parameter {clash[0]!r}, as an earlier rule does. Rename it."
            )
        for label in rule.parameters:
            if label in RESERVED or not str(label).isidentifier():
                raise InputError(
                    f"{owner} cannot call a parameter {label!r}. Use letters, digits and _, "
                    f"and none of: {', '.join(RESERVED)}."
                )
        declared |= rule.parameters
    roles = {role: type(rule).__name__ for role, rule in found.items()}
    program = trace(list(found.values()), list(declared))
    titles = {role: rule.title or roles[role] for role, rule in found.items()}
    return Definition(name, roles, declared, program, citation, titles).with_priors(priors)


def from_card(card: Card) -> Definition:
    try:
        return define(card.name, card.rules, card.parameters, card.citation, card.path.parent)
    except InputError as error:
        raise InputError(f"{card.path.name}: {error}") from error.__cause__
