"""A user's options for a fit: checked once, and then turned into a problem for each model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any, Self

import numpy as np

from bayes_dl.data import terms
from bayes_dl.data.formula import TASK, Formula, columns_in, keeping
from bayes_dl.data.terms import Reference, Varies, where_it_varies
from bayes_dl.data.times import sounds_like_time
from bayes_dl.data.trials import Trials, runs_of, untimed_choices
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.interface import check_engine
from bayes_dl.engine.probe import probe
from bayes_dl.errors import InputError, Issue, Severity, is_whole, listing, unknown
from bayes_dl.inference.mixture.record import MixtureProblem
from bayes_dl.inference.record import JOINTS, METHODS, POPULATIONS, Problem, Settings
from bayes_dl.inference.seeds import resolve_seed
from bayes_dl.modelling.column import TIME
from bayes_dl.modelling.paradigm import ModelUse
from bayes_dl.modelling.parameter import Priors

# The first of each is the default.
SAMPLERS = {"mle": (), "individual": ("smc", "nuts"), "hierarchical": ("marginal", "nuts")}
FEWEST_DRAWS = 10
MOST_VISITS = 4
# Parameters times tasks. The correlations grow as its square.
MOST_CORRELATED = 12


def check_method(method: str) -> str:
    """Return the method's name in lower case, or refuse one that is unknown."""
    if str(method).lower() not in METHODS:
        raise unknown("method", method, METHODS)
    return method.lower()


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """The options of `bayes_dl.fit` that decide the result, with the meanings given there.

    Building one checks all that can be checked without a model or trials. It also draws a seed if none was
    given, and sets `joint` where the formula asks for a joint model.

    Attributes:
        within_runs_only: Leave out the formula's terms between people, which only the hierarchical method
            can estimate, and do not refuse them. It is for a study that also uses that method.
    """

    method: str = "hierarchical"
    seed: int | None = None
    priors: Priors = None
    formula: Formula = None
    reference: Reference = None
    joint: str | None = None
    population: str = POPULATIONS[0]
    spread: Formula = None
    engine: str = "fused"
    sampler: str | None = None
    draws: int | None = None
    tune: int | None = None
    within_runs_only: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "method", check_method(self.method))
        object.__setattr__(self, "engine", check_engine(self.engine))
        object.__setattr__(self, "seed", resolve_seed(self.seed))
        object.__setattr__(self, "draws", _checked_length("draws", self.draws))
        object.__setattr__(self, "tune", _checked_length("tune", self.tune))
        self._check_sampler()
        if self.population not in POPULATIONS:
            raise unknown("population", self.population, POPULATIONS)
        object.__setattr__(self, "joint", _resolved_joint(self.joint, TASK in columns_in(self.formula)))
        if self._needs_hierarchy and self.method != "hierarchical":
            raise InputError(
                'A joint model, a spread or a choice of population needs method="hierarchical", '
                f"not {self.method!r}."
            )

    @classmethod
    def for_methods(
        cls, methods: str | Iterable[str], *, sampler: str | None = None, **options: Any
    ) -> dict[str, Self]:
        """Build the options of each of several methods, which share one seed. The quickest comes first.

        Terms between people and the population go to the hierarchical method, terms within runs to all, and
        the sampler to those that have it.
        """
        wanted = {check_method(method) for method in ([methods] if isinstance(methods, str) else methods)}
        ordered = [method for method in METHODS if method in wanted]
        if not ordered:
            raise unknown("method", "", METHODS)
        samplers = dict.fromkeys(name for method in ordered for name in SAMPLERS[method])
        if sampler is not None and sampler not in samplers:
            raise unknown(f"sampler for {listing(ordered)},", sampler, samplers)
        full = cls(method="hierarchical", **options)
        if full._needs_hierarchy and "hierarchical" not in ordered:
            raise InputError(
                "A joint model, a spread or a choice of population needs the hierarchical method."
            )
        plain = replace(
            full.for_single_task(),
            population=POPULATIONS[0],
            spread=None,
            within_runs_only="hierarchical" in ordered,
        )
        return {
            method: replace(
                full if method == "hierarchical" else plain,
                method=method,
                sampler=sampler if sampler in SAMPLERS[method] else None,
            )
            for method in ordered
        }

    def for_model(self, definition: Definition) -> Self:
        """Keep, of the options that are given by parameter, those for the parameters that this model has."""
        priors = self.priors
        if isinstance(priors, Mapping):
            priors = {name: prior for name, prior in priors.items() if self.can_name(name, definition)}
        formula = _formula_for(self.formula, definition)
        spread = _formula_for(self.spread, definition)
        return replace(self, priors=priors, formula=formula, spread=spread)

    def can_name(self, name: str, definition: Definition) -> bool:
        """Whether `name` is a parameter of the model, or could be a slope that the formula gives it."""
        formula = _formula_for(self.formula, definition)
        with_formula = definition.parameters if isinstance(formula, str) else formula or {}
        return name in definition.declared or any(name.startswith(f"{own}_by_") for own in with_formula)

    def for_single_task(self) -> Self:
        """The options for one task of a joint analysis alone, without the terms that compare tasks."""
        return replace(
            self, joint=None, formula=keeping(self.formula, set(columns_in(self.formula)) - {TASK})
        )

    def problem(self, definition: Definition, trials: Trials) -> Problem:
        """Check everything that can be checked before the long work starts.

        A reference applies where the formula has its factor. `check_reference` refuses one that never does.
        """
        if not isinstance(trials, Trials):
            raise InputError(f"Expected trials from bayes_dl.read(...), not a {type(trials).__name__}.")
        columns = [*columns_in(self.formula), *columns_in(self.spread)]
        varies = {name: where_it_varies(trials, name) for name in columns}
        formula = self._usable_formula(varies)
        joint = self.joint
        if self.method == "hierarchical":
            joint = _resolved_joint(joint, Varies.BETWEEN_VISITS in varies.values())
        _check_tasks(joint, trials)
        definition, built = definition.with_formula(trials, self.priors, formula, self.spread, self.reference)
        assert self.seed is not None
        settings = Settings(
            method=self.method,
            seed=self.seed,
            engine=self.engine,
            sampler=self.sampler or self._default_sampler,
            priors=self._priors_label,
            design=built.design,
            joint=joint,
            draws=self.draws,
            tune=self.tune,
            population=self.population,
        )
        problem = Problem(definition, trials, settings)
        _check_correlations(problem)
        _check_can_be_scored(problem)
        for issue in model_issues(definition, trials):
            if issue.severity == Severity.ERROR:
                raise InputError(issue.text)
        return problem

    def problems(self, definitions: Mapping[str, Definition], trials: Trials) -> dict[str, Problem]:
        """Build the problem of each model, by its label."""
        problems = {label: self.problem(definition, trials) for label, definition in definitions.items()}
        check_reference(problems.values(), self.reference)
        return problems

    def mixture_problem(
        self, definitions: Mapping[str, Definition], guess: bool, trials: Trials
    ) -> MixtureProblem:
        """Build a mixture of these models. It takes the seed, the priors, the population and `draws`."""
        alone = FitOptions(seed=self.seed, priors=self.priors, population=self.population)
        components = {
            label: alone.for_model(definition).problem(definition, trials)
            for label, definition in definitions.items()
        }
        return MixtureProblem(components, guess, self.draws)

    @property
    def _needs_hierarchy(self) -> bool:
        return self.population != POPULATIONS[0] or self.joint is not None or self.spread is not None

    @property
    def _default_sampler(self) -> str | None:
        if self.method == "hierarchical" and self.engine == "scan":
            # On the scan graph, the hierarchical model is sampled as PyMC users would sample it.
            return "nuts"
        return next(iter(SAMPLERS[self.method]), None)

    @property
    def _priors_label(self) -> str:
        if self.priors is None:
            return "default"
        return self.priors.lower() if isinstance(self.priors, str) else "custom"

    def _check_sampler(self) -> None:
        if self.sampler is not None and self.sampler not in SAMPLERS[self.method]:
            raise unknown(f"sampler for {self.method},", self.sampler, SAMPLERS[self.method])
        if (self.sampler or self._default_sampler) == "nuts" and find_spec("nutpie") is None:
            raise InputError(
                "NUTS needs nutpie, which is not installed: it has no wheels for Windows on ARM or Python "
                "3.15. Leave out the sampler and engine options, since the default samplers do not need it."
            )

    def _usable_formula(self, varies: Mapping[str, Varies]) -> Formula:
        """The methods that fit people one by one can estimate only terms that vary within a run."""
        within = [name for name in varies if varies[name] is Varies.WITHIN_RUNS]
        between = [name for name in varies if name not in within]
        if self.method == "hierarchical":
            return self.formula
        if between and not self.within_runs_only:
            raise InputError(
                f"{listing(map(repr, between))} does not vary within a run, so a formula with it needs "
                f'method="hierarchical", not {self.method!r}.'
            )
        return keeping(self.formula, within) if within else None


