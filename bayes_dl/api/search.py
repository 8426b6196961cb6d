"""Search a library of parts for a better model."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from bayes_dl import plots
from bayes_dl.api.display import Result, Shown, flagged, table, warn
from bayes_dl.api.fits import Fit
from bayes_dl.api.labelled import as_list
from bayes_dl.api.model import Model, get_model
from bayes_dl.api.results import ModelEquations
from bayes_dl.api.search_folder import SearchFolder
from bayes_dl.authoring import check_unit
from bayes_dl.data.text import atomic_path
from bayes_dl.data.trials import Trials
from bayes_dl.discovery.climbing import STANDARD_ERRORS, Bench, Candidate
from bayes_dl.discovery.findings import OTHER_TASK, SEARCHED, SET_ASIDE, Findings, Plan, conduct
from bayes_dl.discovery.library import RULES_FILE, Library, Part, Recipe, card_text, name_of, size_of, traced
from bayes_dl.discovery.people import FEWEST_TESTED, contents, people_set_aside
from bayes_dl.display.blocks import TextTable, sentences
from bayes_dl.display.numbers import cells, number, with_error
from bayes_dl.display.typesetting import equations_of
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.probe import probe
from bayes_dl.errors import InputError, Issue, Severity, count, joined, listing, unknown, warnings_of
from bayes_dl.evaluation.cohorts import whole_number
from bayes_dl.inference.progress import progress_bar
from bayes_dl.inference.seeds import resolve_seed
from bayes_dl.inference.workers import Workers
from bayes_dl.modelling.card import find_card
from bayes_dl.modelling.runs import Runs
from bayes_dl.paradigms import paradigm_names
from bayes_dl.paradigms.gambling.rules import PARTS, SIMPLEST
from bayes_dl.study.folder import Folder

SAMPLES = {SEARCHED: "searched", SET_ASIDE: "set aside", OTHER_TASK: "other task"}


class FoundModel(Model):
    """The model that a search found. It goes wherever any model does, and saves as a card."""

    def __init__(self, winner: Candidate, trials: Trials) -> None:
        # The methods text repeats a model's citation, so a reader learns that it was picked for its fit.
        people = count(len(trials.participants), "participant")
        origin = f"its parts were chosen by a search on {people}, which flatters it on their data"
        super().__init__(replace(winner.definition, citation=origin))
        self._recipe = winner.recipe
        self._scale = trials.scale
        self._columns = trials.paradigm.step_columns()

    @property
    def equations(self) -> ModelEquations:
        """The model's equations, with the options of the trials that it was found on."""
        return ModelEquations(equations_of(self._definition, self.name, self._columns))

    def save(self, path: str | PathLike[str], *, name: str | None = None) -> None:
        """Write its card, whose path then works wherever a model's name does.

        Args:
            path: A file that ends in .toml.
            name: What the card calls the model. By default its parts' names, joined.
        """
        path = Path(path)
        if path.suffix.lower() != ".toml":
            raise InputError(f"A card's name must end in .toml, which {path.name} does not.")
        with atomic_path(path) as temporary:
            temporary.write_text(self._card(path.parent, name), "utf-8")
        warn(warnings_of(self._card_issues()))

    def _sections(self) -> Iterable[Shown]:
        return [*super()._sections(), equations_of(self._definition, "Equations", self._columns)]

    def _card(self, folder: Path, name: str | None = None) -> str:
        unit = f"# Found by a search of trials with scale {self._scale:g}. It expects payoffs near 1.\n"
        model = self._definition
        return unit + card_text(self._recipe, name or self.name, model.paradigm, model.citation, folder)

    def _card_issues(self) -> list[Issue]:
        homeless = [part.name for part in self._recipe if not part.is_built_in and part.file is None]
        if not homeless:
            return []
        text = f"The card looks for {joined(homeless)} in {RULES_FILE} beside it. Copy that code there."
        return [Issue("rule_without_file", Severity.WARNING, text)]


