"""From formulas and trials to checked terms: those between people or visits, and those within a run.

A term is split by where its columns vary. In "~ condition * group" on `eta`, `group` shifts the population
mean of `eta`, `condition` gives each person a slope, and `condition:group` shifts that slope's mean.
"""

from collections.abc import Collection, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.conditions import RUN, Conditions
from bayes_dl.data.design import Design, complete, level_labels
from bayes_dl.data.formula import SESSION, TASK, Formula, ParsedFormula, Term, by_parameter, term_label
from bayes_dl.data.trials import Trials, task_and_session
from bayes_dl.errors import InputError, Issue, Severity, count, listing, unknown

# By factor: the level that the others are set against, or levels in their order.
type Reference = Mapping[str, object] | None

# Each coded column costs every person a parameter.
MOST_CONDITIONS = 8


class Varies(Enum):
    BETWEEN_PEOPLE = auto()
    BETWEEN_VISITS = auto()
    WITHIN_RUNS = auto()


class Terms(NamedTuple):
    """A model's formulas, checked against its trials. The design's terms cover the slopes too."""

    design: Design
    conditions: Conditions


def table_of(trials: Trials, names: Sequence[str], rows: Array | None = None) -> pd.DataFrame:
    """Give `RUN` and these columns, of the played trials or of these rows, indexed as in `to_frame()`."""
    known = [name for name in names if name in trials.columns]
    table = pd.DataFrame({name: trials.column(name) for name in (*RUN, *known)})
    return table[trials.paradigm.played_rows(trials._frame)] if rows is None else table.loc[rows]


def where_it_varies(trials: Trials, name: str) -> Varies:
    if name == TASK:
        return Varies.BETWEEN_VISITS
    if name not in trials.columns or name == "participant":
        raise unknown("covariate", name, [other for other in trials.columns if other not in RUN])
    if name in trials.covariates:
        return Varies.BETWEEN_PEOPLE
    table = table_of(trials, [name])
    if (table.groupby(RUN)[name].nunique() > 1).any():
        return Varies.WITHIN_RUNS
    if (table.groupby("participant")[name].nunique() > 1).any():
        return Varies.BETWEEN_VISITS
    return Varies.BETWEEN_PEOPLE


def covariate(trials: Trials, name: str) -> pd.Series:
    """Give one value per participant, or an error that says whose is missing or not constant."""
    if name in trials.covariates or name not in trials.columns:
        return complete(name, trials.covariates)
    by_person = trials.column(name).groupby(trials.column("participant"), sort=False)
    changing = by_person.nunique() > 1
    if changing.any():
        raise InputError(
            f"The column {name!r} needs one value for each person here, but it varies within participants "
            f"{listing(changing.index[changing])}."
        )
    return complete(name, by_person.first().to_frame(name))


def covariates_by_task(trials: Trials, design: Design) -> list[pd.DataFrame]:
    """Give each task a table with a row for every participant, and the design's covariates at that visit.

    Someone who missed a visit has no choices there, so their value from another visit can stand in.
    """
    constant = {name: covariate(trials, name) for name in design.covariates if name not in design.by_visit}
    people = pd.DataFrame(constant, index=pd.Index(trials.participants, name="participant"))
    visits = _by_run(trials, design.by_visit)
    elsewhere = visits.groupby("participant").first()
    return [
        people.join(visits[visits[TASK] == task].combine_first(elsewhere)[list(design.by_visit)])
        for task in trials.tasks
    ]


def _by_run(trials: Trials, names: Sequence[str]) -> pd.DataFrame:
    """A row for each run, indexed by participant, with its task and these columns."""
    table = pd.DataFrame({name: trials.column(name) for name in (*RUN, *names)})
    return table.groupby(RUN, sort=False).first().reset_index(TASK)