def _check_tasks(joint: str | None, trials: Trials) -> None:
    if joint is None:
        runs_of(trials)  # It refuses trials of several tasks.
    elif not 2 <= len(trials.tasks) <= MOST_VISITS:
        raise InputError(
            "A joint model, or a formula with session, needs two tasks or visits, "
            f"or up to {MOST_VISITS}, but the trials hold: {listing(trials.tasks)}."
        )


def _check_correlations(problem: Problem) -> None:
    settings = problem.settings
    copies = len(problem.trials.tasks) if settings.joint == "correlated" else 1
    rows = len(problem.definition.parameters) * copies
    if settings.population == "correlated" and not 2 <= rows <= MOST_CORRELATED:
        raise InputError(
            f"A correlated population takes 2 to {MOST_CORRELATED} parameters, counting each once for each "
            f"task of a joint fit, but {problem.definition.name} has {rows}."
        )


def _checked_length(name: str, value: int | None) -> int | None:
    if value is None:
        return None
    if not is_whole(value) or value < FEWEST_DRAWS:
        raise InputError(f"{name} must be a whole number from {FEWEST_DRAWS} up, not {value!r}.")
    return int(value)


def _resolved_joint(joint: str | None, compares_visits: bool) -> str | None:
    """A term that differs between a person's visits asks for a joint model by itself."""
    if joint is not None and joint not in JOINTS:
        raise unknown("joint model", joint, JOINTS)
    if not compares_visits:
        return joint
    if joint == "shared":
        raise InputError('With joint="shared" nothing differs between sessions, so they can have no effect.')
    return "correlated"


