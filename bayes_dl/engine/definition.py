"""A model as the lower stages know it: a traced program and its parameters."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from bayes_dl.data.runs import Layout, Runs
from bayes_dl.engine.cache import make_pytensor_importable
from bayes_dl.engine.kernel.scorer import FusedScorer
from bayes_dl.engine.kernel.unroll import unroll
from bayes_dl.engine.per_option import PerOption, whole_trial
from bayes_dl.engine.program import Program
from bayes_dl.errors import InputError, unknown
from bayes_dl.modelling.agent import Agent
from bayes_dl.modelling.card import Card, find_part
from bayes_dl.modelling.parameter import Parameter, Priors, with_priors
from bayes_dl.modelling.rule import Rule
from bayes_dl.paradigms import DEFAULT, all_parts

# Parameters become variables beside these in PyMC models and saved fits.
RESERVED = (
    *("mu", "sigma", "effect", "correlation", "choice"),
    *("partial_correlation", "correlated_pair", "sigma_effect", "sigma_coefficient"),
    *("chain", "draw", "participant", "parameter", "coefficient", "task", "trial", "run", "scored"),
)


@dataclass(frozen=True)
class Definition:
    """`roles` maps each role ("learning") to its rule's name ("DEL"); models that share one form a family.

    An agent has no roles. `paradigm` is the one that the model was written for, if that is known.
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
        return self.traced.holding({n: p.fixed for n, p in self.declared.items() if p.fixed is not None})

    def check_runs_on(self, layout: Layout) -> None:
        try:
            unroll(self.program, layout, False)
        except InputError as error:
            written = (
                f" It was written for the paradigm {self.paradigm}."
                if self.paradigm not in ("", layout.paradigm)
                else ""
            )
            raise InputError(f"{self.name} cannot run on these trials. {error}{written}") from None

    def scorer(self, runs: Runs) -> FusedScorer:
        self.check_runs_on(runs.layout)
        return FusedScorer.of(self.program, runs)

    def _tying(self, ties: Mapping[str, str]) -> "Definition":
        for name, other in ties.items():
            if name not in self.declared:
                raise unknown("parameter", name, self.declared)
            _check_name(other, f"The tie of {name!r}")
            if other in ties or (other not in self.declared and list(ties.values()).count(other) < 2):
                raise InputError(
                    f"Parameter {name!r}: text ties it to another, but {other!r} is no free parameter. "
                    "To merge several under a new name, tie them all to it."
                )
        traced, declared = self.traced.tying(ties), dict(self.declared)
        for new in set(ties.values()) - set(declared):
            merged = [parameter for name, parameter in self.declared.items() if ties.get(name) == new]
            declared[new] = replace(merged[0], meaning=" and ".join(p.meaning for p in merged))
        return replace(self, traced=traced, declared={name: declared[name] for name in traced.parameters})

    def with_priors(self, priors: Priors) -> "Definition":
        """In a mapping, a parameter whose value is another's name is tied to it."""
        changed, entries = self, dict[str, Any](priors if isinstance(priors, Mapping) else {})
        if ties := {name: other for name, other in entries.items() if isinstance(other, str)}:
            changed, priors = self._tying(ties), {n: v for n, v in entries.items() if n not in ties}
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
        declared = {name: Parameter(**entries) for name, entries in stored["declared"].items()}
        if stored["traced"]["version"] > 1:
            return cls(**{**stored, "declared": declared, "traced": Program.from_json(stored["traced"])})
        # Format 1 knew only rules for one paradigm, and kept hBayesDM's settings outside the model.
        for name, settings in _presets_of_rules(stored["roles"].values()).items():
            if name in declared and declared[name].range == settings[0]:
                declared[name] = replace(declared[name], hbayesdm=settings[1])
        traced = whole_trial(PerOption.from_json(stored["traced"]))
        return cls(**{**stored, "declared": declared, "traced": traced, "paradigm": DEFAULT})


def _presets_of_rules(names: Collection[str]) -> dict[str, Any]:
    """By parameter of the built-in rules of these names: its range, and its settings in the preset."""
    make_pytensor_importable()
    rules = [
        getattr(module, name) for module in all_parts("rules") for name in names if name in module.__all__
    ]
    return {name: (p.range, p.hbayesdm) for rule in rules for name, p in rule.parameters.items()}


def _check_name(name: Any, owner: str) -> None:
    if name in RESERVED or not str(name).isidentifier():
        raise InputError(
            f"{owner} cannot call a parameter {name!r}. Use letters, digits and _, and none of the names "
            f"that results have already: {', '.join(RESERVED)}."
        )


def _declared_by(parts: Iterable[Agent | Rule]) -> dict[str, Parameter]:
    declared: dict[str, Parameter] = {}
    for part in parts:
        owner, parameters = type(part).__name__, part.parameters
        if not isinstance(parameters, Mapping) or not all(
            isinstance(p, Parameter) for p in parameters.values()
        ):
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

    found = {role: find_part(rule, Rule, folder, lambda: all_parts("rules")) for role, rule in rules.items()}
    declared, roles = (
        _declared_by(found.values()),
        {role: type(rule).__name__ for role, rule in found.items()},
    )
    titles = {role: rule.title or roles[role] for role, rule in found.items()}
    program = trace_rules(list(found.values()), list(declared))
    return Definition("-".join(roles.values()), roles, declared, program, titles=titles, paradigm=DEFAULT)


def from_agent(source: Any, folder: Path = Path()) -> Definition:
    make_pytensor_importable()
    from bayes_dl.engine.tracing.agents import trace_agent  # imports PyTensor, which workers can skip

    agent = find_part(source, Agent, folder, lambda: all_parts("agents"))
    declared, name = _declared_by([agent]), type(agent).__name__
    return Definition(
        name, {}, declared, trace_agent(agent, list(declared)), titles={"agent": agent.title or name}
    )


def from_card(card: Card) -> Definition:
    try:
        folder = card.path.parent
        model = from_agent(card.agent, folder) if card.agent else from_rules(card.rules, folder)
        traced = replace(model.traced, afresh_each_block=bool(card.afresh))
        about = {"name": card.name, "citation": card.citation, "paradigm": card.paradigm or model.paradigm}
        return replace(model, traced=traced, **about).with_priors(card.parameters)  # type: ignore[arg-type]
    except InputError as error:
        raise InputError(f"{card.path.name}: {error}") from error.__cause__