class Search(Result):
    """The winner of a search, what each of its parts adds, and how it holds up."""

    parts = table(
        "parts",
        "A row for each of the winner's parts: the `gain` in log evidence per person over the model that "
        "lacks it, or that has `instead_of` in its place, with its `se`. It includes the gain of the parts "
        "in `together_with`, which cannot do without it. The columns that start with `set_aside` and "
        "`other_task` are the same on those.",
    )
    confirmation = table(
        "confirmation",
        "The winner, the other leaders and the first model on each `sample`: the log `score` per person, "
        "that of `chance`, and how far each is behind the winner (`delta`, `se`).",
    )
    recovery = table(
        "recovery",
        "For each of the winner's parameters, in people simulated from its population: the `correlation` of "
        "true and estimated latent values, and the population's `median` beside its `recovered_median`.",
    )
    table = table(
        "search",
        "Every model tried, the winner first: its screened `log_evidence`, how far that is behind the "
        "winner's (`delta`, `se`), and for the leaders `full_log_evidence`. A quick `screening` runs low.",
    )

    def __init__(self, findings: Findings, plan: Plan, seed: int, issues: Iterable[Issue]) -> None:
        super().__init__(findings.tables, issues)
        self._model = FoundModel(findings.winner, plan.trials)
        self._fit = None if findings.fit is None else Fit(findings.fit)
        self._start = name_of(plan.library.start)
        self._set_aside = plan.tests[SET_ASIDE].participants if SET_ASIDE in plan.tests else ()
        self._searched = len(plan.runs)
        self._seed = seed

    @property
    def model(self) -> FoundModel:
        """The winner."""
        return self._model

    @property
    def fit(self) -> Fit | None:
        """The winner's hierarchical fit to the people who were searched on. With leaders=0 there is none."""
        return self._fit

    @property
    def set_aside(self) -> tuple[str, ...]:
        """The people whom the search did not see."""
        return self._set_aside

    def plot(self, *, ax: Any = None) -> Any:
        """Draw what each part adds, with two standard errors. Returns matplotlib axes."""
        return plots.search_parts(self.parts, ax=ax)

    def _sections(self) -> Iterable[Shown]:
        model = self._model
        found = (
            f"The best of {count(len(self.table), 'model')} tried on {count(self._searched, 'participant')} "
            f"is {model.name}, with {count(len(model.parameters), 'parameter')} (seed {self._seed})."
        )
        return [
            sentences(found, self._on_rivals()),
            sentences(self._on_test(SET_ASIDE), self._on_test(OTHER_TASK)),
            self._parts_shown(),
            self._on_recovery(),
            *flagged(self.warnings),
        ]

    def _on_rivals(self) -> str:
        if self._model.name == self._start:
            return "That is the model it started from: no change to it was clearly better."
        rows = self.table
        is_larger = rows["parameters"] > len(self._model.parameters)
        rivals = rows[is_larger & rows["within_limit"] & (rows["delta"] < 0)]
        if rivals.empty:
            return ""
        return f"{rivals['model'].iloc[0]} scores higher, but not clearly, so the simpler one is kept."

    def _on_test(self, sample: str) -> str:
        rows = self.confirmation
        rows = rows[(rows["sample"] == sample) & (rows["model"] == self._start)].dropna()
        if rows.empty or self._model.name == self._start:
            return ""
        row = rows.iloc[0]
        if abs(row["delta"]) > STANDARD_ERRORS * row["se"]:
            how = "better than" if row["delta"] > 0 else "worse than"
        else:
            how = "about as well as"
        where = f"the {row['people']} people set aside" if sample == SET_ASIDE else "the other task"
        return (
            f"On {where} it does {how} {self._start}, where the search started: the log score per person "
            f"differs by {number(row['delta'], 2)} (SE {number(row['se'], 2)})."
        )

    def _parts_shown(self) -> TextTable:
        rows = self.parts
        shown = rows[["part", "meaning", "instead_of"]].rename(columns={"instead_of": "instead of"})
        for sample, heading in SAMPLES.items():
            prefix = "" if sample == SEARCHED else f"{sample}_"
            if f"{prefix}gain" in rows:
                shown[heading] = cells(with_error, rows, f"{prefix}gain", f"{prefix}se", decimals=2)
        needed = rows[rows["together_with"] != ""]
        note = sentences(
            *(f"The gain of {row.part} includes {row.together_with}." for row in needed.itertuples())
        )
        return TextTable("What each part adds to the log score of a person (SE)", shown, labels=3, note=note)

    def _on_recovery(self) -> str:
        rows = self.recovery
        if rows.empty:
            return ""
        verdicts = {
            "good": "People's own values can be recovered well for {}.",
            "fair": "They can be recovered only roughly for {}.",
            "poor": "Do not interpret people's own values of {}: in simulation they could not be recovered.",
        }
        names = rows.groupby("recovery")["parameter"].agg(joined)
        if "good" not in names:
            verdicts["fair"] = "People's own values can be recovered only roughly for {}."
        return sentences(
            *(text.format(names[verdict]) for verdict, text in verdicts.items() if verdict in names)
        )