def build_terms(
    trials: Trials,
    parameters: Sequence[str],
    formula: Formula = None,
    spread: Formula = None,
    reference: Reference = None,
) -> Terms:
    """Check and code the formulas. A reference for a factor that they lack is passed over."""
    of_mean = by_parameter(formula, parameters)
    of_sigma = by_parameter(spread, parameters)
    formulas = [*of_mean.values(), *of_sigma.values()]
    varies = {name: where_it_varies(trials, name) for parsed in formulas for name in parsed.columns}
    within = [name for name in varies if varies[name] is Varies.WITHIN_RUNS]
    _check_spread(of_sigma.values(), within)
    marked = frozenset(trials._factors).union(*(parsed.factors for parsed in formulas))
    stated = _stated_orders(reference)

    conditions = _conditions(trials, of_mean, within, marked, stated)
    between = [name for name in varies if name not in within and name != TASK]
    by_visit = [name for name in between if varies[name] is Varies.BETWEEN_VISITS]
    values = {
        name: complete(name, _by_run(trials, [name])) if name in by_visit else covariate(trials, name)
        for name in between
    }
    levels, standardised = _coding(trials, values, marked, stated)
    design = Design(
        terms=_between_terms(of_mean, conditions),
        levels=levels,
        standardised=standardised,
        spread={name: [list(term) for term in parsed.terms] for name, parsed in of_sigma.items()},
        by_visit=by_visit,
        visit_order=_visit_order(trials.tasks, stated.get(TASK) or _sessions_in_order(trials)),
    )
    _check_between(design, trials, values)
    return Terms(design, conditions)


def _check_spread(formulas: Collection[ParsedFormula], within: Sequence[str]) -> None:
    for name in (name for parsed in formulas for name in parsed.columns):
        if name == TASK:
            raise InputError(
                f"Each {SESSION} has its own sigma already, so take it out of the spread's formula."
            )
        if name in within:
            raise InputError(
                f"The column {name!r} varies within a run, so it cannot set how much people differ. "
                "Take it out of the spread's formula."
            )


def _between_terms(formulas: Mapping[str, ParsedFormula], conditions: Conditions) -> dict[str, list[Term]]:
    """Give each term's part between people to the parameter itself, or to the slopes of its other part."""
    found: dict[str, list[Term]] = {}
    for parameter, parsed in formulas.items():
        found[parameter] = []
        for term in parsed.terms:
            within = sorted(name for name in term if name in conditions.columns)
            between = [name for name in term if name not in conditions.columns]
            if not within:
                found[parameter].append(between)
            elif between:
                for slope in conditions.slopes_of(parameter):
                    if sorted(slope.term) == within:
                        found.setdefault(slope.name, []).append(between)
    return found


def _conditions(
    trials: Trials,
    formulas: Mapping[str, ParsedFormula],
    within: Sequence[str],
    marked: Collection[str],
    stated: Mapping[str, list[str]],
) -> Conditions:
    if not within:
        return Conditions()
    table = table_of(trials, within)
    for name in within:
        _check_condition(trials, table, name)
    by_person = table.set_index("participant")
    levels, standardised = _coding(
        trials, {name: by_person[name].dropna() for name in within}, marked, stated
    )
    for name, own in levels.items():
        if len(own) > MOST_CONDITIONS:
            raise InputError(
                f"The column {name!r} has {len(own)} labels ({listing(own)}), and a condition may have "
                f"{MOST_CONDITIONS}. Merge some, or make it a number, with derive=."
            )
    for name, (mean, _) in standardised.items():
        runs = table.groupby(RUN)[name]
        squares = ((table[name] - runs.transform("mean")) ** 2).sum()
        freedom = (runs.count() - 1).clip(lower=0).sum()
        standardised[name] = [mean, float(np.sqrt(squares / freedom))]
    terms = {
        parameter: [list(term) for term in parsed.terms if set(term) <= set(within)]
        for parameter, parsed in formulas.items()
    }
    conditions = Conditions(Design({name: own for name, own in terms.items() if own}, levels, standardised))
    _check_slopes(conditions, table)
    return conditions


