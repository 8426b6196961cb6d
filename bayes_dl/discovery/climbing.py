"""The search itself: from the best model so far, try every change of one part, until none helps."""

import math
from collections.abc import Hashable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.discovery.library import Library, Recipe, bulk_of, name_of, size_of
from bayes_dl.discovery.screening import CAREFUL, QUICK, Effort, Guess, Screening, ScreeningJob, screen
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.latent import natural
from bayes_dl.errors import InputError, Issue, Severity
from bayes_dl.inference.progress import Report, silent
from bayes_dl.inference.record import FailedFit, FitRecord, Problem
from bayes_dl.inference.workers import Workers
from bayes_dl.modelling.runs import Runs

# Two models can be told apart if their log evidences differ by this, a Bayes factor of 20, and by this many
# standard errors.
STRONG_EVIDENCE = 3.0
STANDARD_ERRORS = 2.0
# A few people with huge gains inflate the standard error, until no lead is clear. So a lead also counts if it
# is clear when nobody counts for more than this.
MOST_PER_PERSON = 5.0
# Another seed finds a slightly different population, which moves the gap between two models by about this.
SCREENING_ERROR = 1.0
# So many of each step's candidates are screened again with care.
SHORTLIST = 3
# Of the candidates over the limit on parameters, so many are tried with another part taken out.
EXCHANGES = 2


class Store(Protocol):
    """Where finished work is kept, so that a search can carry on. What it lacks is None."""

    def screening(self, job: ScreeningJob) -> Screening | None: ...

    def keep_screening(self, job: ScreeningJob, result: Screening) -> None: ...

    def fit(self, problem: Problem) -> FitRecord | None: ...

    def keep_fit(self, record: FitRecord) -> None: ...


@dataclass(frozen=True)
class Bench:
    """Does a search's work on its workers, except for what the store has already."""

    seed: int
    workers: Workers
    store: Store | None = None
    report: Report = silent

    def screen(self, jobs: Sequence[ScreeningJob], stage: str) -> list[Screening | FailedFit]:
        results: dict[int, Screening | FailedFit] = {}
        for position, job in enumerate(jobs):
            kept = self.store.screening(job) if self.store else None
            if kept is not None:
                results[position] = kept
        left = [position for position in range(len(jobs)) if position not in results]
        self.report(stage, 0)
        with closing(self.workers.as_finished(_attempt, [jobs[i] for i in left], len(left))) as finished:
            for index, result in finished:
                results[left[index]] = result
                if self.store and isinstance(result, Screening):
                    self.store.keep_screening(jobs[left[index]], result)
                self.report(stage, len(results) / len(jobs))
        return [results[position] for position in range(len(jobs))]


def _attempt(job: ScreeningJob) -> Screening | FailedFit:
    try:
        return screen(job)
    except (FloatingPointError, np.linalg.LinAlgError) as error:
        return FailedFit.of(error)