def search(
    trials: Trials,
    *,
    confirm: Trials | str | None = None,
    start: Any = None,
    parts: Iterable[str] | None = None,
    rules: Any = (),
    max_parameters: int | None = None,
    set_aside: float | Iterable[str] = 1 / 3,
    leaders: int = 3,
    out: str | PathLike[str] | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> Search:
    """Find the model that explains gambling, bandit or reversal data best, among those that parts can make.

    It adds, drops or swaps one part at a time, by hierarchical evidence. Of models that cannot be told apart
    it keeps the simpler. The winner is then tested on people who were set aside beforehand.

    Args:
        trials: Those of one task, or of two if `confirm` names one.
        confirm: The trials of another task, or its name, on which the winner is tested too.
        start: The first model: a name, card or model made of rules, or a list of rules in running order. Its
            ranges, priors and fixed values are kept. By default, the delta rule on the net payoff.
        parts: The names of the built-in parts to try. By default, all.
        rules: Rules of your own to try as well, each as itself or as "file.py:Name". One is swapped for the
            parts that have its `role`, and without a role it is added to them.
        max_parameters: The most that the winner may have.
        set_aside: The share of people to keep out of the search, or their ids.
        leaders: How many of the best models are fitted in full, which has the last word.
        out: A folder for the tables, the winner's card, and the work done. The same call carries on from it.
        seed: The same seed gives the same people set aside and the same numbers, for any workers.
        jobs: Cores to use. By default, all.
        scheduler: A Dask address or client, whose workers share the models.
        progress: Show a progress bar.
    """
    trials, other_task = _two_tasks(trials, confirm)
    leaders = whole_number("leaders", leaders, 0)
    limit = math.inf if max_parameters is None else whole_number("max_parameters", max_parameters)
    workers = Workers(jobs, scheduler)
    workers.check()
    library = _library(trials, start, parts, as_list(rules))
    if size_of(library.start) > limit:
        raise InputError(
            f"The first model, {name_of(library.start)}, has {size_of(library.start)} parameters, which is "
            f"more than max_parameters={max_parameters}. Raise that, or start from a smaller model."
        )
    everyone, issues = _checked_runs(library, trials)
    tests = {}
    if other_task is not None:
        tests[OTHER_TASK], more = _checked_runs(library, other_task)
        issues += more

    with ExitStack() as stack:
        store = None if out is None else SearchFolder(stack.enter_context(Folder(out)))
        seed = resolve_seed(store.seed if store and seed is None else seed)
        plan = _plan(
            library, trials, everyone, tests, people_set_aside(everyone, set_aside, seed), limit, leaders
        )
        if store:
            store.claim(plan, seed)
        report = stack.enter_context(progress_bar("search", progress))
        findings = conduct(plan, Bench(seed, workers, store, report))
        issues += findings.issues
        if store:
            winner = FoundModel(findings.winner, plan.trials)
            issues += winner._card_issues()
            issues += store.finish(findings.tables, winner._card(store.path))
    warn(warnings_of(issues))
    return Search(findings, plan, seed, [*issues, *plan.trials.issues])


def _two_tasks(trials: Any, confirm: Any) -> tuple[Trials, Trials | None]:
    if not isinstance(trials, Trials):
        raise InputError(f"Expected trials from bayes_dl.read(...), not a {type(trials).__name__}.")
    if isinstance(confirm, str):
        if confirm not in trials.tasks:
            raise unknown("task to confirm on,", confirm, trials.tasks)
        if len(trials.tasks) == 1:
            raise InputError(f"{confirm} is the only task, so none is left to search on.")
        others = [task for task in trials.tasks if task != confirm]
        confirm = trials.select(task=confirm)
        trials = trials.select(task=others)
    elif confirm is not None and not isinstance(confirm, Trials):
        raise InputError(
            f"confirm takes the trials of another task or its name, not a {type(confirm).__name__}."
        )
    if len(trials.tasks) > 1:
        raise InputError(
            f"A search takes one task, but the trials hold {listing(trials.tasks)}. Of two, name the one to "
            f"confirm on, as in confirm={trials.tasks[-1]!r} (--confirm). Of more, select some first."
        )
    return trials, confirm


def _library(trials: Trials, start: Any, names: Iterable[str] | None, rules: Sequence[Any]) -> Library:
    own = [Part.of(rule) for rule in rules]
    listed = [Part.of(rule) for rule in PARTS]
    # A card names its paradigm so that files are read as that, which only a built-in name can do.
    paradigm = trials.paradigm.name if trials.paradigm.name in paradigm_names() else ""
    library = Library(listed, own, _first_model(start, own), paradigm)
    if names is not None:
        known = [part.name for part in listed]
        wanted = [str(name).strip().upper() for name in as_list(names)]
        for name in wanted:
            if name not in known:
                raise InputError(
                    f"{unknown('part', name, known)} Give rules of your own with rules= (--rule)."
                )
        library.parts = [part for part in library.parts if part not in listed or part.name in wanted]
    return library


def _first_model(start: Any, own: Sequence[Part]) -> Recipe:
    def part_of(source: Any, role: str = "", folder: Path = Path()) -> Part:
        named = [part for part in own if source in (part.name, part.rule, type(part.rule))]
        return named[0] if named else Part.of(source, folder, role)

    if start is None:
        return tuple(map(part_of, SIMPLEST))
    if isinstance(start, Mapping):
        return tuple(part_of(rule, role) for role, rule in start.items())
    if isinstance(start, list | tuple):
        return tuple(map(part_of, start))
    if isinstance(start, FoundModel):
        return start._recipe

    definition = get_model(start)._definition
    if not definition.roles or definition.scored:
        raise InputError(
            f"A search starts from a model of choices that is made of rules, which {definition.name} is not."
        )
    if isinstance(start, Model):
        recipe = tuple(part_of(name, role) for role, name in definition.roles.items())
    else:
        card = find_card(start)
        recipe = tuple(part_of(rule, role, card.path.parent) for role, rule in card.rules.items())
    if traced(recipe, "").traced != definition.traced:
        raise InputError(
            f"A search cannot start from {definition.name}, which ties parameters, starts afresh in each "
            "block or has rules that are not among rules=. Give its rules as a list instead."
        )
    return tuple(
        replace(part, parameters={name: definition.declared[name] for name in part.parameters})
        for part in recipe
    )


def _checked_runs(library: Library, trials: Trials) -> tuple[Runs, list[Issue]]:
    """Refuse trials that the parts cannot run on, and any mistake in a user's rule, before the long work."""
    first = traced(library.start, library.paradigm)
    try:
        first.layout(trials.paradigm)
    except InputError as error:
        raise InputError(
            f"A search needs a choice and its payoff, as in gambling or bandit data. {error}"
        ) from None
    runs = first.runs(trials)
    probe(first, runs)
    for part in library.parts:
        if not part.is_built_in and part not in library.start:
            probe(_with_own_rule(library, part), runs)
    issues = list(check_unit(trials, 1, "the parts'"))
    for issue in issues:
        if issue.severity == Severity.ERROR:
            raise InputError(issue.text)
    return runs.take(np.flatnonzero(runs.scorable)), issues


def _with_own_rule(library: Library, part: Part) -> Definition:
    try:
        return library.first_with(part)
    except InputError as error:
        roles = listing(dict.fromkeys(other.role for other in library.parts if other.is_built_in), 20)
        raise InputError(
            f"{part.name} does not fit into the first model, {name_of(library.start)}. {error} If it is to "
            f'replace a part, give it that role, as in role = "learning". The roles are: {roles}.'
        ) from None


def _plan(
    library: Library,
    trials: Trials,
    everyone: Runs,
    other: Mapping[str, Runs],
    aside: Sequence[str],
    limit: float,
    leaders: int,
) -> Plan:
    searched = everyone.of([name for name in everyone.participants if name not in aside])
    tests = {SET_ASIDE: everyone.of(aside)} if aside else {}
    seen = set(contents(searched).values())
    for name, runs in other.items():
        unseen = [person for person, content in contents(runs).items() if content not in seen]
        if len(unseen) < FEWEST_TESTED or set(contents(runs).values()) >= seen:
            raise InputError(
                f"confirm needs another task, with at least {FEWEST_TESTED} runs that are not among those "
                "searched."
            )
        tests[name] = runs.of(unseen)
    return Plan(
        library, trials.select(participant=list(searched.participants)), searched, tests, limit, leaders
    )