def _check_condition(trials: Trials, table: pd.DataFrame, name: str) -> None:
    own = trials.paradigm.columns.get(name)
    kinds = [column.kind for column in trials.paradigm.columns.values()]
    if (
        own is not None
        and own.kind == "shown"
        and {"choice", "rating"} & set(kinds[: list(trials.paradigm.columns).index(name)])
    ):
        raise InputError(
            f"The column {name!r} is shown only after a trial's first choice, so it cannot set a parameter "
            "for that whole trial."
        )
    if own is not None and own.kind != "shown":
        raise InputError(
            f"The column {name!r} is the trial's own {own.kind}, which is not known when the choice is made, "
            "so it cannot set a parameter on that trial."
        )
    infinite = table[name].isin([np.inf, -np.inf])
    if infinite.any():
        raise InputError(
            f"The column {name!r} is infinite on {count(infinite.sum(), 'trial')}, of participants "
            f"{listing(table['participant'][infinite].unique())}. Leave those cells empty."
        )
    # One mistyped cell in a column of ages must not turn a difference between people into a slope.
    distinct = table.groupby(RUN, sort=False)[name].nunique()
    changing = (distinct[distinct > 0] > 1).groupby("participant", sort=False).any()
    if changing.mean() < 0.5:
        raise InputError(
            f"The column {name!r} varies within the runs of only {changing.sum()} of {len(changing)} "
            f"participants ({listing(changing.index[changing])}). If it describes the person, correct "
            "their rows. If it is a condition, select the people who had more than one."
        )


def _check_slopes(conditions: Conditions, table: pd.DataFrame) -> None:
    """Refuse slopes that the trials cannot tell from each other, or from the person's own level."""
    coded = pd.DataFrame(conditions.coded(table), index=table.index)
    within_run = coded - coded.groupby([table[name] for name in RUN]).transform("mean")
    for parameter, terms in conditions.design.terms.items():
        columns: list[str] = []
        for position, term in enumerate(terms):
            columns += [slope.column for slope in conditions.slopes_of(parameter, term)]
            if _is_redundant(np.column_stack([np.ones(len(table)), within_run[columns]])):
                others = [repr(term_label(other)) for other in terms[:position]] or ["the person's own level"]
                raise InputError(
                    f"Within runs, the term {term_label(term)!r} duplicates {listing(others)}, or has a "
                    "level or a combination that nobody met beside another. Their effects cannot be told "
                    "apart: take one out of the formula."
                )


def _coding(
    trials: Trials, columns: Mapping[str, pd.Series], marked: Collection[str], stated: Mapping[str, list[str]]
) -> tuple[dict[str, list[str]], dict[str, list[float]]]:
    """Give the factors their levels, and the numbers their mean and SD. Values are indexed by participant."""
    levels, standardised = {}, {}
    for name, values in columns.items():
        if values.nunique() < 2:
            raise InputError(
                f"The covariate {name!r} is {level_labels(values).iloc[0]!r} for every participant "
                f"({listing(values.index.unique())}), so it can have no effect. Take it out of the formula."
            )
        if name not in marked and values.dtype.kind in "iuf":
            standardised[name] = [float(values.mean()), float(values.std())]
            continue
        numbers = pd.to_numeric(values.astype(str), errors="coerce").notna()
        if name not in marked and 0.5 < numbers.mean() < 1:
            odd = dict.fromkeys(f"{who} ({text!r})" for who, text in values[~numbers].items())
            raise InputError(
                f"The covariate {name!r} is a number for most participants, but not for {listing(odd)}. "
                f"Correct that, or write C({name}) if all are labels."
            )
        present = sorted(set(level_labels(values)))
        of_factor = [level for level in trials._factors.get(name, ()) if level in present]
        levels[name] = _ordered(name, present, [*stated.get(name, []), *of_factor])
    return levels, standardised


def _stated_orders(reference: Reference) -> dict[str, list[str]]:
    if not isinstance(reference, Mapping | None):
        raise InputError(
            f"Give the reference by covariate, as in {{'group': 'control'}}, and not as {reference!r}."
        )
    orders = {}
    for name, given in (reference or {}).items():
        levels = list(given) if isinstance(given, list | tuple) else [given]
        orders[TASK if name == SESSION else name] = list(level_labels(pd.Series(levels, dtype=object)))
    return orders


def _ordered(name: str, levels: Sequence[str], first: Sequence[str]) -> list[str]:
    """Put the stated levels first, since a contrast is a later level minus an earlier one."""
    for level in first:
        if level not in levels:
            raise unknown(f"reference for {name},", level, levels)
    return list(dict.fromkeys([*first, *levels]))


def _sessions_in_order(trials: Trials) -> list[str]:
    """If the sessions came as a factor, give those of its levels that these trials have."""
    present = {task_and_session(task)[1] for task in trials.tasks}
    return [level for level in trials._factors.get(SESSION, ()) if level in present]