def _formula_for(formula: Formula, definition: Definition) -> Formula:
    if isinstance(formula, Mapping):
        return {name: text for name, text in formula.items() if name in definition.parameters} or None
    return formula


def check_reference(problems: Iterable[Problem], reference: Reference) -> None:
    """Refuse a reference whose covariate is a factor in none of these problems."""
    terms.check_reference(reference, [problem.terms for problem in problems])


def _check_can_be_scored(problem: Problem) -> None:
    settings = problem.settings
    tasks_scored = np.sum([runs.scorable for runs in problem.runs.values()], axis=0)
    if not (tasks_scored >= min(2, len(problem.runs))).any():
        who = "did more than one of them" if settings.joint else "has a choice that is scored"
        raise InputError(f"Nobody in {listing(problem.trials.tasks)} {who}. Check the participant column.")
    for runs in problem.runs.values():
        impossible = probe(problem.definition, runs)
        if impossible and settings.method == "hierarchical":
            raise InputError(
                f"Whatever its parameters, {problem.definition.name} gives probability 0 to the choice of "
                f"{listing(impossible)}. Use a model that allows for it, or leave them out (--exclude)."
            )


def model_issues(definition: Definition, trials: Trials) -> tuple[Issue, ...]:
    """Find where a model runs on these trials, but not as it was meant to."""
    found = []
    if definition.program.afresh_each_block and not {"block", "afresh"} & set(trials._frame):
        text = (
            "This model starts afresh in each block, but the trials have no blocks. If the file has, name "
            "their column with columns= (--columns block=NAME)."
        )
        found.append(Issue("no_blocks", Severity.SERIOUS, text))
    layout = definition.layout(trials.paradigm)
    if len(layout.choices) > 1 and TIME in layout.times and TIME not in trials.paradigm.columns:
        # Where the file has times for each choice, the user has had to name one of them.
        was_named = sum(map(sounds_like_time, trials.trial_columns)) > 1
        text = (
            f"The response times are taken as those of {layout.times[TIME]!r}, the trial's last choice. "
            "They must not be another choice's, or the whole trial's."
        )
        found.append(Issue("last_choice_timed", Severity.NOTE if was_named else Severity.SERIOUS, text))
    columns = frozenset(name for kind, name in definition.program.drivers if kind == "column")
    found += untimed_choices(trials, definition.scored)
    found += trials.paradigm.check_model(ModelUse(definition.name, columns, definition.parameters), trials)
    return tuple(found)