class Gain(NamedTuple):
    """How far one model is ahead of another in all, with its standard error over people and seeds."""

    value: float
    se: float

    @classmethod
    def of(cls, value: float, differences: Array) -> "Gain":
        if not differences.any():
            return cls(value, 0.0)  # a model against itself
        over_people = np.std(differences, ddof=1) * math.sqrt(len(differences))
        return cls(value, math.hypot(over_people, SCREENING_ERROR))

    @property
    def is_clear(self) -> bool:
        return self.value > max(STRONG_EVIDENCE, STANDARD_ERRORS * self.se)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model that was screened. `step` is that of the search in which it was first tried."""

    recipe: Recipe
    definition: Definition
    screening: Screening
    effort: Effort
    step: int

    @property
    def log_evidence(self) -> float:
        return self.screening.log_evidence

    def gain_over(self, other: "Candidate") -> Gain:
        return Gain.of(self.log_evidence - other.log_evidence, self.screening.scores - other.screening.scores)

    def clearly_beats(self, other: "Candidate", lead: float) -> bool:
        """Whether this model, whose log evidence is higher by `lead`, can be told from the other."""
        differences = self.screening.scores - other.screening.scores
        capped = differences.clip(-MOST_PER_PERSON, MOST_PER_PERSON)
        capped_lead = min(lead, lead - float((differences - capped).sum()))
        return Gain.of(lead, differences).is_clear or Gain.of(capped_lead, capped).is_clear


def simplest_of_best(log_evidence: dict[Candidate, float]) -> Candidate:
    """Of the models that cannot be told from the best, return the simplest."""
    best = max(log_evidence, key=log_evidence.__getitem__)
    close = [
        each for each, own in log_evidence.items() if not best.clearly_beats(each, log_evidence[best] - own)
    ]
    return min(close, key=lambda candidate: (bulk_of(candidate.recipe), -log_evidence[candidate]))


def by_evidence(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: -candidate.log_evidence)


@dataclass
class Climb:
    """A search on some people's runs.

    Attributes:
        tried: Every model that was screened, with its best screening.
        issues: One for each model that could not be.
        step: How many models have had their neighbours tried.
    """

    library: Library
    runs: Runs
    max_parameters: float
    bench: Bench
    tried: dict[Recipe, Candidate] = field(default_factory=dict)
    issues: list[Issue] = field(default_factory=list)
    step: int = 0
    _failed: set[Recipe] = field(default_factory=set)
    _signatures: dict[Recipe, Hashable] = field(default_factory=dict)

    def run(self) -> Candidate:
        """Return the winner. It has no neighbour that is clearly better, and no part that it can spare."""
        start = self.library.start
        self._screen([start], None, (QUICK, CAREFUL))
        if start not in self.tried:
            raise InputError(f"The search cannot start. {self.issues[0]}")
        explored: set[Recipe] = set()
        pruned: set[Recipe] = set()
        while True:
            leader = simplest_of_best({candidate: candidate.log_evidence for candidate in self.contenders})
            # The best model may have gained a part that leaves an earlier one idle, so it is pruned too.
            unpruned = [each for each in (leader, self.contenders[0]) if each.recipe not in pruned]
            if leader.recipe not in explored:
                explored.add(leader.recipe)
                self._explore(leader)
            elif unpruned:
                pruned.add(unpruned[0].recipe)
                self.try_without_each_part(unpruned[0])
            else:
                return leader

    @property
    def contenders(self) -> list[Candidate]:
        """The models that could win, best first: those within the limit that were screened with care."""
        careful = (candidate for candidate in self.tried.values() if candidate.effort is CAREFUL)
        return by_evidence(candidate for candidate in careful if self._is_allowed(candidate.recipe))

    def _is_allowed(self, recipe: Recipe) -> bool:
        return size_of(recipe) <= self.max_parameters

    def _explore(self, leader: Candidate) -> None:
        self.step += 1
        found = self._quickly(self.library.neighbours(leader.recipe), leader)
        # At the limit, a new part can come in only if another goes.
        too_large = [candidate for candidate in found if not self._is_allowed(candidate.recipe)]
        for candidate in too_large[:EXCHANGES]:
            smaller = filter(self._is_allowed, self.library.neighbours(candidate.recipe))
            found += self._quickly(list(smaller), candidate)

        allowed = by_evidence(each for each in dict.fromkeys(found) if self._is_allowed(each.recipe))
        simpler = [each for each in allowed if bulk_of(each.recipe) < bulk_of(leader.recipe)]
        shortlist = dict.fromkeys([*allowed[:SHORTLIST], *simpler[:1]])
        self._screen([each.recipe for each in shortlist if each.effort is QUICK], None, (CAREFUL,))

    def _quickly(self, recipes: list[Recipe], neighbour: Candidate) -> list[Candidate]:
        """Screen those that are new, and return them all, best first."""
        known = [recipe for recipe in (neighbour.recipe, *recipes) if recipe in self.tried]
        seen = set(map(self._signature, known))
        new = []
        for recipe in recipes:
            if self._signature(recipe) not in seen:
                seen.add(self._signature(recipe))
                new.append(recipe)
        self._screen(new, neighbour, (QUICK,))
        return by_evidence(self.tried[recipe] for recipe in recipes if recipe in self.tried)

    def _signature(self, recipe: Recipe) -> Hashable:
        """Return what is equal for two models that these trials make the same.

        Where every payoff is 1 or -1, a payoff and its sign are one utility, and noise must not pick between
        them.
        """
        if recipe not in self._signatures:
            definition = self.library.definition(recipe)
            assert definition is not None
            parameters = [replace(parameter, meaning="") for parameter in definition.parameters.values()]
            eta = np.sin(np.arange(1.0, len(parameters) * len(self.runs) + 1)).reshape(len(parameters), -1)
            loglik = definition.scorer(self.runs).loglik(natural(parameters, eta), float32=True)
            self._signatures[recipe] = tuple(parameters), loglik.round(2).tobytes()
        return self._signatures[recipe]

    def try_without_each_part(self, leader: Candidate) -> None:
        """Screen with care the models that lack one part.

        They start from the leader, which would otherwise gain from having been refined for longer.
        """
        lacking = []
        for part in leader.recipe:
            best = self._quickly(self.library.lacking(leader.recipe, part), leader)[:1]
            lacking += [candidate.recipe for candidate in best]
        self._screen(lacking, leader, (QUICK, CAREFUL))

    def fallbacks(self, winner: Candidate) -> list[Candidate | None]:
        """For each of the winner's parts, the best model that lacks it, if there is one."""
        found: list[Candidate | None] = []
        for part in winner.recipe:
            known = [self.tried[r] for r in self.library.lacking(winner.recipe, part) if r in self.tried]
            found.append(next((each for each in by_evidence(known) if each.effort is CAREFUL), None))
        return found

    def _screen(
        self, recipes: list[Recipe], neighbour: Candidate | None, efforts: tuple[Effort, ...]
    ) -> None:
        """Without a neighbour, each starts from its own earlier screening, or else from the prior."""
        recipes = [recipe for recipe in recipes if recipe not in self._failed]
        jobs = [self._job(recipe, neighbour or self.tried.get(recipe), efforts) for recipe in recipes]
        effort = efforts[-1]
        results = self.bench.screen(jobs, f"step {self.step}, {effort.name} look at {len(jobs)}")
        for recipe, job, result in zip(recipes, jobs, results, strict=True):
            if isinstance(result, FailedFit):
                self._failed.add(recipe)
                text = f"The search left it out, since it {result.issue.text}"
                self.issues.append(
                    Issue("candidate_failed", Severity.WARNING, text, models=(name_of(recipe),))
                )
                continue
            earlier = self.tried.get(recipe)
            # An unsettled population and a poor proposal both lower the evidence, so the higher is kept.
            if earlier and earlier.effort is effort and earlier.log_evidence > result.log_evidence:
                continue
            step = earlier.step if earlier else self.step
            self.tried[recipe] = Candidate(recipe, job.definition, result, effort, step)

    def _job(self, recipe: Recipe, neighbour: Candidate | None, efforts: tuple[Effort, ...]) -> ScreeningJob:
        definition = self.library.definition(recipe)
        assert definition is not None
        if neighbour is None:
            guess = Guess.of_prior(definition, len(self.runs))
        else:
            guess = Guess.of_neighbour(definition, neighbour.definition, neighbour.screening)
        return ScreeningJob(definition, self.runs, guess, efforts, self.bench.seed)