def _visit_order(tasks: Sequence[str], first: Sequence[str]) -> list[str]:
    """A visit may be named as its task is, "igt:pre", or by its session alone."""
    if not first or len(tasks) < 2:
        return []
    named: list[str] = []
    for visit in first:
        named += [task for task in tasks if task == visit or task.endswith(f":{visit}")] or [visit]
    return _ordered(SESSION, tasks, named)


def check_reference(reference: Reference, built: Collection[Terms]) -> None:
    """Refuse a reference that is no factor of any of these models' formulas."""
    factors = [name for own in built for name in (*own.design.levels, *own.conditions.design.levels)]
    if any(own.design.visit_order for own in built):
        factors.append(TASK)
    absent = [name for name in _stated_orders(reference) if name not in factors]
    if absent:
        known = (
            f"Its factors are {listing(dict.fromkeys(factors))}."
            if factors
            else "Add one, such as '~ group'."
        )
        raise InputError(
            f"A reference is a level of a factor in the formula, and {listing(absent)} is none. {known} "
            "Write C(name) in the formula for numbers that are labels."
        )


def _check_between(design: Design, trials: Trials, values: Mapping[str, pd.Series]) -> None:
    # A row for each run, since a group may lack a whole session.
    constant = {name: own for name, own in values.items() if name not in design.by_visit}
    rows = _by_run(trials, design.by_visit)
    rows = rows.assign(**{name: own.reindex(rows.index) for name, own in constant.items()})
    coding = design.with_tasks(trials.tasks)
    for terms in [*design.terms.values(), *design.spread.values()]:
        if any(name in design.by_visit for term in terms for name in term):
            # A joint fit gives every parameter a shift between visits.
            terms = [[TASK], *(term for term in terms if list(term) != [TASK])]
        _check_distinct(coding, terms, rows)


def _is_redundant(matrix: np.ndarray) -> bool:
    return bool(np.linalg.matrix_rank(matrix, rtol=1e-9) < matrix.shape[1])


def _check_distinct(design: Design, terms: Sequence[Term], covariates: pd.DataFrame) -> None:
    def redundant(chosen: Sequence[Term]) -> bool:
        columns = [design.columns(term, covariates) for term in chosen]
        return _is_redundant(np.column_stack([np.ones(len(covariates)), *columns]))

    for position, term in enumerate(terms):
        if redundant(terms[: position + 1]):
            twins = [other for other in terms[:position] if redundant([other, term])] or terms[:position]
            people = covariates.index.unique()
            raise InputError(
                f"The term {term_label(term)!r} duplicates {listing(repr(term_label(t)) for t in twins)} "
                f"over all {len(people)} participants ({listing(people)}), or has a combination of levels "
                "that nobody is in. Their effects cannot be told apart: take one out of the formula."
            )


def coding_issues(terms: Terms, trials: Trials) -> list[Issue]:
    """Say how the formulas' columns were coded, and count the empty cells that were filled."""
    found = list(terms.design.issues)
    for name in terms.design.by_visit:
        distinct = _by_run(trials, [name]).groupby("participant", sort=False)[name].nunique()
        people = tuple(distinct.index[distinct > 1])
        text = (
            f"The covariate {name!r} changes between the visits of {count(len(people), 'participant')} "
            f"({listing(people)}). Each visit has its own value."
        )
        found.append(Issue("changes_between_visits", Severity.NOTE, text, people))
    for name, (_, sd) in terms.conditions.design.standardised.items():
        text = (
            f"The column {name!r} varies within runs and is taken as a number. Its slopes are per {sd:.4g}, "
            f"its SD within runs, around each person's own mean. Write C({name}) if its numbers are labels."
        )
        found.append(Issue("centred_within_runs", Severity.NOTE, text))
    table = table_of(trials, terms.conditions.columns)
    for name in terms.conditions.columns:
        empty = table[name].isna()
        if empty.any():
            people = tuple(table["participant"][empty].unique())
            text = (
                f"The column {name!r} is empty on {count(empty.sum(), 'trial')} of "
                f"{count(len(people), 'participant')}. Those trials are kept, with the person's mean for it."
            )
            found.append(Issue("empty_cells_filled", Severity.NOTE, text, people))
    return found
