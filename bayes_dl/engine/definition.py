"""A model as the lower stages know it: a traced program and its parameters."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bayes_dl.data.conditions import Conditions
from bayes_dl.data.design import Design
from bayes_dl.data.formula import Formula, columns_in, keeping
from bayes_dl.data.terms import Reference, Terms, Varies, build_terms, table_of, where_it_varies
from bayes_dl.data.trials import Trials, runs_of
from bayes_dl.engine.cache import make_pytensor_importable
from bayes_dl.engine.kernel.scorer import FusedScorer
from bayes_dl.engine.kernel.unroll import unroll
from bayes_dl.engine.program import Program
from bayes_dl.engine.scoring import with_own_scoring
from bayes_dl.engine.timed import find_process, with_times
from bayes_dl.engine.varying import acting_on_trials, slope_parameter, with_coded_columns, with_slopes
from bayes_dl.errors import InputError, unknown
from bayes_dl.modelling.agent import Agent
from bayes_dl.modelling.card import Card, find_part
from bayes_dl.modelling.citations import Work, find_works
from bayes_dl.modelling.paradigm import Paradigm
from bayes_dl.modelling.parameter import Parameter, Priors, is_tie, with_priors
from bayes_dl.modelling.response import Choice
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
    "response",
    "response_column",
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
        declared: Every parameter, whether it is estimated or fixed. The slopes of `conditions` come last.
        traced: The program as its author wrote it: no parameter is fixed, and none varies within a run.
        citation: A source in the card's own words.
        titles: What sentences call each rule, or the agent.
        paradigm: The one that the model was written for, if that is known.
        conditions: The terms by which parameters vary within a run.
        references: The works to cite for it.
    """

    name: str
    roles: Mapping[str, str]
    declared: Mapping[str, Parameter]
    traced: Program
    citation: str = ""
    titles: Mapping[str, str] = field(default_factory=dict)
    paradigm: str = ""
    conditions: Conditions = field(default_factory=Conditions)
    references: tuple[Work, ...] = ()

    @property
    def parameters(self) -> dict[str, Parameter]:
        """The parameters that are estimated, in the order of every parameter axis."""
        return {name: self.declared[name] for name in self.program.parameters}

    @cached_property
    def unfixed(self) -> Program:
        """The program that has every declared parameter, slopes included."""
        return with_slopes(self.traced, self.conditions, self.declared) if self.conditions else self.traced

    @cached_property
    def program(self) -> Program:
        """The program that is run, in which the fixed parameters are constants."""
        return self.unfixed.holding(
            {name: p.fixed for name, p in self.declared.items() if p.fixed is not None}
        )

    @property
    def scored(self) -> tuple[str, ...] | None:
        """The columns that it scores, by its own names for them. None stands for the choices alone."""
        if all(isinstance(response, Choice) for response in self.traced.responses):
            return None
        return tuple(column for response in self.traced.responses for column in response.columns)

    def layout(self, paradigm: Paradigm) -> Layout:
        """Return a paradigm's columns as this model sees them, or an InputError if it does not fit them."""
        layout = Layout.of(paradigm, self.scored)
        self.check_runs_on(layout)
        return layout

    def runs(self, trials: Trials, task: str | None = None) -> Runs:
        """Return one task's trials as this model needs them. Without `task`, they must hold only one."""
        runs = with_own_scoring(self.traced, runs_of(trials, task, self.scored))
        if not self.conditions:
            return runs
        # These are not always the played rows: a model of times also scores the omissions.
        table = table_of(trials, self.conditions.columns, rows=np.unique(runs.row[runs.played]))
        return with_coded_columns(runs, self.conditions, table)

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

    def with_response(self, response: str) -> "Definition":
        """Return the model that also explains its choice's time, by a "diffusion" or a "race"."""
        process = find_process(response)
        try:
            traced, added = with_times(self.traced, process, self.declared)
        except InputError as error:
            raise InputError(f"{self.name} cannot take response={response!r}. {error}") from None
        slopes = {slope.name: self.declared[slope.name] for slope in self.conditions.slopes}
        return replace(
            self,
            name=f"{self.name}+{response}",
            declared={**self.without_conditions().declared, **added, **slopes},
            traced=traced,
            titles={**self.titles, "response": process.title},
        )

    def without_conditions(self) -> "Definition":
        """Return the same model with no parameter that varies within a run."""
        declared = {name: self.declared[name] for name in self.traced.parameters}
        return replace(self, declared=declared, conditions=Conditions())

    def with_conditions(self, conditions: Conditions) -> "Definition":
        """Return the model with these within-run terms in place of any that it has."""
        plain = self.without_conditions()
        for name in conditions.design.terms:
            if name not in acting_on_trials(self.traced):
                raise InputError(
                    f"In {self.name}, {name!r} only sets the state before the first trial, so it cannot vary "
                    "within a run. Take it out of the formula."
                )
        declared = dict(plain.declared)
        for slope in conditions.slopes:
            if slope.name in declared:
                raise InputError(
                    f"The slope of {slope.parameter!r} by {slope.label} would be called {slope.name!r}, as "
                    f"another parameter of {self.name} is. Rename the column."
                )
            # A slope that the model has already keeps the priors that it was given.
            is_known = slope in self.conditions.slopes
            parent = declared[slope.parameter]
            declared[slope.name] = self.declared[slope.name] if is_known else slope_parameter(slope, parent)
        return replace(plain, declared=declared, conditions=conditions)

    def with_formula(
        self,
        trials: Trials,
        priors: Priors = None,
        formula: Formula = None,
        spread: Formula = None,
        reference: Reference = None,
    ) -> tuple["Definition", Terms]:
        """Apply priors and formulas, which are checked against the trials.

        A formula with a column that varies within runs replaces the model's own within-run terms. Any other
        leaves them, and takes their slopes for parameters like the rest.
        """
        columns = columns_in(formula)
        within = [name for name in columns if where_it_varies(trials, name) is Varies.WITHIN_RUNS]
        if not within:
            model = self.with_priors(priors)
            terms = build_terms(trials, list(model.parameters), formula, spread, reference)
            return model, Terms(terms.design, model.conditions)

        # Which slopes there are depends on which parameters are left free, so their priors come second.
        of_slopes: dict[str, Any] = {}
        if isinstance(priors, Mapping):
            of_slopes = {name: value for name, value in priors.items() if name not in self.traced.parameters}
            of_slopes = {name: value for name, value in of_slopes.items() if name not in priors.values()}
            priors = {name: value for name, value in priors.items() if name not in of_slopes}
        plain = self.without_conditions().with_priors(priors)
        if isinstance(formula, str):
            between = str(keeping(formula, set(columns) - set(within)))
            can_vary = acting_on_trials(plain.traced)
            formula = {name: formula if name in can_vary else between for name in plain.parameters}
        terms = build_terms(trials, list(plain.parameters), formula, spread, reference)
        earlier_slopes = {slope.name: self.declared[slope.name] for slope in self.conditions.slopes}
        model = replace(plain, declared={**plain.declared, **earlier_slopes}, conditions=self.conditions)
        return model.with_conditions(terms.conditions).with_priors(of_slopes), terms

    def _tying(self, ties: Mapping[str, str]) -> "Definition":
        for slope in self.conditions.slopes:
            if {slope.name, slope.parameter} & {*ties, *ties.values()}:
                raise InputError(
                    f"{slope.parameter!r} varies within a run, so neither it nor its slopes can be tied. Tie "
                    "the model's own parameters first, and then give the formula."
                )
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
        names = [*traced.parameters, *(slope.name for slope in self.conditions.slopes)]
        return replace(self, traced=traced, declared={name: declared[name] for name in names})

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
            "conditions": asdict(self.conditions.design),
            "references": [asdict(work) for work in self.references],
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Definition":
        declared = {name: Parameter(**entries) for name, entries in stored["declared"].items()}
        return cls(
            name=stored["name"],
            roles=stored["roles"],
            declared=declared,
            traced=Program.from_json(stored["traced"]),
            citation=stored.get("citation", ""),
            titles=stored.get("titles", {}),
            paradigm=stored["paradigm"],
            conditions=Conditions(Design(**stored.get("conditions", {}))),
            references=find_works(stored.get("references", ())),
        )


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
    references = find_works(work for rule in found.values() for work in find_works(rule.references))
    name = "-".join(roles.values())
    return Definition(name, roles, declared, program, titles=titles, paradigm=DEFAULT, references=references)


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
        if card.response:
            model = model.with_response(card.response)
        model = replace(
            model,
            name=card.name,
            traced=replace(model.traced, afresh_each_block=bool(card.afresh)),
            citation=card.citation,
            references=find_works([*card.references, *model.references]),
            paradigm=card.paradigm or model.paradigm,
        )
        return model.with_priors(card.parameters)
    except InputError as error:
        raise InputError(f"{card.path.name}: {error}") from error.__cause__
